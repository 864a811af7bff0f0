#include "program/ranks.h"

#include "support/launcher.h"

#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <thread>
#include <unistd.h>

namespace rt::cli {
namespace {

bool fillInRank(std::string &text) {
  constexpr std::string_view kPlaceholder = "{rank}";
  bool found = false;
  for (size_t at = 0; (at = text.find(kPlaceholder, at)) != std::string::npos; found = true)
    text.replace(at, kPlaceholder.size(), std::to_string(launchedRank()));
  return found;
}

bool isWhole(const rt_function &function) {
  return std::string_view(rt_function_name(&function)).ends_with(kWholeSuffix);
}

/// A launcher that ends a job drops the output that it has not read yet.
void waitUntilErrorsAreRead() {
  struct stat errors{};
  if (fstat(STDERR_FILENO, &errors) != 0 || !S_ISFIFO(errors.st_mode))
    return;
  for (int tries = 0, unread = 0; tries < 1000; ++tries) {
    if (ioctl(STDERR_FILENO, FIONREAD, &unread) != 0 || unread == 0)
      return;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

} // namespace

Invocation forThisRank(Invocation invocation) {
  for (std::string &argument : invocation.arguments)
    invocation.takesParts |= fillInRank(argument);
  for (std::string &output : invocation.outputs) {
    if (fillInRank(output) || launchedRanks() == 1)
      continue;
    if (invocation.takesParts)
      throw Failure(Exit::Usage, "each rank has its own arguments, so the output " + quote(output) +
                                     " needs {rank} in its name too");
    if (launchedRank() != 0)
      output = "/dev/null";
  }
  return invocation;
}

bool printsResults(const rt_function &function) {
  return launchedRank() == 0 || !isWhole(function);
}

std::string rankLabel(const rt_function &function) {
  bool isOneOfMany = launchedRanks() > 1 && !isWhole(function);
  return isOneOfMany ? "rank " + std::to_string(launchedRank()) + ": " : "";
}

json::Members rankMembers() {
  if (launchedRanks() == 1)
    return {};
  return {{"rank", std::to_string(launchedRank())}};
}

std::string onThisRank() {
  return launchedRanks() > 1 ? " on rank " + std::to_string(launchedRank()) : "";
}

void endJob(Exit status) {
  if (launchedRanks() == 1)
    return;
  waitUntilErrorsAreRead();
  // Open MPI's launcher ends the job when a rank exits with a failure. MPICH's does not if that
  // rank never started MPI, so it is told on the connection that it gave the rank, as MPI_Abort
  // would.
  if (std::optional<int> launcher = launcherNumber({"PMI_FD"})) {
    std::string request = "cmd=abort exitcode=" + std::to_string(static_cast<int>(status)) + "\n";
    send(*launcher, request.data(), request.size(), MSG_NOSIGNAL);
  }
}

} // namespace rt::cli
