// How a linalg op on sparse tensors becomes loops: what it visits, in which order, and where its
// lanes lie. It follows from the maps, the encodings and the body, never from a size.
#pragma once

#include "compiler/sparse/body.h"

namespace rt::sparse {

/// One bit for each pattern.
using Presence = unsigned;
using LoopList = llvm::SmallVector<unsigned>;

/// A loop of the op's, or one of the two into which a blocked operand splits it.
struct Loop {
  unsigned source;
  int64_t block = 0;
  bool inBlock = false;
  bool indexesOutput = false;

  /// How far a step takes the op's own loop.
  int64_t weight() const { return block == 0 || inBlock ? 1 : block; }
};

/// An input that the body reads, or a sparse output's first value.
struct Input {
  mlir::Value argument;
  mlir::Value value;
  mlir::AffineMap map;
  /// Of a sparse one, whose levels are its pattern's and then the dense `trailing` ones.
  std::optional<Tensor> tensor{};
  LoopList leading{}, trailing{};
  /// The kernel can walk its arrays as they are, if the loops come in their order.
  bool isWalkable = false;
  /// -1 if every element is there.
  int pattern = -1;
};

enum class OutputKind : uint8_t {
  Dense,
  /// It has an entry exactly where one input has, and shares that one's arrays.
  Shared,
  /// Its entries are listed as they are found.
  Listed,
};

struct Plan {
  mlir::linalg::GenericOp op;
  llvm::SmallVector<Loop> loops;
  /// Of the op's own loops.
  Sizes extents;
  llvm::SmallVector<Input, 4> inputs;
  /// For each set of arrays that says where entries are, the first input that has it.
  llvm::SmallVector<unsigned> patterns;

  OutputKind kind = OutputKind::Dense;
  mlir::AffineMap outputMap;
  /// The pattern that a Shared output has.
  unsigned sharedPattern = 0;
  bool reduces = false;
  /// The input that a sparse reduction starts from, or -1.
  int firstValue = -1;

  /// By which patterns have an entry: the body, and whether it changes the output.
  std::vector<Case> cases;
  std::vector<bool> contributes;

  LoopList order;
  /// How many loops it takes to know the output's element.
  unsigned settled = 0;
  std::optional<unsigned> laneLoop;
  int64_t width = 1;

  const Input &inputOf(unsigned pattern) const { return inputs[patterns[pattern]]; }
  Presence everything() const { return (1U << patterns.size()) - 1; }
  bool hasFirstValue(Presence present) const;
  /// Whether loops must go on where at most these patterns have entries.
  bool needsVisit(Presence present, bool seeksOutputs) const;
  /// Whether no pattern has a level there.
  bool isFree(unsigned loop) const;
  LoopList outputLoops() const;
  /// The level that `loop` is of a tensor that `map` indexes.
  rt_sparse_level levelFor(unsigned loop, mlir::AffineMap map, rt_level_format format) const;
};

/// Whether our kernels can run the op.
bool hasKernel(mlir::linalg::GenericOp op);
/// Also converts the inputs whose arrays do not suit the loops.
Plan makePlan(Builder &builder, mlir::linalg::GenericOp op);

/// Sets `order` and `settled`, and then the lanes.
void orderLoops(Plan &plan);
void chooseLanes(Plan &plan, const Settings &settings);
/// Whether the input's leading levels come in the order of `order`.
bool followsOrder(const Input &input, llvm::ArrayRef<unsigned> order);

} // namespace rt::sparse
