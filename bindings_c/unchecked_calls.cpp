#include "boundary.h"
#include "engine/call/call.h"

using namespace rt;

rt_unchecked_entry rt_function_unchecked_entry(const rt_function *function) {
  // An rt_frame is an abi::Frame.
  return function ? reinterpret_cast<rt_unchecked_entry>(unwrap(function)->entry) : nullptr;
}

rt_error *rt_frame_begin(const rt_function *function, const rt_options *options, rt_frame **out) {
  return guarded([&] {
    clearOutput(out);
    require(function, "function must not be null");
    abi::Frame *frame = &beginUncheckedCall(*unwrap(function), unwrap(options)).release()->frame;
    *out = reinterpret_cast<rt_frame *>(frame);
  });
}

rt_error *rt_frame_end(rt_frame *frame) {
  return guarded([&] {
    if (!frame)
      return;
    auto *ending = reinterpret_cast<abi::Frame *>(frame);
    require(ending == currentAbiFrame(), "a frame must end on its own thread, the latest first");
    std::unique_ptr<Call> call(&static_cast<Frame *>(ending)->call);
    if (call->hasFailed())
      call->throwFailure();
  });
}
