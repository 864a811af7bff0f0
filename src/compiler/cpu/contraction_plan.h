// Decides whether a nest is a matrix product in disguise, and how to tile it. It emits no loops.
#pragma once

#include "compiler/codegen/formula.h"

namespace rt::codegen::cpu {

/// result[batch, row, column] += left[batch, row, depth] * right[batch, depth, column], for any
/// "+" whose order is free and any "*". In a convolution the rows are usually the pixels, the
/// columns the filters, and the depth the channels and taps.
struct ContractionPlan {
  LoopNest nest;
  unsigned left = 0;  // an access, read one element at a time and broadcast
  unsigned right = 0; // an access, packed into panels and read in vectors
  Loops batch;
  Loops rows;
  Loops depth;
  unsigned column = 0;

  /// The accumulators: `tileRows` by `tileVectors` registers of `lanes` elements.
  int64_t lanes = 1;
  int64_t tileRows = 1;
  int64_t tileVectors = 1;
  int64_t panelWidth() const { return lanes * tileVectors; }

  /// `right` is a constant, packed at compile time.
  bool prepacked = false;
  /// `left` takes a new cache line on each step of the depth, so strips of it are copied first.
  bool packsLeft = false;
  /// How many tiles, one below the other, are finished together.
  int64_t stripTiles = 1;
  /// Limits on a block of the work, which keep its packed panels in the second-level cache.
  int64_t blockDepth = 1;
  int64_t blockBytes = 1;
  int64_t blockRows = 1;
};

/// `isConstant` tells whether the elements behind an access are known at compile time.
std::optional<ContractionPlan> planContraction(const Formula &formula, const CpuModel &cpu,
                                               llvm::function_ref<bool(unsigned)> isConstant);

} // namespace rt::codegen::cpu
