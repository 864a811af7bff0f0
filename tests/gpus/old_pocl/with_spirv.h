// Debian 12's PoCL reads no SPIR-V. This adds it, by way of the program in
// RT_TEST_SPIRV_TRANSLATOR.
#pragma once

#include <CL/cl_icd.h>

namespace rt::test_gpus {

/// `functions` as they are, if that variable is not set. A library may call this once.
cl_icd_dispatch withSpirv(const cl_icd_dispatch &functions);

} // namespace rt::test_gpus
