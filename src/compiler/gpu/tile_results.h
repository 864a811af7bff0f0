// A tile's sums pass through workgroup memory on their way out. So neighbouring threads store
// neighbouring results whatever the matrix unit's layout, and the fused ops are emitted in a loop.
#pragma once

#include "compiler/gpu/tile_layout.h"
#include "compiler/gpu/workgroup.h"

namespace rt::codegen::grid {

/// Where a tile lies among all results.
struct TileBounds {
  Index firstRow, firstColumn, rows, columns;
};

/// What becomes of each sum.
struct ResultSink {
  /// Finishes `formula` in a part of its nest.
  static ResultSink finishing(const Formula &formula, LoopNest nest, Loops rows, Loops columns);
  /// If there are several `parts`, it stores the sums in a matrix instead.
  ResultSink unlessSplit(Emitter &emit, const Index &parts, const Pointer &matrix,
                         const Index &rowStride) const;

  /// Given a row and a column that exist, it may start loads. Returns what completes the result.
  std::function<std::function<void(mlir::Value sum)>(const Index &row, const Index &column)>
      prepare;
  /// How many results a thread prepares before it completes the first. If several, some that lie
  /// outside the bounds are prepared as copies of others, and never completed.
  int64_t atOnce = 1;
};

class TileResults {
public:
  /// It works in several passes if it would need much more than `freeBytes`.
  TileResults(const TileLayout &tile, mlir::Type sum, int64_t freeBytes);

  int64_t bytes() const;
  /// `memory` has at least `bytes()`. Other threads may still be reading it.
  void emit(Emitter &emit, Workgroup &workgroup, const Pointer &memory,
            llvm::ArrayRef<mlir::Value> sums, const TileBounds &bounds,
            const ResultSink &sink) const;

private:
  int64_t offsetOf(const Step &step) const;
  void drain(Emitter &emit, const Workgroup &workgroup, const Pointer &room,
             const TileBounds &bounds, const ResultSink &sink) const;

  TileShape shape_;
  Layout sums_;
  mlir::Type type_;
  /// The bits of a place that number the passes, and the steps of the rest within one.
  llvm::SmallVector<size_t> passBits_;
  Steps rowSteps_, columnSteps_;
  int64_t stride_ = 0;
};

} // namespace rt::codegen::grid
