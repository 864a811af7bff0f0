// rt run
#include "commands/commands.h"
#include "formats/array_files.h"
#include "io/files.h"
#include "program/arguments.h"
#include "program/call.h"
#include "program/program.h"
#include "program/ranks.h"
#include "values/entries.h"
#include "values/format.h"

#include <algorithm>

namespace rt::cli {
namespace {

void reportTiming(Call &call, int repeat) {
  std::vector<double> seconds(repeat);
  std::ranges::generate(seconds, [&] { return call.run().count(); });
  std::ranges::sort(seconds);
  printMessage(counted(repeat, "call") + ": median " + formatSeconds(seconds[seconds.size() / 2]) +
               ", fastest " + formatSeconds(seconds.front()) + ", slowest " +
               formatSeconds(seconds.back()));
}

void checkOutputs(const Invocation &invocation, const rt_function &function) {
  size_t results = rt_function_result_count(&function), written = writtenArguments(function).size();
  if (invocation.outputs.size() > results + written)
    throw Failure(Exit::Usage, "got " + counted(invocation.outputs.size(), "output file") +
                                   ", but " + signatureText(function) + " has " +
                                   counted(results, "result") + " and writes " +
                                   counted(written, "argument"));
  if (invocation.runnerResult.empty())
    return;
  std::string_view actual = results == 0 ? "void" : rt_function_result(&function, 0)->text;
  if (results > 1 || invocation.runnerResult != actual)
    throw Failure(Exit::Usage, "--entry-point-result is " + quote(invocation.runnerResult) +
                                   ", but the function is " + signatureText(function));
}

std::string formatResult(const Invocation &invocation, const Array &result) {
  if (!invocation.runnerResult.empty() && result.shape.empty() &&
      result.element->kind == Kind::Float)
    return printed("%e", loadNumber(*result.element, result.at(0)).real());
  return result.isSparse() ? formatEntries(result) : formatArray(result);
}

/// The first outputs go to the -o files, and the rest are printed.
void deliverOutputs(const Invocation &invocation, const rt_function &function, const Call &call) {
  auto path = invocation.outputs.begin();
  auto save = [&](const Array &array) {
    writeFile(*path, writeArrayFile(array, *path));
    ++path;
  };
  for (size_t index = 0; index < rt_function_result_count(&function); ++index) {
    if (path != invocation.outputs.end())
      save(call.result(index));
    else
      printResult(function, formatResult(invocation, call.result(index)));
  }
  for (size_t index : writtenArguments(function)) {
    if (path != invocation.outputs.end())
      save(call.argument(index));
    else
      printResult(function,
                  "argument " + std::to_string(index) + ":\n" + formatArray(call.argument(index)));
  }
}

} // namespace

void runFunction(const Invocation &invocation) {
  Program program(invocation);
  Handle<rt_module> module = program.build({}, printMessage);
  const rt_function &function = chooseFunction(*module, invocation.function, invocation.takesParts);
  checkOutputs(invocation, function);
  std::vector<Array> inputs = readArguments(invocation, function);

  Call call(program.context(), function, inputs);
  call.run();
  deliverOutputs(invocation, function, call);
  if (invocation.repeat > 0)
    reportTiming(call, invocation.repeat);
}

} // namespace rt::cli
