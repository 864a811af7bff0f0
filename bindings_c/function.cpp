#include "boundary.h"
#include "engine/call/call.h"
#include "engine/device/pending.h"

using namespace rt;

const char *rt_function_name(const rt_function *function) {
  return function ? unwrap(function)->info->signature.name.c_str() : "";
}

size_t rt_function_argument_count(const rt_function *function) {
  return function ? unwrap(function)->arguments.size() : 0;
}

size_t rt_function_result_count(const rt_function *function) {
  return function ? unwrap(function)->results.size() : 0;
}

const rt_parameter *rt_function_argument(const rt_function *function, size_t index) {
  return index < rt_function_argument_count(function) ? &unwrap(function)->arguments[index]
                                                      : nullptr;
}

const rt_parameter *rt_function_result(const rt_function *function, size_t index) {
  return index < rt_function_result_count(function) ? &unwrap(function)->results[index] : nullptr;
}

static inline void requireOperands(const rt_function *function, const rt_value *args,
                                   size_t argCount, const rt_value *results, size_t resultCount) {
  require(function, "function must not be null");
  require(args || argCount == 0, "args must not be null");
  require(results || resultCount == 0, "results must not be null");
}

rt_error *rt_call(const rt_function *function, rt_value *args, size_t arg_count, rt_value *results,
                  size_t result_count, const rt_options *options) {
  return guarded([&] {
    requireOperands(function, args, arg_count, results, result_count);
    callChecked(*unwrap(function), {args, arg_count}, {results, result_count}, unwrap(options));
  });
}

rt_error *rt_enqueue(const rt_function *function, rt_value *args, size_t arg_count,
                     rt_value *results, size_t result_count, const rt_options *options,
                     rt_pending **out) {
  return guarded([&] {
    clearOutput(out);
    requireOperands(function, args, arg_count, results, result_count);
    *out = reinterpret_cast<rt_pending *>(Pending::enqueue(*unwrap(function), {args, arg_count},
                                                           {results, result_count}, unwrap(options))
                                              .release());
  });
}

rt_error *rt_pending_wait(const rt_pending *pending, const rt_options *options) {
  return guarded([&] {
    require(pending, "pending must not be null");
    reinterpret_cast<const Pending *>(pending)->wait(unwrap(options));
  });
}

rt_error *rt_pending_poll(const rt_pending *pending, int *done) {
  return guarded([&] {
    require(pending && done, "pending and done must not be null");
    *done = 1; // if it throws, too
    *done = reinterpret_cast<const Pending *>(pending)->poll();
  });
}

void rt_pending_destroy(rt_pending *pending) { delete reinterpret_cast<Pending *>(pending); }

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
