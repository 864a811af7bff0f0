#pragma once

#include "compiler/codegen/combiner.h"
#include "compiler/codegen/gathers.h"
#include "compiler/codegen/loop_nest.h"
#include "compiler/graph/kernels.h"

#include "mlir/IR/IRMapping.h"

namespace rt::codegen {

/// One step of a loop: where the accesses stand, and along which loop the lanes lie.
struct Point {
  Point(LoopNest nest, std::optional<unsigned> loop = std::nullopt, Lanes lanes = {})
      : nest(std::move(nest)), loop(loop), lanes(std::move(lanes)) {}

  /// The access's elements here: loaded, unless they are in `values` already.
  mlir::Value read(Emitter &emit, unsigned access);
  void write(Emitter &emit, unsigned access, mlir::Value value) const;

  LoopNest nest;
  std::optional<unsigned> loop;
  Lanes lanes;
  llvm::SmallDenseMap<unsigned, mlir::Value> values;
};

/// Where a kernel's function finds what its ops use.
struct KernelInputs {
  /// Scalars and memrefs. A temporary of the kernel's own has no entry.
  mlir::IRMapping values;
  /// The temporaries that one part passes to the next.
  llvm::SetVector<mlir::Value> shared;
};

/// An input that is multiplied as it is, or after widening.
struct Factor {
  unsigned access;
  mlir::Type type;
  bool isUnsigned;
};

/// What a group of fused ops computes at one point, at any width, and the nest that it runs over.
/// How the loops are ordered, tiled and threaded is for its callers to decide.
class Formula {
public:
  Formula(Emitter &emit, const graph::FusedOps &ops, llvm::ArrayRef<Index> extents,
          const KernelInputs &inputs);

  const LoopNest &nest() const { return nest_; }
  /// The buffer of the original program; null for a `linalg.index`.
  mlir::Value bufferOf(unsigned access) const { return keys_[access].first; }
  unsigned accessOf(mlir::OpOperand &operand) const { return operandAccesses_.at(&operand); }
  /// The accesses that the root makes on each step.
  llvm::ArrayRef<unsigned> inputs() const { return inputs_; }
  /// The access that should be walked in memory order.
  unsigned mainOutput() const { return mainOutput_; }

  /// In a part of the nest.
  unsigned largestInput(const LoopNest &nest) const;
  /// Whether the root combines two inputs, both of which move along a reduction, in any order.
  bool isProduct() const;
  /// Whether each result of the root is one of two values, as in an argmax.
  bool onlyChooses() const;
  /// The inputs of a root that adds up their products, and does nothing else.
  std::optional<std::array<Factor, 2>> factors() const;
  /// Orders and merges the loops of a part of the nest for its largest input, as far as the root
  /// allows. Returns the parallel loops and the reduction loops.
  std::pair<Loops, Loops> arrangeReduction(LoopNest &nest) const;

  /// Whether each op has a vector form, so that lanes that do not exist may be computed.
  bool cannotFail() const;
  /// How many lanes fill a register; 1 if an op works on scalars only.
  int64_t width() const { return width_; }
  /// Roughly, for one vector.
  double cyclesPerStep() const;
  double cyclesPerOutput() const;
  /// One for each result of the root if it may reduce in any order, otherwise none.
  llvm::ArrayRef<Combiner> combiners() const { return combiners_; }
  llvm::SmallVector<mlir::Type> accumulatorTypes() const;

  /// Points the accesses of temporaries, in a part of the nest, at the room for their first row.
  void placeTemporaries(LoopNest &nest, const llvm::DenseMap<mlir::Value, Pointer> &rooms) const;

  /// Computes and stores one point of a group that does not reduce.
  void map(Point point) const;

  Values identities(int64_t width) const;
  Values merge(llvm::ArrayRef<mlir::Value> a, llvm::ArrayRef<mlir::Value> b) const;
  /// The accumulators before the first step.
  Values start(Point point) const;
  Values step(Point point, const Values &accumulators) const;
  /// Computes and stores all that follows the last step.
  void finish(Point point, const Values &accumulators) const;
  /// The same for accumulators that began at the combiners' identities.
  void mergeAndFinish(const Point &point, const Values &partials) const;
  /// What `mergeAndFinish` would store in `buffer`. It stores nothing.
  mlir::Value resultIn(mlir::Value buffer, Point point, const Values &partials) const;

  /// Whether every op in the body has a vector form, and none can fail.
  static bool vectorizes(mlir::linalg::GenericOp op);

private:
  void addAccesses(const graph::Member &member);
  unsigned addAccess(mlir::Value buffer, mlir::AffineMap map);
  /// The access that an argument or a `linalg.index` of the body reads; nothing for a scalar.
  std::optional<unsigned> accessBehind(mlir::linalg::GenericOp op, mlir::Value leaf) const;
  std::optional<Spreads> spreadsAt(mlir::linalg::GenericOp op, const Point &point) const;
  bool gathersRuns(mlir::linalg::GenericOp op) const;
  int64_t chooseWidth() const;
  void run(llvm::ArrayRef<graph::Member> members, Point &point) const;
  void storeOutputs(const Point &point) const;
  Values evaluate(mlir::linalg::GenericOp op, Point &point, const Values &accumulators) const;
  /// The values of the body that one lane gives for all.
  mlir::IRMapping evaluateFirstLane(mlir::linalg::GenericOp op, const Point &point,
                                    const Spreads &spreads) const;
  Values evaluateLaneByLane(mlir::linalg::GenericOp op, const Point &point) const;
  void runAfterRoot(Point &point, const Values &accumulators) const;

  Emitter &emit_;
  graph::FusedOps ops_;
  const KernelInputs &kernelInputs_;
  LoopNest nest_;
  llvm::SmallVector<std::pair<mlir::Value, mlir::AffineMap>> keys_;
  llvm::DenseMap<mlir::OpOperand *, unsigned> operandAccesses_;
  llvm::DenseMap<mlir::Operation *, unsigned> indexAccesses_;
  llvm::SmallVector<unsigned> inputs_;
  llvm::SmallVector<Combiner> combiners_;
  unsigned mainOutput_ = 0;
  int64_t width_ = 1;
};

} // namespace rt::codegen
