#pragma once

#include "compiler/codegen/emitter.h"

namespace rt::codegen {

/// How a nest's loops walk through one buffer. With no `start.base` it walks through integers, and
/// stands for a `linalg.index`.
struct Access {
  Pointer start;
  llvm::SmallVector<Index> strides; // for each loop, in elements
  bool written = false;
  /// Each step only asks the cache for these elements, for the sake of a later loop.
  bool prefetched = false;

  /// Whether it reads contiguously along `across`, and far apart along `along`.
  bool isTransposed(unsigned along, unsigned across) const {
    return start.base && !written && !prefetched && strides[across].is(1) &&
           strides[along].estimate() > 2;
  }
};

using Loops = llvm::SmallVector<unsigned>;

/// A box of iterations, and the linear accesses that they make. Matmuls, convolutions, pooling and
/// transposes differ only in these numbers.
struct LoopNest {
  llvm::SmallVector<Index> extents;
  llvm::SmallVector<bool> reduces;
  llvm::SmallVector<Access, 0> accesses;

  /// The iterations from `begin` to `begin + count` of one loop.
  LoopNest slice(unsigned loop, const Index &begin, const Index &count) const;
  LoopNest at(unsigned loop, const Index &position) const { return slice(loop, position, 1); }
  /// The iteration that has number `flat` in row-major order of `loops`.
  LoopNest at(llvm::ArrayRef<unsigned> loops, const Index &flat) const;

  /// The loops that have more than one iteration, in their original order.
  Loops parallelLoops() const { return loopsThat(false); }
  Loops reductionLoops() const { return loopsThat(true); }
  /// Sorts so that `access` takes its smallest steps innermost.
  Loops inMemoryOrder(Loops loops, unsigned access) const;
  /// Merges each loop into the next where all accesses run on without a gap, which keeps the order
  /// of the iterations. Returns the loops that are left.
  Loops merge(llvm::ArrayRef<unsigned> loops);

  /// The loop along which some input is contiguous, though it is not along the last.
  std::optional<unsigned> loopToTranspose(llvm::ArrayRef<unsigned> loops) const;

  /// The stride's magnitude, for comparing loops; infinite where the access stands still.
  double distance(unsigned access, unsigned loop) const;
  Index volume(llvm::ArrayRef<unsigned> loops) const;
  const Index &stride(unsigned access, unsigned loop) const {
    return accesses[access].strides[loop];
  }
  /// Adds an access that stands still until it is given strides, and returns its number.
  unsigned addAccess(const Pointer &start);
  /// Adds a parallel loop of one iteration, and returns its number.
  unsigned addLoop();

private:
  Loops loopsThat(bool reduce) const;
};

using PointBody = llvm::function_ref<Values(const LoopNest &, const Values &)>;

/// Emits `loops`, the first outermost. The innermost are unrolled, to at most `unroll` copies.
Values forEachPoint(Emitter &emit, const LoopNest &nest, llvm::ArrayRef<unsigned> loops,
                    const Values &carried, PointBody body, int64_t unroll = 1);
void forEachPoint(Emitter &emit, const LoopNest &nest, llvm::ArrayRef<unsigned> loops,
                  llvm::function_ref<void(const LoopNest &)> body);
/// Emits a loop over slices of `size` iterations of `loop`; the last may be shorter.
void forEachBlock(Emitter &emit, const LoopNest &nest, unsigned loop, int64_t size,
                  llvm::function_ref<void(const LoopNest &)> body);

} // namespace rt::codegen
