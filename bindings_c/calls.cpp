#include "boundary.h"
#include "engine/call/call.h"
#include "engine/device/pending.h"

using namespace rt;

static inline void requireOperands(const rt_function *function, const rt_value *args,
                                   size_t argCount, const rt_value *results, size_t resultCount,
                                   const rt_options *options) {
  require(function, "function must not be null");
  unwrap(function)->module->checkCallOptions(unwrap(options));
  require(args || argCount == 0, "args must not be null");
  require(results || resultCount == 0, "results must not be null");
}

rt_error *rt_call(const rt_function *function, rt_value *args, size_t arg_count, rt_value *results,
                  size_t result_count, const rt_options *options) {
  return guarded([&] {
    requireOperands(function, args, arg_count, results, result_count, options);
    callChecked(*unwrap(function), {args, arg_count}, {results, result_count}, unwrap(options));
  });
}

rt_error *rt_enqueue(const rt_function *function, rt_value *args, size_t arg_count,
                     rt_value *results, size_t result_count, const rt_options *options,
                     rt_pending **out) {
  return guarded([&] {
    clearOutput(out);
    requireOperands(function, args, arg_count, results, result_count, options);
    std::unique_ptr<Pending> pending = Pending::enqueue(*unwrap(function), {args, arg_count},
                                                        {results, result_count}, unwrap(options));
    *out = wrap(pending.release());
  });
}

rt_error *rt_pending_wait(const rt_pending *pending, const rt_options *options) {
  return guarded([&] {
    require(pending, "pending must not be null");
    unwrap(pending)->wait(unwrap(options));
  });
}

rt_error *rt_pending_poll(const rt_pending *pending, int *done) {
  return guarded([&] {
    require(pending && done, "pending and done must not be null");
    *done = 1; // if it throws, too
    *done = unwrap(pending)->poll();
  });
}

void rt_pending_destroy(rt_pending *pending) { delete unwrap(pending); }
