#include "artifact/compile_protocol.h"

#include "support/byte_codec.h"
#include "support/option_table.h"

#include <cerrno>
#include <poll.h>
#include <sys/socket.h>

namespace rt::protocol {
namespace {

/// Raise it when a request's fields change. A change in the option table is noticed by itself.
constexpr uint32_t kVersion = 1;

struct MessageHeader {
  uint32_t marker;
  uint32_t kind;
  uint64_t size;
};
constexpr uint32_t kMarker = 0x4d545289;

void requireSameVersion(bool same) {
  if (!same)
    throw Error(RT_ERROR_UNAVAILABLE,
                "libruntime.so and libruntime_compiler.so are of different versions");
}

} // namespace

std::string encodeRequest(const CompileRequest &request, std::string_view folder) {
  ByteWriter out;
  out.write(kVersion);
  out.write<uint64_t>(optionTable().size());
  for (const OptionRow &row : optionTable()) {
    out.write(row.key);
    std::visit([&](auto member) { out.write(request.options.*member); }, row.member);
  }
  out.write(request.dumpAfter);
  out.write(folder);
  return out.take();
}

std::string decodeRequest(std::string_view bytes, CompileRequest &request) {
  ByteReader in(bytes);
  requireSameVersion(in.read<uint32_t>() == kVersion);
  requireSameVersion(in.read<uint64_t>() == optionTable().size());
  for (const OptionRow &row : optionTable()) {
    requireSameVersion(in.readView() == row.key);
    std::visit([&](auto member) { in.read(request.options.*member); }, row.member);
  }
  in.read(request.dumpAfter);
  return in.read<std::string>();
}

std::string encodeReply(const CompileReply &reply) {
  ByteWriter out;
  out.write<uint32_t>(reply.code);
  out.write(reply.error);
  out.write(reply.warnings);
  out.write(reply.cacheable);
  return out.take();
}

void decodeReply(std::string_view bytes, CompileReply &reply) {
  ByteReader in(bytes);
  auto code = in.read<uint32_t>();
  reply.code = code <= RT_ERROR_INTERNAL ? static_cast<rt_code>(code) : RT_ERROR_INTERNAL;
  in.read(reply.error);
  in.read(reply.warnings);
  in.read(reply.cacheable);
}

CompileReply replyOrError(const std::function<CompileReply()> &job) {
  try {
    return job();
  } catch (const Error &error) {
    CompileReply reply;
    reply.code = error.code();
    reply.error = error.what();
    return reply;
  }
}

bool Channel::send(Kind kind, std::string_view payload) const {
  MessageHeader header{kMarker, static_cast<uint32_t>(kind), payload.size()};
  return sendBytes({reinterpret_cast<const char *>(&header), sizeof header}) && sendBytes(payload);
}

std::optional<Message> Channel::receive() const {
  MessageHeader header{};
  if (!receiveBytes(reinterpret_cast<char *>(&header), sizeof header))
    return std::nullopt;
  if (header.marker != kMarker)
    throw MalformedBytes("a message has a bad header");
  Message message{static_cast<Kind>(header.kind), std::string(header.size, '\0')};
  if (!receiveBytes(message.payload.data(), message.payload.size()))
    return std::nullopt;
  return message;
}

bool Channel::sendBytes(std::string_view bytes) const {
  while (!bytes.empty()) {
    ssize_t count =
        ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL | (wait_ ? MSG_DONTWAIT : 0));
    if (count >= 0)
      bytes.remove_prefix(count);
    else if (!mayRetry(POLLOUT))
      return false;
  }
  return true;
}

bool Channel::receiveBytes(char *bytes, size_t size) const {
  for (size_t done = 0; done < size;) {
    ssize_t count = recv(socket_, bytes + done, size - done, wait_ ? MSG_DONTWAIT : 0);
    if (count > 0)
      done += count;
    else if (count == 0 || !mayRetry(POLLIN))
      return false;
  }
  return true;
}

bool Channel::mayRetry(short events) const {
  return errno == EINTR || (errno == EAGAIN && wait_ && wait_(events));
}

} // namespace rt::protocol
