// rt run
#include "commands/commands.h"
#include "commands/timing.h"
#include "formats/array_files.h"
#include "io/console.h"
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

void checkOutputs(const Invocation &invocation, const rt_function &function) {
  size_t results = rt_function_result_count(&function), written = writtenArguments(function).size();
  if (invocation.outputs.size() > results + written)
    throw Failure(Exit::Usage, "got " + counted(invocation.outputs.size(), "output file") +
                                   ", but " + signatureText(function) + " has " +
                                   counted(results, "result") + " and writes " +
                                   counted(written, "argument"));
  if (invocation.runnerResult.empty())
    return;
  std::string_view actual = results == 0 ? "void" : rt_function_result_at(&function, 0)->text;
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

/// With the file that holds it or, if `path` is null, with its elements.
std::string toJson(const std::string &name, const Array &output, const std::string *path) {
  json::Members members{{"name", json::text(name)},
                        {"dtype", json::text(output.element->name)},
                        {"shape", json::integers(output.shape)}};
  if (path) {
    members.emplace_back("file", json::text(*path));
    return json::object(members);
  }
  if (output.isSparse()) {
    std::vector<std::string> columns(output.coordinates.size());
    std::ranges::transform(output.coordinates, columns.begin(), json::integers);
    members.emplace_back("coordinates", json::array(columns));
  }
  members.emplace_back("data", json::elements(output));
  return json::object(members);
}

/// The first outputs go to the -o files. The rest are printed, or with --json all are returned.
std::vector<std::string> deliverOutputs(const Invocation &invocation, const rt_function &function,
                                        const Call &call) {
  std::vector<std::string> described;
  size_t position = 0;
  auto deliver = [&](const std::string &role, size_t index, const Array &output) {
    const std::string name = role + " " + std::to_string(index);
    const std::string *path =
        position < invocation.outputs.size() ? &invocation.outputs[position++] : nullptr;
    if (path)
      writeFile(*path, writeArrayFile(output, *path));
    if (invocation.json)
      described.push_back(toJson(name, output, path));
    else if (!path && printsResults(function))
      printLine(rankLabel(function) + (role == "result" ? formatResult(invocation, output)
                                                        : name + ":\n" + formatArray(output)));
  };
  for (size_t index = 0; index < rt_function_result_count(&function); ++index)
    deliver("result", index, call.result(index));
  for (size_t index : writtenArguments(function))
    deliver("argument", index, call.argument(index));
  return described;
}

Timing repeat(Call &call, int count) {
  std::vector<double> seconds(count);
  std::ranges::generate(seconds, [&] { return call.run().count(); });
  return Timing(std::move(seconds));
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
  json::Members report = rankMembers();
  report.emplace_back("function", json::text(rt_function_name(&function)));
  report.emplace_back("outputs", json::array(deliverOutputs(invocation, function, call)));
  if (invocation.repeat > 0) {
    Timing timing = repeat(call, invocation.repeat);
    report.emplace_back("timing", json::object(timing.members()));
    if (!invocation.json)
      printMessage(timing.text());
  }
  if (invocation.json && printsResults(function))
    printJson(json::object(report));
}

} // namespace rt::cli
