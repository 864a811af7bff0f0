#include "image.h"

#include "support/text.h"

namespace rt::backends::level_zero {
namespace {

/// The build's own failure matters more than one in reading its log, so this does not throw.
std::string textOf(ze_module_build_log_handle_t log) {
  auto read = loader().zeModuleBuildLogGetString.unchecked;
  size_t size = 0;
  if (log && read(log, &size, nullptr) == ZE_RESULT_SUCCESS) {
    std::vector<char> text(size + 1);
    if (read(log, &size, text.data()) == ZE_RESULT_SUCCESS)
      return std::string(trim(text.data()));
  }
  return "zeModuleBuildLogGetString gives no log";
}

} // namespace

Kernel::Kernel(ze_module_handle_t module, const char *name) {
  auto description = tagged<ze_kernel_desc_t>(ZE_STRUCTURE_TYPE_KERNEL_DESC);
  description.pKernelName = name;
  const auto &create = loader().zeKernelCreate;
  if (ze_result_t status = create.unchecked(module, &description, handle_.out());
      status != ZE_RESULT_SUCCESS)
    throw failure(create.name, status, "kernel " + quote(name));
}

void Kernel::appendLaunch(ze_command_list_handle_t list, const rt_launch &launch) {
  const uint32_t *size = launch.workgroup_size, *count = launch.workgroup_count;
  const ze_group_count_t groups{count[0], count[1], count[2]};
  std::lock_guard lock(mutex_);
  loader().zeKernelSetGroupSize(handle_.get(), size[0], size[1], size[2]);
  for (uint32_t i = 0; i < launch.argument_count; ++i)
    loader().zeKernelSetArgumentValue(handle_.get(), i, launch.arguments[i].size,
                                      launch.arguments[i].value);
  loader().zeCommandListAppendLaunchKernel(list, handle_.get(), &groups, nullptr, 0, nullptr);
}

Image::Image(const Device &device, const void *bytes, size_t size, const char *buildFlags) {
  auto description = tagged<ze_module_desc_t>(ZE_STRUCTURE_TYPE_MODULE_DESC);
  description.format = ZE_MODULE_FORMAT_IL_SPIRV;
  description.inputSize = size;
  description.pInputModule = static_cast<const uint8_t *>(bytes);
  description.pBuildFlags = buildFlags;
  Owned<ze_module_build_log_handle_t, &Loader::zeModuleBuildLogDestroy> log;
  const auto &create = loader().zeModuleCreate;
  if (ze_result_t status = create.unchecked(device.context(), device.handle(), &description,
                                            module_.out(), log.out());
      status != ZE_RESULT_SUCCESS)
    throw failure(create.name, status, textOf(log.get()));
  log.destroy();
}

void Image::destroy() {
  for (auto &[name, kernel] : kernels_)
    kernel.destroy();
  module_.destroy();
}

Kernel &Image::kernel(const char *name) {
  std::lock_guard lock(mutex_);
  return kernels_.try_emplace(name, module_.get(), name).first->second;
}

} // namespace rt::backends::level_zero
