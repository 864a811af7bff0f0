// Decides whether a nest is a matrix product in disguise, and how to tile it. It emits no loops.
#pragma once

#include "compiler/cpu/dot_product.h"

namespace rt::codegen::cpu {

/// Where the tiles read the right operand.
enum class RightSource : uint8_t {
  Packed,    // in panels that each task packs
  Prepacked, // in panels that were packed before the kernel, as a constant's are
  InPlace,   // too few rows use it to repay a copy
};

/// result[batch, row, column] += left[batch, row, depth] * right[batch, depth, column], for any
/// "+" whose order is free and any "*". In a convolution the rows are usually the pixels, the
/// columns the filters, and the depth the channels and taps.
struct ContractionPlan {
  LoopNest nest;
  unsigned left = 0;  // an access, read one element at a time and broadcast
  unsigned right = 0; // an access, read in vectors
  Loops batch;
  Loops rows;
  Loops depth;
  unsigned column = 0;

  /// The accumulators: `tileRows` by `tileVectors` registers of `lanes` elements.
  int64_t lanes = 1;
  int64_t tileRows = 1;
  int64_t tileVectors = 1;
  /// The sizes of smaller tiles for the last rows and the last panel; 0 if there is none.
  int64_t lowRows = 0;
  int64_t narrowVectors = 0;
  int64_t panelWidth() const { return lanes * tileVectors; }

  /// With this, one step takes a group of iterations of the innermost depth loop.
  std::optional<DotProduct> dot;
  int64_t group() const { return dot ? dot->group() : 1; }
  /// A part of the nest with that loop rounded up to whole groups, as it is in a panel.
  LoopNest inWholeGroups(LoopNest part) const;
  /// The elements in a panel of a part of the nest.
  Index panelSize(const LoopNest &part) const;

  RightSource source = RightSource::Packed;
  /// The panels come from beyond the second-level cache, so each block fetches the next.
  bool prefetches = false;
  /// The results lie beyond that cache too, and each tile fetches its own.
  bool prefetchesResults = false;
  /// `left` takes a new cache line on each step of the depth, so strips of it are copied first.
  bool packsLeft = false;
  /// A dot product's shift is applied to a copy of each tile's rows, and not in every step, where
  /// it would take a product's turn.
  bool shiftsRowsFirst = false;
  /// The result is not contiguous along the columns.
  bool transposes = false;
  /// The depth is so short that the sums should not pass through scratch.
  bool finishesInRegisters = false;
  /// How many tiles, one below the other, are finished together.
  int64_t stripTiles = 1;
  /// Limits on a block of the work, which keep its panels in the second-level cache.
  int64_t blockDepth = 1;
  int64_t blockBytes = 1;
  int64_t blockRows = 1;
};

/// Whether the fused ops are short and plain enough to repeat for each register of a tile.
bool mayFinishInRegisters(const Formula &formula, const ContractionPlan &plan);

/// `isConstant` tells whether the elements behind an access are known at compile time.
std::optional<ContractionPlan> planContraction(const Formula &formula, const CpuModel &cpu,
                                               llvm::function_ref<bool(unsigned)> isConstant);

/// A plan whose rows are the one loop `row`, for a caller that packs the right operand once and
/// then runs a few rows at a time.
std::optional<ContractionPlan> planContractionOfRows(const Formula &formula, const LoopNest &nest,
                                                     unsigned row, const CpuModel &cpu);

} // namespace rt::codegen::cpu
