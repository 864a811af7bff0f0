// How a compile job travels: over a socket to a worker, or through a call into the compiler
// library.
//
//   engine:   Request, Source
//   compiler: Output, Reply
//
// A worker also writes each step's name and a zero byte to a pipe, which the engine reads only now
// and then: to wake it for each would take longer than a small compile.
#pragma once

#include "artifact/compile_job.h"
#include "support/scattered_bytes.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace rt::protocol {

/// The source and the output are messages of their own, so that they need no copy to be encoded.
enum class Kind : uint8_t { Request = 1, Source, Output, Reply, OutOfMemory };

struct MessageStart {
  Kind kind;
  size_t size;
};

struct Message {
  Kind kind;
  std::string payload;
};

/// A request without its source, and the folder that its relative paths start from.
std::string encodeRequest(const CompileRequest &request, std::string_view folder);
/// Returns the folder. Throws an Error if the sender is another version of libruntime.
std::string decodeRequest(std::string_view bytes, CompileRequest &request);

/// A reply without its output.
std::string encodeReply(const CompileReply &reply);
void decodeReply(std::string_view bytes, CompileReply &reply);

/// Runs `job`, and turns an Error that it throws into a reply.
CompileReply replyOrError(const std::function<CompileReply()> &job);

/// Messages over a stream socket. It never raises SIGPIPE, and allocates nothing to send Bytes.
class Channel {
public:
  /// Blocks until the socket may be ready for `events`, as in poll(). False means give up.
  using Wait = std::function<bool(short events)>;

  /// With no `wait`, the socket's own calls block.
  explicit Channel(int socket, Wait wait = {}) : socket_(socket), wait_(std::move(wait)) {}

  /// False if the other side is gone.
  bool send(Kind kind, Bytes payload) const;
  bool send(Kind kind, const ScatteredBytes &payload) const;
  /// Nothing if the other side is gone. Throws MalformedBytes if it sent no message.
  std::optional<Message> receive() const;
  /// The same in two parts: after the start, `take` gets the payload in pieces.
  std::optional<MessageStart> receiveStart() const;
  bool receivePieces(size_t size, const std::function<void(std::string_view)> &take) const;

private:
  bool sendParts(Kind kind, size_t size, std::span<const Bytes> parts) const;
  bool sendBytes(std::string_view first, std::string_view second) const;
  bool receiveBytes(char *bytes, size_t size) const;
  bool mayRetry(short events) const;

  int socket_;
  Wait wait_;
};

/// Where a worker finds its socket, and the pipe for its steps.
inline constexpr int kWorkerSocket = 3;
inline constexpr int kWorkerSteps = 4;

using MessageCallback = void (*)(void *userData, Kind kind, const char *payload, size_t size);

} // namespace rt::protocol

// All that libruntime_compiler.so exports.
extern "C" {

/// Makes this process a worker: serves requests on kWorkerSocket, and exits when the host is gone.
[[noreturn]] __attribute__((visibility("default"))) void rt_compiler_serve();

/// Compiles in this process, and hands over the Output and the Reply; neither, if memory ran out.
/// The Output is disposable.
__attribute__((visibility("default"))) void rt_compiler_run(const char *request, size_t requestSize,
                                                            const char *source, size_t sourceSize,
                                                            rt::protocol::MessageCallback callback,
                                                            void *userData);
}
