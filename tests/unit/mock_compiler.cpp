// Stands in for the compiler. The first word of the source says what to do.
#include "artifact/artifact.h"
#include "compiler/compile.h"

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/raw_ostream.h"

#include <cfenv>
#include <csignal>
#include <cstdio>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <sys/resource.h>
#include <unistd.h>

namespace {

namespace fs = std::filesystem;

std::string pid() { return std::to_string(getpid()); }

/// Leaves a file named for this process in `folder`, and waits until `count` are there.
void meet(const fs::path &folder, ptrdiff_t count) {
  std::ofstream(folder / pid()).put('\n');
  while (std::distance(fs::directory_iterator(folder), {}) < count)
    usleep(1000);
}

void keepMemory(size_t megabytes) {
  static std::vector<std::string> kept;
  kept.resize(megabytes, std::string(size_t{1} << 20, 'x'));
}

std::string openDescriptors() {
  std::string list;
  for (int descriptor = 0; descriptor < 256; ++descriptor)
    if (fcntl(descriptor, F_GETFD) >= 0)
      list += std::to_string(descriptor) + " ";
  return list;
}

std::string ignoredOrBlockedSignals() {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  std::string list;
  for (int number = 1; number <= SIGSYS; ++number) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN || sigismember(&blocked, number))
      list += std::to_string(number) + " ";
  }
  return list;
}

int useStack(int megabytes) {
  volatile char frame[1 << 20];
  frame[0] = 1;
  return megabytes == 0 ? 0 : useStack(megabytes - 1) + frame[0];
}

void dieBy(int number) {
  rlimit noCore{};
  setrlimit(RLIMIT_CORE, &noCore);
  signal(number, SIG_DFL); // not a sanitizer's handler
  raise(number);
}

/// Commands that end, or come back with nothing to say.
void act(const std::string &command, const std::string &argument) {
  if (command == "signal") {
    std::fputs("last words\n", stderr);
    dieBy(std::stoi(argument));
  } else if (command == "exit") {
    _exit(std::stoi(argument));
  } else if (command == "fatal") {
    llvm::report_fatal_error(argument.c_str(), /*gen_crash_diag=*/false);
  } else if (command == "refused") {
    llvm::report_bad_alloc_error("no memory");
  } else if (command == "hang") {
    meet(argument, PTRDIFF_MAX);
  } else if (command == "meet3") {
    meet(argument, 3);
  } else if (command == "keep") {
    keepMemory(std::stoul(argument));
  } else if (command == "print") {
    llvm::outs() << std::string(std::stoul(argument), 'o');
  } else if (command == "babble") {
    while (std::fputs("on and on and on\n", stderr) >= 0) {
    }
  } else if (command == "garble") {
    std::ignore = write(3, "this is not a message", 21);
  }
}

std::string answer(const std::string &command, const std::string &argument) {
  if (command == "echo")
    return argument;
  if (command == "folder")
    return fs::current_path();
  if (command == "descriptors")
    return openDescriptors();
  if (command == "signals")
    return ignoredOrBlockedSignals();
  if (command == "stack")
    return std::to_string(useStack(std::stoi(argument)));
  if (command == "rounding")
    return std::to_string(std::fegetround());
  act(command, argument);
  return pid();
}

} // namespace

rt::CompileReply rt::compile(const CompileRequest &request, const StepObserver &onStep,
                             const OutputSink &onOutput) {
  std::string command(request.source.substr(0, request.source.find(' ')));
  std::string argument(request.source.substr(std::min(command.size() + 1, request.source.size())));
  onStep("parse");
  onStep(command + "-pass");

  CompileReply reply;
  if (command == "reject") {
    reply.code = RT_ERROR_COMPILE;
    reply.error = argument;
  } else if (command == "artifact" || command == "uncacheable") {
    // No two compiles give the same bytes, so that a test can tell a hit from a miss.
    static int count = 0;
    Artifact artifact;
    artifact.warnings = reply.warnings = {"careful"};
    artifact.variants.push_back({"triple", "cpu", {}, {pid(), std::to_string(++count)}, argument});
    onOutput(ScatteredBytes(Bytes{writeArtifact(artifact)}));
    reply.cacheable = command == "artifact";
  } else {
    onOutput(ScatteredBytes(Bytes{answer(command, argument)}));
  }
  return reply;
}
