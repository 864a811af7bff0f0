// Finds the first intermediate value that differs from the reference's, through the `probe` option.
#pragma once

#include "program/program.h"

namespace rt::cli {

/// Overrides that turn any of the user's options into the reference's.
OptionValues referenceOptions();

/// The report to print. The function is known to give a mismatch on these inputs.
std::string locateMismatch(const Program &program, const rt_function &function,
                           const std::vector<Array> &inputs, const ToleranceFlags &tolerance);

} // namespace rt::cli
