#include "artifact/compile_protocol.h"

#include "support/byte_codec.h"
#include "support/option_table.h"

#include <array>
#include <cerrno>
#include <poll.h>
#include <sys/socket.h>
#include <utility>

namespace rt::protocol {
namespace {

/// Raise it when a request's fields change. A change in the option table is noticed by itself.
constexpr uint32_t kVersion = 2;

struct MessageHeader {
  uint32_t marker;
  uint32_t kind;
  uint64_t size;
};
constexpr uint32_t kMarker = 0x4d545289;
/// Small enough to stay in the cache.
constexpr size_t kReceivedPieceBytes = size_t{256} << 10;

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

bool Channel::send(Kind kind, Bytes payload) const {
  return sendParts(kind, payload.view.size(), {&payload, 1});
}

bool Channel::send(Kind kind, const ScatteredBytes &payload) const {
  return sendParts(kind, payload.size(), payload.parts());
}

bool Channel::sendParts(Kind kind, size_t size, std::span<const Bytes> parts) const {
  MessageHeader header{kMarker, static_cast<uint32_t>(kind), size};
  std::string_view unsent(reinterpret_cast<const char *>(&header), sizeof header);
  auto sendPiece = [&](std::string_view piece) {
    return sendBytes(std::exchange(unsent, {}), piece);
  };
  return std::ranges::all_of(parts, [&](Bytes part) { return part.forEachPiece(sendPiece); }) &&
         sendBytes(unsent, {});
}

std::optional<MessageStart> Channel::receiveStart() const {
  MessageHeader header{};
  if (!receiveBytes(reinterpret_cast<char *>(&header), sizeof header))
    return std::nullopt;
  if (header.marker != kMarker)
    throw MalformedBytes("a message has a bad header");
  return MessageStart{static_cast<Kind>(header.kind), header.size};
}

bool Channel::receivePieces(size_t size, const std::function<void(std::string_view)> &take) const {
  std::string piece;
  for (; size != 0; size -= piece.size()) {
    piece.resize(std::min(size, kReceivedPieceBytes));
    if (!receiveBytes(piece.data(), piece.size()))
      return false;
    take(piece);
  }
  return true;
}

std::optional<Message> Channel::receive() const {
  std::optional<MessageStart> start = receiveStart();
  if (!start)
    return std::nullopt;
  Message message{start->kind, {}};
  reserveLarge(message.payload, start->size);
  if (!receivePieces(start->size, [&](std::string_view piece) { message.payload += piece; }))
    return std::nullopt;
  return message;
}

bool Channel::sendBytes(std::string_view first, std::string_view second) const {
  while (!first.empty() || !second.empty()) {
    std::array<iovec, 2> parts{{{const_cast<char *>(first.data()), first.size()},
                                {const_cast<char *>(second.data()), second.size()}}};
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    ssize_t count = sendmsg(socket_, &message, MSG_NOSIGNAL | (wait_ ? MSG_DONTWAIT : 0));
    if (count >= 0) {
      size_t ofFirst = std::min<size_t>(count, first.size());
      first.remove_prefix(ofFirst);
      second.remove_prefix(count - ofFirst);
    } else if (!mayRetry(POLLOUT)) {
      return false;
    }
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
