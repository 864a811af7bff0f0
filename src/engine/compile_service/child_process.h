#pragma once

#include "support/file.h"

#include <csignal>
#include <cstdint>
#include <optional>
#include <string>

namespace rt {

/// A process that shares nothing with the host but its environment, and ends with this object. It
/// copes with a host that ignores SIGCHLD or reaps every child itself.
class ChildProcess {
public:
  /// Runs `program argument`, with a socket as protocol::kWorkerSocket a pipe as
  /// protocol::kWorkerSteps, and another as its stdout and stderr. Throws RT_ERROR_UNAVAILABLE.
  ChildProcess(const std::string &program, const std::string &argument);
  /// In a forked copy of the host, it leaves the process alone.
  ~ChildProcess();
  ChildProcess(const ChildProcess &) = delete;
  ChildProcess &operator=(const ChildProcess &) = delete;

  int socket() const { return socket_.get(); }
  /// Where to read what it prints. Reading never blocks.
  int output() const { return output_.get(); }
  /// The same for the names of its steps.
  int steps() const { return steps_.get(); }

  /// The memory that it holds, apart from mapped files; 0 if that cannot be told.
  uint64_t residentBytes() const;

  bool hasEnded();
  /// Kills it, unless it has ended, and waits for it.
  void end();
  /// How it ended, as waitid() tells it, unless the host took that.
  const std::optional<siginfo_t> &ending() const { return ending_; }

private:
  void reap(int flags);

  pid_t host_;
  pid_t pid_ = 0;
  /// Unlike the number, this never comes to mean another process. Old kernels have none.
  FileDescriptor pidDescriptor_;
  FileDescriptor socket_;
  FileDescriptor output_;
  FileDescriptor steps_;
  bool ended_ = false;
  std::optional<siginfo_t> ending_;
};

} // namespace rt
