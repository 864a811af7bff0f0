// Where a buffer lies.
#pragma once

#include "compiler/lower/emitter.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace rt::device {

/// By the gpu dialect's name for the memory space, or by LLVM's number.
bool isInWorkgroupMemory(mlir::Type type);
bool isInPrivateMemory(mlir::Type type);
/// Whether a memref op makes `value`, in workgroup memory. Even if that op stands before a launch,
/// the memory is each workgroup's own.
bool namesWorkgroupMemory(mlir::Value value);

/// Has the launch make for itself those values from before it that `belongsInside` picks.
void sinkInto(mlir::gpu::LaunchOp launch, llvm::function_ref<bool(mlir::Value)> belongsInside);

/// Host addresses, as `!llvm.ptr`.
struct ByteRange {
  mlir::Value aligned;
  mlir::Value begin;
  mlir::Value end;
};

/// Covers all elements of a strided or unranked buffer, and is empty if it has none.
ByteRange byteRangeOf(lower::Emitter &emit, mlir::Value buffer);

} // namespace rt::device
