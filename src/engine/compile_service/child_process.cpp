#include "engine/compile_service/child_process.h"

#include "artifact/compile_protocol.h"
#include "support/error.h"
#include "support/text.h"

#include <array>
#include <cerrno>
#include <fcntl.h>
#include <fstream>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace rt {
namespace {

/// Above every descriptor that the child is given, so that placing one cannot overwrite another.
constexpr int kFirstFreeDescriptor = protocol::kWorkerSteps + 1;

/// Returns 0 or an `errno` value.
int spawn(pid_t &pid, std::string program, std::string argument, int socket, int output,
          int steps) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  int failure = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (auto [from, to] :
       {std::pair{output, STDOUT_FILENO}, std::pair{output, STDERR_FILENO},
        std::pair{socket, protocol::kWorkerSocket}, std::pair{steps, protocol::kWorkerSteps}})
    if (failure == 0)
      failure = posix_spawn_file_actions_adddup2(&files, from, to);
  if (failure == 0)
    failure = posix_spawn_file_actions_addclosefrom_np(&files, kFirstFreeDescriptor);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::array<char *, 3> arguments{program.data(), argument.data(), nullptr};
  if (failure == 0)
    failure = posix_spawn(&pid, program.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return failure;
}

} // namespace

ChildProcess::ChildProcess(const std::string &program, const std::string &argument)
    : host_(getpid()) {
  auto check = [&](int failure) {
    if (failure != 0)
      throw Error(RT_ERROR_UNAVAILABLE,
                  "cannot start " + quote(program) + ": " + describeErrno(failure));
  };
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? 0 : errno);
  socket_ = FileDescriptor(ends[0]);
  FileDescriptor childSocket(ends[1], kFirstFreeDescriptor);
  auto pipeInto = [&](FileDescriptor &ours) {
    check(pipe2(ends.data(), O_CLOEXEC) == 0 ? 0 : errno);
    ours = FileDescriptor(ends[0]);
    fcntl(ours.get(), F_SETFL, O_NONBLOCK);
    return FileDescriptor(ends[1], kFirstFreeDescriptor);
  };
  FileDescriptor childOutput = pipeInto(output_);
  FileDescriptor childSteps = pipeInto(steps_);
  check(socket_ && childSocket && output_ && childOutput && steps_ && childSteps ? 0 : EMFILE);

  check(spawn(pid_, program, argument, childSocket.get(), childOutput.get(), childSteps.get()));
  pidDescriptor_ = FileDescriptor(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)));
}

ChildProcess::~ChildProcess() {
  if (getpid() == host_)
    end();
}

uint64_t ChildProcess::residentBytes() const {
  uint64_t mapped = 0;
  uint64_t resident = 0;
  uint64_t ofFiles = 0;
  std::ifstream("/proc/" + std::to_string(pid_) + "/statm") >> mapped >> resident >> ofFiles;
  return resident > ofFiles ? (resident - ofFiles) * sysconf(_SC_PAGESIZE) : 0;
}

bool ChildProcess::hasEnded() {
  reap(WNOHANG);
  return ended_;
}

void ChildProcess::end() {
  if (hasEnded())
    return;
  long failed = pidDescriptor_
                    ? syscall(SYS_pidfd_send_signal, pidDescriptor_.get(), SIGKILL, nullptr, 0)
                    : kill(pid_, SIGKILL);
  // A host that has dropped its privileges may no longer signal the child, which leaves on a
  // hang-up.
  if (failed != 0)
    shutdown(socket_.get(), SHUT_RDWR);
  reap(0);
}

void ChildProcess::reap(int flags) {
  if (ended_)
    return;
  siginfo_t info{};
  int failed = 0;
  do {
    failed = pidDescriptor_ ? waitid(P_PIDFD, pidDescriptor_.get(), &info, WEXITED | flags)
                            : waitid(P_PID, pid_, &info, WEXITED | flags);
  } while (failed != 0 && errno == EINTR);
  ended_ = failed != 0 || info.si_pid != 0;
  if (failed == 0 && ended_)
    ending_ = info;
}

} // namespace rt
