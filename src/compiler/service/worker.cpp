// The life of a worker process. Its host sets the limits, and reads what it prints.
#include "artifact/compile_protocol.h"
#include "compiler/service/compile_thread.h"

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/raw_ostream.h"

#include <cstdio>
#include <fcntl.h>
#include <fstream>
#include <mutex>
#include <new>
#include <poll.h>
#include <sys/socket.h>
#include <thread>
#include <unistd.h>

namespace rt {
namespace {

using protocol::Kind;
using protocol::kWorkerSocket;

/// The socket closes when the host dies, unless a forked child of the host holds it too; a new
/// parent shows that case. PR_SET_PDEATHSIG will not do: it fires when the spawning *thread* ends.
[[noreturn]] void exitWithHost() {
  constexpr int kPeriodMilliseconds = 200;
  ucred host{};
  socklen_t size = sizeof host;
  getsockopt(kWorkerSocket, SOL_SOCKET, SO_PEERCRED, &host, &size);
  pollfd hangUp{kWorkerSocket, POLLRDHUP, 0};
  while (getppid() == host.pid && poll(&hangUp, 1, kPeriodMilliseconds) <= 0) {
  }
  _exit(0);
}

/// Passes on several threads may report their steps at once.
void send(Kind kind, std::string_view payload) {
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  if (!protocol::Channel(kWorkerSocket).send(kind, payload))
    _exit(0);
}

std::string receive() {
  std::optional<protocol::Message> message = protocol::Channel(kWorkerSocket).receive();
  if (!message)
    _exit(0);
  return std::move(message->payload);
}

[[noreturn]] void exitOutOfMemory() {
  send(Kind::OutOfMemory, {});
  _exit(1);
}

/// If the host's folder is gone, relative paths must lead nowhere, as they do for the host.
void enterFolder(const std::string &folder) {
  if (chdir(folder.c_str()) != 0)
    std::ignore = chdir("/proc");
}

void serveOneRequest() {
  std::string encoded = receive();
  send(Kind::Step, "start");
  CompileRequest request;
  request.source = receive();

  CompileReply reply = protocol::replyOrError([&] {
    enterFolder(protocol::decodeRequest(encoded, request));
    return compileOnOwnThread(request, [](std::string_view step) { send(Kind::Step, step); });
  });
  enterFolder("/"); // an idle worker must not keep a file system busy

  llvm::outs().flush();
  std::fflush(nullptr);
  send(Kind::Output, reply.output);
  send(Kind::Reply, protocol::encodeReply(reply));
}

} // namespace
} // namespace rt

void rt_compiler_serve() {
  fcntl(rt::kWorkerSocket, F_SETFD, FD_CLOEXEC); // a pass may start a tool
  std::thread(rt::exitWithHost).detach();

  std::set_new_handler(rt::exitOutOfMemory);
  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) { rt::exitOutOfMemory(); });
  // When the machine runs out of memory, the kernel should take the worker and spare the host.
  std::ofstream("/proc/self/oom_score_adj") << 1000;

  while (true)
    rt::serveOneRequest();
}
