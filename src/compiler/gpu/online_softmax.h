// A softmax over scores that come a tile at a time, in the registers of the lanes that summed them.
#pragma once

#include "compiler/gpu/tile_plan.h"
#include "compiler/gpu/tile_product.h"

namespace rt::codegen::grid {

class OnlineSoftmax {
public:
  /// A lane's running values. Those of a row are in the order of `rows()`.
  struct State {
    Values flatten() const;

    Values peaks;
    /// Of the lane's own powers.
    Values totals;
    /// The sums of the values, each times its power.
    Values outputs;
  };

  /// The weights are multiplied with values of type `value`, and as written they are of `weight`.
  OnlineSoftmax(Emitter &emit, Workgroup &workgroup, const AttentionTiles &tiles, mlir::Type sum,
                mlir::Type weight, mlir::Type value);

  /// How far each of a lane's rows lies from its first.
  llvm::ArrayRef<int64_t> rows() const { return rows_; }
  State start(Values peaks) const;
  State unflatten(llvm::ArrayRef<mlir::Value> values) const;

  /// Raises the peaks to those of `scores`, and scales what has been summed so far to match.
  /// Returns the powers of the scores.
  Values absorb(State &state, const Values &scores) const;
  /// The powers as left operands of the second product. Where the unit's operands are narrower
  /// than the weights, there are several sets that add up to them.
  llvm::SmallVector<Fragments> operandsAt(const Values &powers, int64_t depthRepeat) const;
  /// The sum of the powers in each whole row.
  Values totalsOf(const State &state) const;
  /// The outputs, with each row times its factor.
  Values outputsOf(const State &state, Values factors) const;

  /// What a row with this peak is multiplied by.
  static mlir::Value reciprocal(Emitter &emit, mlir::Value peak, mlir::Value divisor);
  /// Merges the states of one output of one row, each for a part of the keys.
  static State merge(Emitter &emit, mlir::Type sum, const Index &parts,
                     llvm::function_ref<State(const Index &)> stateOf);

private:
  mlir::Value number(double value) const;
  size_t rowOf(const Layout &layout, int64_t place) const;
  template <typename Op>
  mlir::Value acrossRow(mlir::Value value) const;
  mlir::Value powerAt(const Values &powers, const Step &position) const;
  Values split(mlir::Value power) const;

  Emitter &emit_;
  Workgroup &workgroup_;
  const AttentionTiles &tiles_;
  mlir::Type sum_, operand_;
  Steps rows_;
  int64_t terms_ = 1;
  double scale_ = 1;
};

} // namespace rt::codegen::grid
