// Workers under hosts that fork, die, ignore signals or close their descriptors.
#include "service_fixture.h"
#include "support/file.h"

#include <array>
#include <csignal>
#include <fcntl.h>
#include <functional>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <thread>

namespace rt {
namespace {

class Host : public ServiceTest {
protected:
  /// Runs `body` in a forked child, whose exit status tells whether its expectations held.
  static pid_t start(const std::function<void()> &body) {
    std::fflush(nullptr);
    pid_t child = fork();
    if (child == 0) {
      EXPECT_NO_THROW(body());
      std::fflush(nullptr);
      _exit(HasFailure() ? 1 : 0);
    }
    return child;
  }

  static int finish(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
  }

  static void inChild(const std::function<void()> &body) { EXPECT_EQ(finish(start(body)), 0); }
};

TEST_F(Host, LeavesNoWorkerOrDescriptorBehind) {
  const size_t before = filesIn("/proc/self/fd").size();
  EXPECT_EQ(run("signal 9").code, RT_ERROR_COMPILER_CRASH);
  workerPid();
  service.reset();
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
  EXPECT_EQ(filesIn("/proc/self/fd").size(), before);
}

TEST_F(Host, PassesOnNoDescriptorOrSignalState) {
  inChild([&] {
    FileDescriptor inheritable(open(scratch.c_str(), O_RDONLY));
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    EXPECT_EQ(outputOf("descriptors"), "0 1 2 3 4 ");
    EXPECT_EQ(outputOf("signals"), "");
  });
}

TEST_F(Host, MayIgnoreSigchld) {
  inChild([&] {
    signal(SIGCHLD, SIG_IGN);
    EXPECT_THAT(run("signal 11"), isError(RT_ERROR_COMPILER_CRASH, "crashed in 'signal-pass'"));
    kill(workerPid(), SIGKILL);
    pid_t worker = workerPid();
    service.reset();
    EXPECT_NE(kill(worker, 0), 0);
  });
}

TEST_F(Host, MayReapTheWorkerItself) {
  pid_t worker = workerPid();
  kill(worker, SIGKILL);
  finish(worker);
  EXPECT_NE(workerPid(), worker);
}

TEST_F(Host, MayHaveClosedItsStdio) {
  inChild([&] {
    for (int descriptor : {0, 1, 2})
      close(descriptor);
    EXPECT_EQ(outputOf("descriptors"), "0 1 2 3 4 ");
    EXPECT_EQ(run("print 3").warnings, std::vector<std::string>{"ooo"});
    for (int descriptor : {0, 1, 2})
      EXPECT_EQ(fcntl(descriptor, F_GETFD), -1);
  });
}

TEST_F(Host, AForkedChildGetsItsOwnWorker) {
  const size_t descriptors = filesIn("/proc/self/fd").size();
  const pid_t parents = workerPid();
  inChild([&] {
    EXPECT_EQ(filesIn("/proc/self/fd").size(), descriptors);
    EXPECT_NE(workerPid(), parents);
    service.reset();
  });
  EXPECT_EQ(workerPid(), parents);
}

/// Kills a host in the middle of a compile, and waits for its worker, which we inherit.
class DyingHost : public Host, public testing::WithParamInterface<bool> {};

TEST_P(DyingHost, TakesItsWorkerAlong) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::array<int, 2> lifeline{};
  ASSERT_EQ(pipe(lifeline.data()), 0);
  pid_t host = start([&] {
    close(lifeline[1]);
    workerPid();
    // _Fork runs no fork handlers, so the copy keeps the socket open, until the test ends.
    if (GetParam() && _Fork() == 0) {
      char unused = 0;
      _exit(static_cast<int>(read(lifeline[0], &unused, 1)));
    }
    run("hang " + scratch.string());
  });
  while (filesIn(scratch).empty())
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  pid_t worker = std::stoi(filesIn(scratch)[0].filename());

  kill(host, SIGKILL);
  finish(host);
  EXPECT_EQ(finish(worker), 0);

  for (int end : lifeline)
    close(end);
  while (wait(nullptr) > 0) {
  }
  prctl(PR_SET_CHILD_SUBREAPER, 0);
}

INSTANTIATE_TEST_SUITE_P(SocketHeldByAFork, DyingHost, testing::Bool());

} // namespace
} // namespace rt
