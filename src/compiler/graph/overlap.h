// A kernel reorders its loads and stores, so what it writes must not overlap its other buffers.
#pragma once

#include "compiler/graph/kernels.h"

namespace rt::graph {

/// Marks an op whose operands are known to be apart, as bufferization keeps those of a tensor op.
inline constexpr const char *kApartAttr = "rt.apart";

/// Whether a written buffer and another are views of the same memory.
bool hasEvidentOverlap(const Kernel &kernel);

/// The pairs of buffers that only a test at run time can tell apart.
llvm::SmallVector<std::pair<mlir::Value, mlir::Value>> possibleOverlaps(const Kernel &kernel);

/// Emits an i1 that is true only if the two buffers share no element.
mlir::Value emitDisjoint(mlir::ImplicitLocOpBuilder &builder, mlir::Value a, mlir::Value b);

} // namespace rt::graph
