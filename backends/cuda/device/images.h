// The table's entries for images, which are the driver's modules.
#pragma once

#include "runtime/backend.h"

namespace rt::backends::cuda {

struct Kernel {
  void *function = nullptr;
  /// The workgroup memory that each launch must give it.
  unsigned launchBytes = 0;
};

rt_code loadImage(rt_backend_device *device, const void *bytes, size_t size, const char *buildFlags,
                  rt_backend_image **out, rt_backend_message *why);
rt_code unloadImage(rt_backend_image *handle, rt_backend_message *why);
rt_code findKernel(rt_backend_image *handle, const char *name, rt_backend_kernel **out,
                   rt_backend_message *why);

} // namespace rt::backends::cuda
