// In memref code, what an op computes is what it leaves in the buffers that it writes.
#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace rt {

/// The ranked buffers that `op`, or an op in it, may write, and that can still be read after it.
llvm::SmallVector<mlir::TypedValue<mlir::MemRefType>> buffersWrittenBy(mlir::Operation *op);

/// A new row-major buffer with the contents that `buffer` has now.
mlir::Value createSnapshot(mlir::OpBuilder &builder, mlir::Location location,
                           mlir::TypedValue<mlir::MemRefType> buffer);

} // namespace rt
