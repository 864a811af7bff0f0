// Modules, their build logs and their kernels.
#include "driver.h"

#include <cstdio>
#include <cstring>

struct _ze_module_build_log_handle_t : rt::test_gpus::Object {
  std::string text;
};

namespace rt::test_gpus {
namespace {

void createModule(ze_context_handle_t context, ze_device_handle_t,
                  const ze_module_desc_t *description, ze_module_handle_t *out,
                  ze_module_build_log_handle_t *log) {
  requireTag(*description, ZE_STRUCTURE_TYPE_MODULE_DESC);
  require(description->format == ZE_MODULE_FORMAT_IL_SPIRV, "only SPIR-V is supported");
  if (log)
    *log = new _ze_module_build_log_handle_t();
  auto module = std::make_unique<_ze_module_handle_t>(context);
  try {
    module->signatures = readSignatures(description->pInputModule, description->inputSize);
    module->program =
        std::make_shared<pocl::Program>(description->pInputModule, description->inputSize);
  } catch (const std::exception &error) {
    if (log)
      (*log)->text = error.what();
    throw Refusal(ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
  }
  *out = module.release();
}

void readLog(ze_module_build_log_handle_t log, size_t *size, char *text) {
  if (text)
    std::snprintf(text, *size, "%s", log->text.c_str());
  *size = log->text.size() + 1;
}

void createKernel(ze_module_handle_t module, const ze_kernel_desc_t *description,
                  ze_kernel_handle_t *out) {
  requireTag(*description, ZE_STRUCTURE_TYPE_KERNEL_DESC);
  auto found = module->signatures.find(description->pKernelName);
  if (found == module->signatures.end())
    throw Refusal(ZE_RESULT_ERROR_INVALID_KERNEL_NAME);
  *out = new _ze_kernel_handle_t(module);
  (*out)->name = found->first;
  (*out)->signature = found->second;
  (*out)->program = module->program;
}

void setGroupSize(ze_kernel_handle_t kernel, uint32_t x, uint32_t y, uint32_t z) {
  const std::array size{x, y, z};
  const double threads = static_cast<double>(x) * y * z;
  require(threads >= 1 && threads <= kMaxGroupSize, "the group size is outside the device's limits",
          ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);
  require(kernel->signature.requiredGroupSize.value_or(size) == size,
          "the kernel was compiled for another group size",
          ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);
  kernel->groupSize = size;
}

void setArgument(ze_kernel_handle_t kernel, uint32_t index, size_t size, const void *value) {
  const std::vector<Parameter> &parameters = kernel->signature.parameters;
  require(index < parameters.size(), "the kernel has fewer parameters",
          ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX);
  require(size == parameters[index].size, "the parameter has another size",
          ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE);
  uint64_t bits = 0;
  if (value)
    std::memcpy(&bits, value, size);
  kernel->arguments[index] = bits;
}

} // namespace
} // namespace rt::test_gpus

using namespace rt::test_gpus;

RT_TABLE(Module, module) {
  table->pfnCreate = RT_ENTRY(zeModuleCreate, Before, createModule);
  table->pfnDestroy = RT_ENTRY(zeModuleDestroy, After, destroy);
  return ZE_RESULT_SUCCESS;
}

RT_TABLE(ModuleBuildLog, module_build_log) {
  table->pfnGetString = RT_ENTRY(zeModuleBuildLogGetString, Before, readLog);
  table->pfnDestroy = RT_ENTRY(zeModuleBuildLogDestroy, After, destroy);
  return ZE_RESULT_SUCCESS;
}

RT_TABLE(Kernel, kernel) {
  table->pfnCreate = RT_ENTRY(zeKernelCreate, Before, createKernel);
  table->pfnDestroy = RT_ENTRY(zeKernelDestroy, After, destroy);
  table->pfnSetGroupSize = RT_ENTRY(zeKernelSetGroupSize, Before, setGroupSize);
  table->pfnSetArgumentValue = RT_ENTRY(zeKernelSetArgumentValue, Before, setArgument);
  return ZE_RESULT_SUCCESS;
}
