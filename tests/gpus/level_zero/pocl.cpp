#include "pocl.h"

#include "../old_pocl/with_spirv.h"

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>

namespace rt::test_gpus::pocl {
namespace {

const cl_icd_dispatch *api;
cl_device_id device;
cl_context context;
cl_command_queue queue;

void check(cl_int status, const char *step) {
  if (status != CL_SUCCESS)
    throw std::runtime_error(std::string("PoCL cannot ") + step + ": status " +
                             std::to_string(status));
}

std::string buildLog(cl_program program) {
  size_t size = 0;
  api->clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
  std::vector<char> log(size + 1);
  api->clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
  return log.data();
}

} // namespace

void start() {
  if (queue)
    return;
  const char *path = std::getenv("RT_TEST_POCL_LIBRARY");
  if (!path)
    throw std::runtime_error("RT_TEST_POCL_LIBRARY is not set: use tests/with-test-gpus");
  // Without DEEPBIND, PoCL's LLVM binds to any other LLVM in the process, and crashes.
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  if (!library)
    throw std::runtime_error(dlerror());
  auto find =
      reinterpret_cast<void *(*)(const char *)>(dlsym(library, "clGetExtensionFunctionAddress"));
  if (!find)
    throw std::runtime_error(dlerror());
  cl_platform_id platform = nullptr;
  auto listPlatforms = reinterpret_cast<clIcdGetPlatformIDsKHR_fn>(find("clIcdGetPlatformIDsKHR"));
  check(listPlatforms(1, &platform, nullptr), "list its platforms");
  // Every object of an installable OpenCL driver starts with its table of functions.
  static const cl_icd_dispatch functions =
      withSpirv(**reinterpret_cast<const cl_icd_dispatch **>(platform));
  api = &functions;
  check(api->clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr), "find the CPU");
  cl_int status = CL_SUCCESS;
  context = api->clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
  check(status, "create a context");
  queue = api->clCreateCommandQueueWithProperties(context, device, nullptr, &status);
  check(status, "create a queue");
}

std::shared_ptr<uint8_t> allocate(size_t size) {
  void *memory = api->clSVMAlloc(context, CL_MEM_READ_WRITE, size, 0);
  if (!memory)
    return nullptr;
  return {static_cast<uint8_t *>(memory), [](uint8_t *bytes) { api->clSVMFree(context, bytes); }};
}

Program::Program(const uint8_t *bytes, size_t size) {
  cl_int status = CL_SUCCESS;
  cl_program program = api->clCreateProgramWithIL(context, bytes, size, &status);
  check(status, "read the SPIR-V");
  program_.reset(program, api->clReleaseProgram);
  if (api->clBuildProgram(program, 1, &device, "", nullptr, nullptr) != CL_SUCCESS)
    throw std::runtime_error("PoCL cannot build the SPIR-V: " + buildLog(program));
}

void Program::run(const std::string &name, const Launch &launch) const {
  cl_int status = CL_SUCCESS;
  cl_kernel kernel = api->clCreateKernel(program_.get(), name.c_str(), &status);
  check(status, "create a kernel");
  const std::shared_ptr<_cl_kernel> owner(kernel, api->clReleaseKernel);
  for (cl_uint i = 0; i < launch.parameters.size(); ++i) {
    const uint64_t &value = launch.arguments[i];
    check(launch.parameters[i].isPointer
              ? api->clSetKernelArgSVMPointer(kernel, i, reinterpret_cast<void *>(value))
              : api->clSetKernelArg(kernel, i, launch.parameters[i].size, &value),
          "set an argument");
  }
  size_t local[3], global[3];
  for (int i = 0; i < 3; ++i) {
    local[i] = launch.groupSize[i];
    global[i] = local[i] * launch.groupCount[i];
  }
  check(api->clEnqueueNDRangeKernel(queue, kernel, 3, nullptr, global, local, 0, nullptr, nullptr),
        "launch a kernel");
  check(api->clFinish(queue), "finish a kernel");
}

} // namespace rt::test_gpus::pocl
