// A SPIR-V module built for one device, and its kernels.
#pragma once

#include "device.h"

#include <map>
#include <mutex>
#include <string>

namespace rt::backends::level_zero {

class Kernel {
public:
  Kernel(ze_module_handle_t module, const char *name);
  void destroy() { handle_.destroy(); }

  void appendLaunch(ze_command_list_handle_t list, const rt_launch &launch);

private:
  /// The handle holds the arguments and the group size until a list has copied them.
  std::mutex mutex_;
  Owned<ze_kernel_handle_t, &Loader::zeKernelDestroy> handle_;
};

class Image {
public:
  Image(const Device &device, const void *bytes, size_t size, const char *buildFlags);
  void destroy();

  Kernel &kernel(const char *name);

private:
  Owned<ze_module_handle_t, &Loader::zeModuleDestroy> module_;
  std::mutex mutex_;
  std::map<std::string, Kernel> kernels_;
};

} // namespace rt::backends::level_zero
