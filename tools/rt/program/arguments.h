#pragma once

#include "invocation.h"
#include "runtime/runtime.h"
#include "values/array.h"

#include <optional>

namespace rt::cli {

/// The command's ARGs, typed by the function's signature. A generated array takes `dynamicSize`, if
/// there is one, for each size that the signature leaves open.
std::vector<Array> readArguments(const Invocation &invocation, const rt_function &function,
                                 std::optional<int64_t> dynamicSize = std::nullopt);

/// The same, but with no ARG every argument is random.
std::vector<Array> chooseInputs(Invocation invocation, const rt_function &function);

} // namespace rt::cli
