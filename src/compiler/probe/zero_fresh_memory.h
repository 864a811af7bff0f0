// A buffer or tensor that is filled piece by piece holds garbage in between, which would look like
// a difference. Zeros take its place.
//
//   %e = tensor.empty() : tensor<8xf32>          %z = tensor.splat %zero : tensor<8xf32>
//   %0 = tensor.insert_slice %a into %e    ==>   %0 = tensor.insert_slice %a into %z
//
// The destination of a linalg op is left alone: either the op overwrites all of it, or its reading
// of the garbage is the very fault that is looked for.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace rt {

/// True for a tensor or buffer that has just been made, and has no contents.
bool isFreshMemory(mlir::Value value);

void zeroFreshMemory(mlir::ModuleOp module);

} // namespace rt
