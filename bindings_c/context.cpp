#include "boundary.h"

using namespace rt;

const char *rt_version() { return RT_VERSION; }

const char *rt_mlir_version() { return RT_MLIR_VERSION; }

rt_error *rt_context_create(const rt_options *options, rt_context **out) {
  return guarded([&] {
    clearOutput(out);
    *out = wrap(new Context(unwrap(options)));
  });
}

void rt_context_destroy(rt_context *context) { delete unwrap(context); }
