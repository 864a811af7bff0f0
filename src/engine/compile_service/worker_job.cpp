#include "engine/compile_service/worker_job.h"

#include "artifact/compile_protocol.h"
#include "support/byte_codec.h"
#include "support/text.h"

#include <array>
#include <climits>
#include <cstring>
#include <filesystem>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace rt {
namespace {

using protocol::Kind;

constexpr std::chrono::milliseconds kCheckPeriod{10};
constexpr std::chrono::milliseconds kProgressPeriod{100};
constexpr size_t kMinDisposedSource = size_t{1} << 20;
constexpr size_t kMaxPrinted = size_t{16} << 20;
constexpr size_t kMaxPrintedInCrash = 2000;

std::string currentFolder() {
  std::error_code ignored;
  return std::filesystem::current_path(ignored);
}

/// What the pipe holds now, or nothing at its end.
std::optional<std::string> readPipe(int pipe) {
  int waiting = 0;
  ioctl(pipe, FIONREAD, &waiting);
  std::string chunk(std::max(waiting, PIPE_BUF), '\0');
  ssize_t count = read(pipe, chunk.data(), chunk.size());
  chunk.resize(std::max<ssize_t>(count, 0));
  return count == 0 ? std::nullopt : std::optional(std::move(chunk));
}

std::string describeEnding(const std::optional<siginfo_t> &ending) {
  if (!ending)
    return "";
  if (ending->si_code == CLD_EXITED)
    return " (exit status " + std::to_string(ending->si_status) + ")";
  const char *name = sigabbrev_np(ending->si_status);
  return name ? " (SIG" + std::string(name) + ")"
              : " (signal " + std::to_string(ending->si_status) + ")";
}

bool wasKilledFromOutside(const std::optional<siginfo_t> &ending) {
  if (!ending || ending->si_code == CLD_EXITED)
    return false;
  int signal = ending->si_status;
  return signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

/// The end of `text`, from the start of a line where there is one.
std::string_view lastLines(std::string_view text) {
  text = trim(text);
  if (text.size() <= kMaxPrintedInCrash)
    return text;
  text.remove_prefix(text.size() - kMaxPrintedInCrash);
  return text.substr(text.find('\n') + 1);
}

} // namespace

CompileReply WorkerJob::run() {
  CompileReply reply;
  try {
    if (!exchange(reply))
      reportDeath();
  } catch (const MalformedBytes &) {
    collectSteps();
    throw Error(RT_ERROR_COMPILER_CRASH, "the compiler sent a damaged reply" + inStep());
  }
  collectSteps();
  enforceMemoryLimit(); // the whole compile may have been shorter than kCheckPeriod

  collectOutput();
  if (!trim(printed_).empty()) {
    printed_.erase(printed_.find_last_not_of('\n') + 1);
    reply.warnings.push_back(printedWasCut_ ? "[the start is left out]\n" + printed_ : printed_);
    reply.cacheable = false; // a hit would not print
  }
  return reply;
}

bool WorkerJob::exchange(CompileReply &reply) {
  protocol::Channel channel(worker_.socket(), [this](short events) { return waitFor(events); });
  // If the worker dies while it takes a long request, its last messages still say why.
  const Bytes source{request_.source,
                     request_.isSourceDisposable && request_.source.size() >= kMinDisposedSource};
  // A source that goes as it is sent must not go to a worker that has died while idle.
  if (channel.send(Kind::Request, {protocol::encodeRequest(request_, currentFolder())}) &&
      (!source.disposable || awaitStart()))
    channel.send(Kind::Source, source);

  while (std::optional<protocol::Message> message = channel.receive()) {
    switch (message->kind) {
    case Kind::Output:
      reply.output = std::move(message->payload);
      break;
    case Kind::Reply:
      protocol::decodeReply(message->payload, reply);
      return true;
    case Kind::OutOfMemory:
      collectSteps();
      throw Error(RT_ERROR_OUT_OF_MEMORY,
                  "the compiler asked for more memory than the machine would give" + inStep() +
                      " (max_compile_memory is " + formatSize(request_.options.maxCompileMemory) +
                      ")");
    default:
      throw MalformedBytes("a message is of no known kind");
    }
  }
  return false;
}

bool WorkerJob::awaitStart() {
  for (collectSteps(); !wasStarted() && !worker_.hasEnded(); collectSteps()) {
    pollfd watched{worker_.steps(), POLLIN, 0};
    poll(&watched, 1, kCheckPeriod.count());
    enforceLimits();
  }
  return wasStarted();
}

bool WorkerJob::waitFor(short events) {
  // A worker's death need not close the socket: a fork elsewhere in the host may have copied the
  // worker's end. So give up once it has ended and a further attempt has found nothing.
  if (workerEnded_)
    return false;
  std::array<pollfd, 2> watched{
      {{worker_.socket(), events, 0}, {outputOpen_ ? worker_.output() : -1, POLLIN, 0}}};
  if (poll(watched.data(), watched.size(), kCheckPeriod.count()) <= 0)
    workerEnded_ = worker_.hasEnded();
  if (watched[1].revents != 0)
    collectOutput();
  enforceLimits();
  return true;
}

/// One read empties the pipe. Reading on could let a worker that prints without end escape the
/// limits.
void WorkerJob::collectOutput() {
  std::optional<std::string> chunk = readPipe(worker_.output());
  outputOpen_ = chunk.has_value();
  printed_ += chunk.value_or("");
  if (printed_.size() > 2 * kMaxPrinted) {
    printed_.erase(0, printed_.size() - kMaxPrinted);
    printedWasCut_ = true;
  }
}

/// Names are written whole, and one read empties the pipe.
void WorkerJob::collectSteps() {
  std::string names = readPipe(worker_.steps()).value_or("");
  if (names.empty())
    return;
  names.pop_back();
  step_ = names.substr(names.rfind('\0') + 1);
}

void WorkerJob::enforceLimits() {
  Clock::time_point now = Clock::now();
  if (now - lastCheck_ < kCheckPeriod)
    return;
  lastCheck_ = now;
  collectSteps();
  int64_t seconds = request_.options.maxCompileSeconds;
  if (now - start_ > std::chrono::seconds(seconds))
    throw Error(RT_ERROR_LIMIT, "the compile took longer than max_compile_seconds (" +
                                    std::to_string(seconds) + "), and was stopped" + inStep());
  enforceMemoryLimit();
  reportProgress(now);
}

void WorkerJob::reportProgress(Clock::time_point now) {
  if (!request_.onProgress || !wasStarted() || now - lastProgress_ < kProgressPeriod)
    return;
  lastProgress_ = now;
  // Steps nest, as in "cse, in rt-graph". The outermost is the one that users know.
  size_t last = step_.rfind(", in ");
  const char *stage = step_.c_str() + (last == std::string::npos ? 0 : last + strlen(", in "));
  if (request_.onProgress(request_.progressUserData, stage) != 0)
    throw Error(RT_ERROR_CANCELLED, "a callback stopped the compile" + inStep());
}

void WorkerJob::enforceMemoryLimit() {
  uint64_t limit = request_.options.maxCompileMemory;
  if (worker_.residentBytes() > limit)
    throw Error(RT_ERROR_LIMIT, "the compiler needed more than max_compile_memory (" +
                                    formatSize(limit) + "), and was stopped" + inStep());
}

std::string WorkerJob::inStep() const { return wasStarted() ? " in " + quote(step_) : ""; }

void WorkerJob::reportDeath() {
  // The socket closes only once the exit status is settled, so this kill cannot replace it.
  worker_.end();
  collectSteps();
  collectOutput();
  std::string details = describeEnding(worker_.ending());
  if (std::string_view printed = lastLines(printed_); !printed.empty())
    details += ":\n" + std::string(printed);

  if (wasKilledFromOutside(worker_.ending()))
    throw Error(RT_ERROR_COMPILER_CRASH, "the compiler was killed" + inStep() + details);
  if (!wasStarted())
    throw Error(RT_ERROR_UNAVAILABLE, "the compiler's worker could not start" + details);
  throw Error(RT_ERROR_COMPILER_CRASH, "the compiler crashed" + inStep() + details);
}

} // namespace rt
