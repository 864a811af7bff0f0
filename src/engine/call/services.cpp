// What generated code may ask of the engine. None of these throws.
#include "engine/call/frame.h"
#include "engine/call/parallel_loop.h"
#include "engine/host/callback.h"

#include <algorithm>
#include <bit>

namespace rt {
namespace {

Frame &ours(abi::Frame *frame) { return *static_cast<Frame *>(frame); }

void *allocate(abi::Frame *frame, int64_t bytes, int64_t alignment, const char *where) {
  try {
    if (bytes < 0)
      throw Error(RT_ERROR_CHECK, "the size of an allocation is negative or too large");
    auto powerOfTwo = std::bit_ceil(static_cast<uint64_t>(std::max(alignment, abi::kAlignment)));
    return ours(frame).ledger.allocate(bytes, powerOfTwo);
  } catch (const std::exception &) {
    ours(frame).failWithCurrentException(where);
    return nullptr;
  }
}

/// The caller's buffers are lent to the call's own frame alone, so that no lock is needed.
std::span<OfferedBuffer> buffersOfferedTo(Frame &frame) {
  return &frame == &frame.call.frame ? frame.call.offeredBuffers : std::span<OfferedBuffer>();
}

void *allocateResult(abi::Frame *frame, int64_t bytes, int64_t index, const char *where) {
  std::span<OfferedBuffer> offers = buffersOfferedTo(ours(frame));
  if (static_cast<size_t>(index) < offers.size()) {
    OfferedBuffer &offer = offers[index];
    if (offer.data && !offer.taken && offer.bytes == static_cast<uint64_t>(bytes)) {
      offer.taken = true;
      return offer.data;
    }
  }
  return allocate(frame, bytes, abi::kAlignment, where);
}

abi::Status release(abi::Frame *frame, void *block, const char *where) {
  if (!block || ours(frame).ledger.release(block))
    return RT_OK;
  for (OfferedBuffer &offer : buffersOfferedTo(ours(frame)))
    if (offer.data == block && std::exchange(offer.taken, false))
      return RT_OK;
  try {
    throw Error(RT_ERROR_CHECK,
                "cannot free a buffer that this call did not allocate, or has already freed");
  } catch (const std::exception &) {
    return ours(frame).failWithCurrentException(where);
  }
}

abi::Status fail(abi::Frame *frame, abi::Status code, const char *format, const int64_t *values) {
  try {
    return ours(frame).fail(code, formatFailure(format, values));
  } catch (const std::bad_alloc &) {
    return ours(frame).failWithCurrentException();
  }
}

abi::Status callImport(abi::Frame *frame, int64_t index, void *const *args, void *const *results) {
  try {
    runCallback(*ours(frame).call.function.module, index, ours(frame).ledger, args, results);
    return ours(frame).poll(); // generated code cannot know how long that took
  } catch (...) {
    return ours(frame).failWithCurrentException();
  }
}

abi::Status launch(abi::Frame *frame, int64_t, const int64_t *, void *const *, const char *) {
  return fail(frame, RT_ERROR_ARTIFACT, "the module is damaged: its CPU code launches a kernel",
              nullptr);
}

abi::Status useOnHost(abi::Frame *, void *, void *, abi::HostUse) { return RT_OK; }

} // namespace

std::string formatFailure(const char *format, const int64_t *values, size_t count) {
  std::string message;
  for (const char *next = format; *next; ++next) {
    if (next[0] == '%' && next[1] == 'd' && count != 0) {
      message += std::to_string(*values++);
      ++next;
      --count;
      continue;
    }
    message += *next;
    if (next[0] == '%' && next[1] == '%')
      ++next;
  }
  return message;
}

const abi::Services kServices{allocate,   allocateResult, release,   fail,       runParallelLoop,
                              callImport, launch,         useOnHost, startTimer, stopTimer};

} // namespace rt
