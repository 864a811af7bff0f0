#pragma once

#include "invocation.h"
#include "runtime/runtime.h"
#include "values/array.h"

#include <functional>
#include <optional>

namespace rt::cli {

/// The command's ARGs, typed by the function's signature. A generated array takes `dynamicSize`, if
/// there is one, for each size that the signature leaves open.
std::vector<Array> readArguments(const Invocation &invocation, const rt_function &function,
                                 std::optional<int64_t> dynamicSize = std::nullopt);

/// The same, but with no ARG every argument is random.
std::vector<Array> chooseInputs(Invocation invocation, const rt_function &function);
/// Runs a call of those inputs. If it fails on ones that the user never chose, it says so.
void explainingRandomInputs(const Invocation &invocation, const std::function<void()> &call);

} // namespace rt::cli
