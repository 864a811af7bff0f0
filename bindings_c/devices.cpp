#include "boundary.h"
#include "engine/device/device_values.h"
#include "engine/device/open_device.h"
#include "engine/loader/host_cpu.h"

#include <unistd.h>

using namespace rt;

static bool isCpu(const rt_device *device) { return !device || device == &kCpuDevice; }

/// Only of a device that is not the CPU.
static const rt_backend_device_info &infoOf(const rt_device *device) {
  return static_cast<const Device *>(device)->info();
}

/// For a listing, which has no way to report a lack of memory but to end.
template <typename Lookup>
static auto nullOnFailure(rt_context *context, Lookup lookup) {
  decltype(lookup(unwrap(context)->devices())) found = nullptr;
  if (context)
    rt_error_destroy(guarded([&] { found = lookup(unwrap(context)->devices()); }));
  return found;
}

const rt_device *rt_device_at(rt_context *context, size_t index) {
  return nullOnFailure(context, [&](DeviceRegistry &devices) { return devices.deviceAt(index); });
}

const char *rt_backend_problem_at(rt_context *context, size_t index) {
  return nullOnFailure(context, [&](DeviceRegistry &devices) { return devices.problemAt(index); });
}

rt_error *rt_device_find(rt_context *context, const char *name, const rt_device **out) {
  return guarded([&] {
    clearOutput(out);
    require(context && name, "context and name must not be null");
    std::shared_ptr<Device> device = unwrap(context)->devices().find(name);
    *out = device ? device.get() : &kCpuDevice;
  });
}

const char *rt_device_name(const rt_device *device) {
  return (device ? device : &kCpuDevice)->name;
}

const char *rt_device_description(const rt_device *device) {
  return isCpu(device) ? "the host's processor" : infoOf(device).description;
}

const char *rt_device_architecture(const rt_device *device) {
  if (isCpu(device))
    return hostCpuName().c_str();
  return infoOf(device).architecture[0] ? infoOf(device).architecture : "generic";
}

rt_error *rt_device_native_context(const rt_device *device, void **out) {
  return guarded([&] {
    clearOutput(out);
    if (std::shared_ptr<Device> known = deviceBehind(device);
        known && known->backend().native_context)
      *out = known->backend().native_context(known->open().driver().handle);
  });
}

uint64_t rt_device_memory(const rt_device *device) {
  if (!isCpu(device))
    return infoOf(device).memory_bytes;
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}
