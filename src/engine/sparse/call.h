// Compiled code takes a sparse tensor as its dynamic sizes and its arrays. So a sparse call is a
// dense one, between taking the arguments apart and putting the results together.
#pragma once

#include "engine/module.h"

#include <span>

namespace rt {

struct SparseFunction {
  /// With the signature that the code has.
  FunctionInfo flatInfo;
  Function flat;
  /// One for each argument and then each result; it means nothing unless that is sparse.
  std::vector<rt_sparse> encodings;
};

/// If the signature has a sparse tensor, moves the entry of `function` to its `sparse`.
void prepareSparseCalls(Function &function);

/// What `rt_call` does, once the values have been counted.
void callSparse(const Function &function, std::span<rt_value> args, std::span<rt_value> results,
                const Configuration *options);

} // namespace rt
