// The services of a device variant: the CPU's, with mirrors kept in step. None of these throws.
#include "engine/call/frame.h"
#include "engine/device/session.h"

namespace rt {
namespace {

template <typename Step>
abi::Status inSession(abi::Frame *abiFrame, const char *where, Step step) {
  auto &frame = *static_cast<Frame *>(abiFrame);
  DeviceSession &session = *frame.call.device;
  try {
    std::scoped_lock lock(session.mutex);
    step(session);
    if (std::optional<std::string> fault = session.fault())
      return frame.fail(RT_ERROR_CHECK, std::move(*fault));
    return RT_OK;
  } catch (const std::exception &) {
    return frame.failWithCurrentException(where);
  }
}

/// A buffer that the caller offered for a result has its mirror already.
void *mirrorBlock(abi::Frame *frame, void *block, int64_t bytes, const char *where) {
  if (!block || bytes == 0)
    return block;
  abi::Status status = inSession(frame, where, [&](DeviceSession &session) {
    if (Span span = Span::of(block, bytes); !session.mirrors.containing(span))
      session.mirrors.addBlock(span);
  });
  return status == RT_OK ? block : nullptr;
}

void *allocate(abi::Frame *frame, int64_t bytes, int64_t alignment, const char *where) {
  return mirrorBlock(frame, kServices.allocate(frame, bytes, alignment, where), bytes, where);
}

void *allocateResult(abi::Frame *frame, int64_t bytes, int64_t index, const char *where) {
  return mirrorBlock(frame, kServices.allocateResult(frame, bytes, index, where), bytes, where);
}

abi::Status release(abi::Frame *frame, void *block, const char *where) {
  // First, since another task may get the address as soon as it is free.
  abi::Status status =
      inSession(frame, where, [&](DeviceSession &session) { session.mirrors.remove(block); });
  return status != RT_OK ? status : kServices.release(frame, block, where);
}

abi::Status launch(abi::Frame *frame, int64_t kernel, const int64_t *shape, void *const *args,
                   const char *where) {
  return inSession(frame, where,
                   [&](DeviceSession &session) { session.launch(kernel, shape, args); });
}

abi::Status useOnHost(abi::Frame *frame, void *begin, void *end, abi::HostUse use) {
  return inSession(frame, nullptr, [&](DeviceSession &session) {
    session.mirrors.useOnHost({addressOf(begin), addressOf(end)}, use);
  });
}

int64_t startDeviceTimer(abi::Frame *frame) {
  int64_t token = 0;
  inSession(frame, nullptr, [&](DeviceSession &session) { token = session.startTimer(); });
  return token;
}

abi::Status stopDeviceTimer(abi::Frame *frame, int64_t token, int64_t number, const char *name,
                            const char *location, int64_t flops, int64_t bytes) {
  return inSession(frame, nullptr, [&](DeviceSession &session) {
    session.stopTimer(
        token, number,
        {name, location, 1, 0, static_cast<double>(flops), static_cast<double>(bytes)});
  });
}

} // namespace

abi::Services deviceServices() {
  abi::Services services = kServices;
  services.allocate = allocate;
  services.allocateResult = allocateResult;
  services.release = release;
  services.launch = launch;
  services.useOnHost = useOnHost;
  services.startTimer = startDeviceTimer;
  services.stopTimer = stopDeviceTimer;
  return services;
}

} // namespace rt
