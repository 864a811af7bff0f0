// The life of a worker process. Its host sets the limits, and reads what it prints.
#include "artifact/compile_protocol.h"
#include "compiler/compile.h"
#include "compiler/service/compile_thread.h"
#include "compiler/service/source_collector.h"
#include "support/error.h"

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/raw_ostream.h"

#include <climits>
#include <cstdio>
#include <fcntl.h>
#include <fstream>
#include <malloc.h>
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

/// Any of a compile's threads may run out of memory.
std::recursive_mutex sending;

template <typename Payload>
void send(Kind kind, const Payload &payload) {
  std::scoped_lock lock(sending);
  if (!protocol::Channel(kWorkerSocket).send(kind, payload))
    _exit(0);
}

/// A write to a pipe is whole up to PIPE_BUF.
void reportStep(std::string_view step) {
  std::string record(step.substr(0, PIPE_BUF - 1));
  std::ignore = write(protocol::kWorkerSteps, record.c_str(), record.size() + 1);
}

[[noreturn]] void exitOutOfMemory() {
  send(Kind::OutOfMemory, Bytes{});
  _exit(1);
}

/// If the host's folder is gone, relative paths must lead nowhere, as they do for the host.
void enterFolder(const std::string &folder) {
  if (chdir(folder.c_str()) != 0)
    std::ignore = chdir("/proc");
}

CompileReply compileNextRequest() {
  const protocol::Channel channel(kWorkerSocket);
  std::optional<protocol::Message> encoded = channel.receive();
  if (!encoded)
    _exit(0);
  reportStep("start");
  std::optional<protocol::MessageStart> source = channel.receiveStart();
  SourceCollector collector(source ? source->size : 0);
  if (!source ||
      !channel.receivePieces(source->size, [&](std::string_view piece) { collector.add(piece); }))
    _exit(0);

  return protocol::replyOrError([&] {
    CompileRequest request;
    collector.handTo(request);
    enterFolder(protocol::decodeRequest(encoded->payload, request));
    return compile(request, reportStep,
                   [](const ScatteredBytes &output) { send(Kind::Output, output); });
  });
}

[[noreturn]] void serveRequests() {
  while (true) {
    CompileReply reply = compileNextRequest();
    enterFolder("/"); // an idle worker must not keep a file system busy
    llvm::outs().flush();
    std::fflush(nullptr);
    send(Kind::Reply, Bytes{protocol::encodeReply(reply)});
  }
}

/// By default, the memory that one compile frees goes back to the system, and the next faults it
/// in.
void keepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  mallopt(M_TOP_PAD, 4 << 20);
}

} // namespace
} // namespace rt

void rt_compiler_serve() {
  for (int descriptor : {rt::kWorkerSocket, rt::protocol::kWorkerSteps})
    fcntl(descriptor, F_SETFD, FD_CLOEXEC); // a pass may start a tool
  rt::keepFreedMemory();
  std::thread(rt::exitWithHost).detach();

  std::set_new_handler(rt::exitOutOfMemory);
  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) { rt::exitOutOfMemory(); });
  // When the machine runs out of memory, the kernel should take the worker and spare the host.
  std::ofstream("/proc/self/oom_score_adj") << 1000;

  try {
    rt::runOnCompileThread(rt::serveRequests);
  } catch (const rt::Error &error) {
    std::fputs(error.what(), stderr);
  }
  _exit(1);
}
