#include "with_spirv.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <vector>

namespace rt::test_gpus {
namespace {

cl_icd_dispatch original;
const char *translator;

/// Empty if that fails; the translator has then said why.
std::vector<uint8_t> translate(const void *spirv, size_t size) {
  std::string folder = std::filesystem::temp_directory_path() / "rt-spirv-XXXXXX";
  if (!mkdtemp(folder.data()))
    return {};
  const std::string input = folder + "/module.spv", output = folder + "/module.bc";
  std::ofstream(input, std::ios::binary).write(static_cast<const char *>(spirv), size);
  const char *command[] = {translator, input.c_str(), output.c_str(), nullptr};
  pid_t child = 0;
  if (posix_spawn(&child, translator, nullptr, nullptr, const_cast<char **>(command), environ) == 0)
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
    }
  std::ifstream file(output, std::ios::binary);
  std::vector<uint8_t> bitcode(std::istreambuf_iterator<char>(file), {});
  std::filesystem::remove_all(folder);
  return bitcode;
}

cl_program createProgram(cl_context context, const void *spirv, size_t size, cl_int *status) {
  cl_device_id device = nullptr;
  original.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof(void *), &device, nullptr);
  const std::vector<uint8_t> bitcode = translate(spirv, size);
  const uint8_t *data = bitcode.data();
  const size_t length = bitcode.size();
  return original.clCreateProgramWithBinary(context, 1, &device, &length, &data, nullptr, status);
}

cl_int buildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *,
                    void (*notify)(cl_program, void *), void *data) {
  return original.clBuildProgram(program, count, devices, "-x spir -spir-std=1.2", notify, data);
}

cl_int getDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void *value,
                     size_t *sizeOut) {
  if (what != CL_DEVICE_IL_VERSION)
    return original.clGetDeviceInfo(device, what, size, value, sizeOut);
  const size_t length = std::snprintf(static_cast<char *>(value), value ? size : 0, "SPIR-V_1.4");
  if (sizeOut)
    *sizeOut = length + 1;
  return CL_SUCCESS;
}

} // namespace

cl_icd_dispatch withSpirv(const cl_icd_dispatch &functions) {
  cl_icd_dispatch extended = original = functions;
  translator = std::getenv("RT_TEST_SPIRV_TRANSLATOR");
  if (translator) {
    extended.clCreateProgramWithIL = createProgram;
    extended.clBuildProgram = buildProgram;
    extended.clGetDeviceInfo = getDeviceInfo;
  }
  return extended;
}

} // namespace rt::test_gpus
