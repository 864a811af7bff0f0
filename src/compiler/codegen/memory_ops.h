// Loads, stores and shuffles of any element type, stride and number of lanes. None touches memory
// outside its lanes. Vectors need raw pointers.
#pragma once

#include "compiler/codegen/emitter.h"

namespace rt::codegen {

/// The lanes past `lanes.count` hold zeros or copies of other lanes.
mlir::Value load(Emitter &emit, const Pointer &from, const Lanes &lanes = {},
                 const Index &stride = 1);
void store(Emitter &emit, mlir::Value value, const Pointer &to, const Lanes &lanes = {},
           const Index &stride = 1);

enum class Cache : uint8_t { First, Second };
/// Asks for the line at an address, which need not be valid.
void prefetch(Emitter &emit, const Pointer &address, Cache cache);

/// The same address with its offset added in, so that a loop can keep it in one register.
Pointer resolved(Emitter &emit, const Pointer &pointer);

/// True in the first `lanes.count` lanes.
mlir::Value maskOf(Emitter &emit, const Lanes &lanes);
/// `count` lanes from `first` on; a scalar if that is one lane.
mlir::Value extractLanes(Emitter &emit, mlir::Value vector, int64_t first, int64_t count);

/// to[column * toStride + row * group + i] = from[row * fromStride + column * group + i], for each
/// i below `group`.
void copyTransposed(Emitter &emit, const Pointer &from, const Index &fromStride, const Pointer &to,
                    const Index &toStride, const Index &rows, const Index &columns,
                    int64_t group = 1);

} // namespace rt::codegen
