#include "commands/commands.h"
#include "flags/command_line.h"
#include "io/files.h"
#include "program/library.h"
#include "program/ranks.h"

#include <algorithm>
#include <csignal>
#include <new>

namespace rt::cli {
namespace {

void listDevices(const Invocation &invocation) {
  Handle<rt_context> context = makeContext(invocation.options);
  for (size_t i = 0; const rt_device *device = rt_device_at(context.get(), i); ++i)
    printLine(std::string(rt_device_name(device)) + "\t" + rt_device_architecture(device) + "\t" +
              std::to_string(rt_device_memory(device) >> 20) + " MiB\t" +
              rt_device_description(device));
  for (size_t i = 0; const char *problem = rt_backend_problem_at(context.get(), i); ++i)
    printLine(std::string("# no device of ") + problem);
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
    if (output != "-" && !output.starts_with("/dev/") &&
        std::ranges::count(invocation.outputs, output) > 1)
      throw Failure(Exit::Usage, "the output '" + output + "' is given twice");
  }
}

Exit perform(const Invocation &invocation) {
  checkPaths(invocation);
  if (invocation.command == "check")
    return checkAgainstReference(invocation);
  if (invocation.command == "run")
    runFunction(invocation);
  else if (invocation.command == "bench")
    benchFunction(invocation);
  else if (invocation.command == "compile")
    compileToFile(invocation);
  else if (invocation.command == "dump")
    dumpStage(invocation);
  else
    listDevices(invocation);
  return Exit::Success;
}

Exit report(const Failure &failure) {
  // The compiler's diagnostics start with a location, which editors look for at the start of a
  // line.
  std::string message = failure.what();
  bool isDiagnostic = message.substr(0, message.find('\n')).find("error: ") != std::string::npos;
  printMessage(isDiagnostic ? message : "rt: error" + onThisRank() + ": " + message + "\n");
  endJob(failure.status());
  return failure.status();
}

Exit runCommand(const std::vector<std::string> &words) {
  try {
    std::optional<Invocation> invocation = parseCommandLine(words);
    return invocation ? perform(forThisRank(*invocation)) : Exit::Success;
  } catch (const Failure &failure) {
    return report(failure);
  } catch (const std::bad_alloc &) {
    return report({Exit::Limit, "out of memory"});
  } catch (const std::exception &error) {
    return report({Exit::Internal, error.what()});
  }
}

} // namespace
} // namespace rt::cli

int main(int argc, char **argv) {
  // Past a limit on file sizes, a write should fail and be cleaned up, not end the process.
  std::signal(SIGXFSZ, SIG_IGN);
  return static_cast<int>(rt::cli::runCommand({argv + 1, argv + argc}));
}
