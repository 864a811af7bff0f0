// Where a buffer lies.
#pragma once

#include "compiler/lower/emitter.h"

namespace rt::device {

/// By the gpu dialect's name for the memory space, or by LLVM's number.
bool isInWorkgroupMemory(mlir::MemRefType type);
bool isInPrivateMemory(mlir::MemRefType type);

/// Host addresses, as `!llvm.ptr`.
struct ByteRange {
  mlir::Value aligned;
  mlir::Value begin;
  mlir::Value end;
};

/// Covers all elements of a strided or unranked buffer, and is empty if it has none.
ByteRange byteRangeOf(lower::Emitter &emit, mlir::Value buffer);

} // namespace rt::device
