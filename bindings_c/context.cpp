#include "boundary.h"
#include "engine/loader/host_cpu.h"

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

const rt_device *rt_device_at(rt_context *context, size_t index) {
  return context && index == 0 ? &kCpuDevice : nullptr;
}

const char *rt_device_name(const rt_device *device) { return device ? device->name : ""; }

const char *rt_device_architecture(const rt_device *device) {
  return device ? hostCpuName().c_str() : "";
}
