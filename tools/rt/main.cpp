#include "commands/commands.h"
#include "flags/command_line.h"
#include "io/console.h"
#include "io/files.h"
#include "io/json.h"
#include "program/ranks.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <new>

namespace rt::cli {
namespace {

void checkStandardOutput(const Invocation &invocation) {
  if (invocation.json)
    throw Failure(Exit::Usage, "--json and '-o -' cannot share standard output");
  bool isBinary = invocation.command == "run" || invocation.command == "compile";
  if (isBinary && isatty(STDOUT_FILENO) != 0)
    throw Failure(Exit::Usage, "the output is binary, and standard output is a terminal");
}

/// These names promise a format that is not written.
void checkArrayName(const std::string &output) {
  for (std::string_view extension : {".csv", ".json", ".raw", ".txt"})
    if (output.ends_with(extension))
      throw Failure(Exit::Usage, "the output " + quote(output) +
                                     " would be a NumPy file: name it .npy, or for text, "
                                     "redirect what is printed, with or without --json");
}

void checkPaths(const Invocation &invocation) {
  std::vector<std::string> sources{invocation.file};
  if (invocation.options.contains("schedule"))
    sources.push_back(invocation.options.at("schedule"));
  if (std::ranges::count(sources, "-") + std::ranges::count(invocation.arguments, "-") > 1)
    throw Failure(Exit::Usage, "only one input can be '-', standard input");
  for (const std::string &output : invocation.outputs) {
    for (const std::string &source : sources)
      checkOutputPath(output, source);
    if (invocation.command == "run")
      checkArrayName(output);
    if (isStandardOutput(output))
      checkStandardOutput(invocation);
    else if (!output.starts_with("/dev/") && std::ranges::count(invocation.outputs, output) > 1)
      throw Failure(Exit::Usage, "the output " + quote(output) + " is given twice");
  }
}

Exit perform(const Invocation &invocation) {
  checkPaths(invocation);
  if (invocation.command == "check")
    return checkAgainstReference(invocation);
  const std::map<std::string, void (*)(const Invocation &)> commands{
      {"run", runFunction},     {"compile", compileToFile}, {"bench", benchFunction},
      {"dump", dumpStage},      {"info", listFunctions},    {"devices", listDevices},
      {"version", printVersion}};
  commands.at(invocation.command)(invocation);
  return Exit::Success;
}

void printErrorAsJson(const Failure &failure) {
  constexpr std::array kKinds{"success", "mismatch", "usage", "compile",
                              "run",     "file",     "limit", "internal"};
  auto status = static_cast<size_t>(failure.status());
  json::Members report = rankMembers();
  report.emplace_back("error", json::object({{"kind", json::text(kKinds.at(status))},
                                             {"status", std::to_string(status)},
                                             {"message", json::text(trim(failure.what()))}}));
  try {
    printJson(json::object(report));
  } catch (const Failure &) {
    return; // standard error has the message too
  }
}

Exit report(const Failure &failure, bool asJson) {
  // The compiler's diagnostics start with a location, which editors look for at the start of a
  // line.
  std::string message = failure.what();
  bool isDiagnostic = message.substr(0, message.find('\n')).find("error: ") != std::string::npos;
  printMessage(isDiagnostic ? message : "rt: error" + onThisRank() + ": " + message);
  if (asJson)
    printErrorAsJson(failure);
  endJob(failure.status());
  return failure.status();
}

Exit runCommand(const std::vector<std::string> &words) {
  const bool asJson = asksForJson(words);
  if (asJson)
    reserveOutputForJson();
  try {
    std::optional<Invocation> invocation = parseCommandLine(words);
    return invocation ? perform(forThisRank(*invocation)) : Exit::Success;
  } catch (const Failure &failure) {
    return report(failure, asJson);
  } catch (const std::bad_alloc &) {
    return report({Exit::Limit, "out of memory"}, asJson);
  } catch (const std::exception &error) {
    return report({Exit::Internal, error.what()}, asJson);
  }
}

} // namespace
} // namespace rt::cli

int main(int argc, char **argv) {
  // Past a limit on file sizes, a write should fail and be cleaned up, not end the process.
  std::signal(SIGXFSZ, SIG_IGN);
  return static_cast<int>(rt::cli::runCommand({argv + 1, argv + argc}));
}
