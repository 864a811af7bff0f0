// Cuts loops into boxes of iterations that threads take one at a time.
#pragma once

#include "compiler/codegen/loop_nest.h"

namespace rt::codegen::cpu {

enum class Threading : uint8_t { Serial, Parallel };

/// About how many cycles a task should last: long enough to pay for waking a thread.
inline constexpr double kTaskCycles = 24000;
/// With this many tasks a thread, an uneven split costs little.
inline constexpr int64_t kTasksPerThread = 8;

/// How many points that cost `cycles` each make a task. At least 1.
Index pointsPerTask(const Index &repeats, double cycles);

struct Box {
  llvm::SmallVector<Index> begins;
  llvm::SmallVector<Index> counts;

  LoopNest cut(LoopNest nest, llvm::ArrayRef<unsigned> loops) const;
};

/// The sides of a box of about `points` that is contiguous in row-major order. The innermost side
/// is a multiple of `granule`, or whole. No extent may be zero.
llvm::SmallVector<Index> boxSides(llvm::ArrayRef<Index> extents, Index points, int64_t granule);

/// Emits a parallel loop over the boxes.
void forEachBox(Emitter &emit, llvm::ArrayRef<Index> extents, llvm::ArrayRef<Index> sides,
                llvm::function_ref<void(const Box &)> body);

llvm::SmallVector<Index> extentsOf(const LoopNest &nest, llvm::ArrayRef<unsigned> loops);

/// Emits a parallel loop over parts of `nest` of about `points` iterations of `loops` each.
void forEachTask(Emitter &emit, const LoopNest &nest, llvm::ArrayRef<unsigned> loops,
                 const Index &points, int64_t granule,
                 llvm::function_ref<void(const LoopNest &)> body);

} // namespace rt::codegen::cpu
