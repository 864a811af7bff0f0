// The `probe` option, "FUNCTION:FIRST:COUNT", makes a function also return its intermediate values.
//
// They are numbered from 0 in the order in which they are computed: the results of each op in the
// entry block, a copy of each buffer that such an op wrote, and likewise inside the functions that
// it calls, at the first call of each. Numbers FIRST to FIRST + COUNT - 1, as far as they exist,
// follow the function's own results, and a remark "probe N: ..." at the op describes each.
//
//   func @f(%a) -> tensor<4xf32> {          func @f(%a) -> (tensor<4xf32>, tensor<4xf32>) {
//     %0 = math.exp %a             f:0:1      %0 = math.exp %a
//     %1 = math.sqrt %0            ====>      %1 = math.sqrt %0
//     return %1                               return %1, %0
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace rt {

/// Does nothing if `probe` is empty.
mlir::LogicalResult applyProbe(mlir::ModuleOp module, llvm::StringRef probe);

} // namespace rt
