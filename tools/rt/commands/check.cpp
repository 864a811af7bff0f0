// rt check
#include "commands/commands.h"
#include "commands/locate.h"
#include "io/console.h"
#include "io/files.h"
#include "io/json.h"
#include "program/arguments.h"
#include "program/call.h"

#include <set>

namespace rt::cli {
namespace {

/// A failure while running is an outcome to compare. Arguments that do not fit are just a mistake.
std::optional<Failure> attempt(Call &call) {
  try {
    call.run();
    return std::nullopt;
  } catch (const Failure &failure) {
    if (failure.status() == Exit::Usage)
      throw;
    return failure;
  }
}

/// The same check of the same line. Its numbers may differ, as threads reach elements in any order.
bool isSameFailure(const Failure &one, const Failure &other) {
  auto essence = [](const std::string &message) {
    size_t locationEnd = std::min(message.find(": "), message.size());
    std::string words = message.substr(locationEnd);
    std::erase_if(words, [](char c) { return c == '-' || (c >= '0' && c <= '9'); });
    return message.substr(0, locationEnd) + words;
  };
  return one.status() == other.status() && essence(one.what()) == essence(other.what());
}

struct Findings {
  bool agrees = true;
  /// The lines above the verdict.
  std::string details;
  /// As JSON.
  std::vector<std::string> outputs{};

  std::string verdict() const { return agrees ? "OK" : "MISMATCH"; }
};

Findings compareFailures(const std::optional<Failure> &actual,
                         const std::optional<Failure> &reference) {
  if (actual && reference && isSameFailure(*actual, *reference))
    throw reference->about("both fail the same way on these inputs, so nothing was compared");
  auto outcome = [](const std::optional<Failure> &failure) {
    return failure ? std::string("fails: ") + failure->what() : "succeeds";
  };
  return {false,
          "The tested code " + outcome(actual) + "\nThe reference " + outcome(reference) + "\n"};
}

Findings compareOutputs(const Call &actual, const Call &reference, size_t resultCount,
                        const std::set<size_t> &written, const ToleranceFlags &tolerance) {
  Findings findings;
  auto add = [&](const std::string &what, size_t index, const Array &got, const Array &expected) {
    Comparison comparison = compare(got, expected, tolerance);
    std::string name = what + " " + std::to_string(index);
    findings.details += name + " (" + expected.typeText() + ") " + comparison.summary + "\n";
    findings.agrees = findings.agrees && comparison.agrees;
    findings.outputs.push_back(
        json::object({{"name", json::text(name)},
                      {"agrees", json::boolean(comparison.agrees)},
                      {"largest_difference", json::number(comparison.largestDifference)},
                      {"summary", json::text(comparison.summary)}}));
  };
  for (size_t index = 0; index < resultCount; ++index)
    add("result", index, actual.result(index), reference.result(index));
  for (size_t index : written)
    add("argument", index, actual.argument(index), reference.argument(index));
  return findings;
}

bool checksAreOff(const Invocation &invocation) {
  return invocation.options.contains("checks") && invocation.options.at("checks") == "false";
}

/// A compiled module has no reference pipeline, but its code for the CPU can stand in for one.
void requireReference(const Program &program, const Invocation &invocation) {
  auto device = invocation.options.find("device");
  if (device == invocation.options.end() || device->second == "cpu")
    program.requireSource(invocation.command);
}

} // namespace

Exit checkAgainstReference(const Invocation &invocation) {
  Program program(invocation);
  requireReference(program, invocation);
  Handle<rt_module> testedModule = program.build({}, printMessage);
  Handle<rt_module> referenceModule = program.build(referenceOptions(), [](std::string_view) {});
  const rt_function &reference = chooseFunction(*referenceModule, invocation.function);
  const rt_function &tested =
      chooseFunction(*testedModule, std::string("@") + rt_function_name(&reference));
  if (signatureText(tested) != signatureText(reference))
    throw Failure(Exit::Usage, "the pipeline turns " + signatureText(reference) + " into " +
                                   signatureText(tested) + ", so the two cannot be compared");

  size_t resultCount = rt_function_result_count(&reference);
  std::set<size_t> written;
  for (const rt_function *function : {&tested, &reference})
    for (size_t index : writtenArguments(*function))
      written.insert(index);
  if (resultCount == 0 && written.empty())
    throw Failure(Exit::Usage,
                  signatureText(reference) +
                      " has no result and writes no argument, so there is nothing to compare");

  std::vector<Array> inputs = chooseInputs(invocation, reference);
  Call referenceCall(program.context(), reference, inputs),
      testedCall(program.context(), tested, inputs);
  std::optional<Failure> referenceFailure = attempt(referenceCall);
  if (referenceFailure && checksAreOff(invocation))
    throw referenceFailure->about(
        "the reference fails on these inputs, so the unchecked code was not run");
  std::optional<Failure> testedFailure = attempt(testedCall);
  bool bothRan = !testedFailure && !referenceFailure;
  Findings findings = bothRan ? compareOutputs(testedCall, referenceCall, resultCount, written,
                                               invocation.tolerance)
                              : compareFailures(testedFailure, referenceFailure);

  // The verdict does not wait for the search, which may take long.
  const bool prints = invocation.outputs.empty() && !invocation.json;
  if (prints)
    printLine(findings.details +
              styled(findings.agrees ? Style::Good : Style::Bad, findings.verdict()));
  std::string text = findings.details + findings.verdict();
  if (bothRan && !findings.agrees && invocation.locate && !program.isCompiled()) {
    std::string origin = locateMismatch(program, reference, inputs, invocation.tolerance);
    text += "\n\n" + origin;
    if (prints)
      printLine("\n" + origin);
  }
  std::string report = json::object({{"function", json::text(rt_function_name(&reference))},
                                     {"agrees", json::boolean(findings.agrees)},
                                     {"outputs", json::array(findings.outputs)},
                                     {"report", json::text(text)}});
  if (!invocation.outputs.empty())
    writeFile(invocation.outputs.front(), report + "\n");
  if (invocation.json)
    printJson(report);
  return findings.agrees ? Exit::Success : Exit::Mismatch;
}

} // namespace rt::cli
