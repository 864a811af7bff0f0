// The part of Partitioner that splits the loops of linalg and elementwise ops.
//
//   linalg.matmul with k split   ==>   linalg.matmul on the rank's columns and rows,
//                                      then a sum over the ranks
#include "compiler/mpi/partitioner.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"

using namespace mlir;

namespace rt::spmd {
namespace {

/// Of an expression that only adds and multiplies.
Index evaluate(RankBuilder &build, AffineExpr expr, ArrayRef<Index> loops) {
  if (auto loop = dyn_cast<AffineDimExpr>(expr))
    return loops[loop.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return build.index(constant.getValue());
  auto binary = cast<AffineBinaryOpExpr>(expr);
  const Index left = evaluate(build, binary.getLHS(), loops);
  const Index right = evaluate(build, binary.getRHS(), loops);
  return expr.getKind() == AffineExprKind::Add ? left + right : left * right;
}

/// What `expr` reaches from `loops`. It starts where the op's own indices would from zero.
Range windowOf(RankBuilder &build, AffineExpr expr, const Box &loops, Index size) {
  SmallVector<Index> zeros(loops.size(), build.index(0)), counts, lasts;
  for (Range loop : loops) {
    counts.push_back(loop.size);
    lasts.push_back(loop.size - 1);
  }
  const Condition idle = isEmpty(build, counts);
  const Range window{
      select(idle, 0, evaluate(build, expr, offsetsOf(loops)) - evaluate(build, expr, zeros)),
      select(idle, 0, evaluate(build, expr, lasts) + 1)};
  build.require(window.offset + window.size <= size,
                "the op needs %d elements of a dimension of size %d",
                {window.offset + window.size, size});
  return window;
}

void countFromOffsets(RankBuilder &build, linalg::LinalgOp op, const Layout &splits,
                      const Box &loops) {
  const OpBuilder::InsertionGuard restore(build);
  SmallVector<linalg::IndexOp> indices;
  op.getBlock()->walk([&](linalg::IndexOp index) {
    if (index->getParentOp() == op && splits[index.getDim()])
      indices.push_back(index);
  });
  for (linalg::IndexOp index : indices) {
    build.setInsertionPointAfter(index);
    auto global = arith::AddIOp::create(build, index, loops[index.getDim()].offset.value);
    index.getResult().replaceAllUsesExcept(global, global);
  }
}

} // namespace

void Partitioner::propagateBackwards(Block &block) {
  for (Operation &op : llvm::reverse(block)) {
    if (auto annotation = dyn_cast<shard::ShardOp>(op)) {
      // A dynamic sharding's numbers may come after the op that it would guide.
      Layout &hint = hints_[annotation.getSrc()] = annotations_.at(annotation);
      for (Split &split : hint)
        split = split.isStatic() ? split : split.evenly();
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      propagateBackwards(*loop.getBody());
    } else if (const std::optional<LoopSpace> space = LoopSpace::of(&op)) {
      LoopSplits splits(*space);
      for (auto [result, map] : llvm::zip_equal(op.getResults(), space->resultMaps))
        if (hints_.contains(result))
          splits.claim(map, hints_.at(result));
      for (auto [operand, map] : llvm::zip_equal(op.getOperands(), space->operandMaps))
        if (map)
          hints_.try_emplace(operand, splits.layoutThrough(map));
    }
  }
}

LoopSplits Partitioner::chooseSplits(Operation *op, const LoopSpace &space) {
  LoopSplits splits(space);
  const auto claimOperands = [&](function_ref<bool(Value)> hasTurn) {
    for (auto [operand, map] : llvm::zip_equal(op->getOperands(), space.operandMaps))
      if (map && hasTurn(operand))
        splits.claim(map, tensorOf(operand).layout);
  };
  const auto claimResults = [&](function_ref<bool(Value)> hasTurn) {
    for (auto [result, map] : llvm::zip_equal(op->getResults(), space.resultMaps))
      if (hints_.contains(result) && hasTurn(result))
        splits.claim(map, hints_.at(result));
  };
  // First what cannot move, then what was asked of this very op, then what saves an exchange.
  claimOperands([](Value operand) {
    return bool(sparse_tensor::getSparseTensorEncoding(operand.getType()));
  });
  claimOperands([](Value operand) {
    auto annotation = operand.getDefiningOp<shard::ShardOp>();
    return annotation && annotation.getAnnotateForUsers();
  });
  claimResults([](Value result) {
    shard::ShardOp annotation = annotationOf(result);
    return annotation && !annotation.getAnnotateForUsers();
  });
  claimOperands([](Value) { return true; });
  claimResults([](Value) { return true; });
  return splits;
}

/// The start of a split reduction, which only the group's first member may count in.
Value Partitioner::startOnce(Value init, const Layout &layout, const Group &group,
                             const Merge &merge) {
  const Value isFirst = equal(group.me, 0).value;
  const Value neutral = arith::ConstantOp::create(build_, merge.neutral);
  const auto choose = [&](Value start) -> Value {
    return arith::SelectOp::create(build_, isFirst, start, neutral);
  };
  Tensor uniform = tensorOf(init);
  if (uniform.local || !uniform.filler)
    return build_.map(fetch(init, layout), neutral.getType(), choose);
  uniform.filler = choose(uniform.filler);
  return fetch(uniform, layout, Windows(layout.size()));
}

void Partitioner::visitLoopSpace(Operation *op, const LoopSpace &space) {
  const LoopSplits splits = chooseSplits(op, space);
  if (llvm::none_of(splits.loops, [](const Split &split) { return bool(split); }))
    return replicate(op);

  // The sizes are compared here, since parts of different tensors may be equal on this rank.
  SmallVector<std::optional<Index>> known(splits.loops.size());
  for (auto [operand, map] : llvm::zip_equal(op->getOperands(), space.operandMaps))
    for (unsigned dim = 0; map && dim < map.getNumResults(); ++dim)
      if (auto loop = dyn_cast<AffineDimExpr>(map.getResult(dim))) {
        const Index size = tensorOf(operand).sizes[dim];
        std::optional<Index> &first = known[loop.getPosition()];
        if (first)
          build_.require(equal(*first, size),
                         op->getName().getStringRef() + ": size mismatch: loop " +
                             Twine(loop.getPosition()) + " is %d in one operand and %d in another",
                         {*first, size});
        if (!first || size.constant())
          first = size;
      }
  if (!llvm::all_of(known, [](const std::optional<Index> &size) { return size.has_value(); }))
    return replicate(op);
  const SmallVector<Index> loopSizes = llvm::map_to_vector(known, [](auto size) { return *size; });
  const Box loops = boxOf(splits.loops, loopSizes);

  Split reduced;
  for (auto [split, reduces] : llvm::zip_equal(splits.loops, space.reduces))
    if (split && reduces) {
      reduced.grid = split.grid;
      llvm::append_range(reduced.axes, split.axes);
    }
  const auto reducers = [&] { return build_.group(build_.grid(reduced.grid), reduced.axes); };

  auto structured = dyn_cast<linalg::LinalgOp>(op);
  const size_t firstInit = op->getNumOperands() - op->getNumResults();
  SmallVector<Value> operands;
  std::optional<ArrayRef<int64_t>> commonShape;
  for (auto [position, operand, map] : llvm::enumerate(op->getOperands(), space.operandMaps)) {
    if (!map) {
      operands.push_back(whole(operand));
      continue;
    }
    const Layout layout = splits.layoutThrough(map);
    Windows windows(layout.size());
    bool hasWindow = false;
    for (auto [dim, expr] : llvm::enumerate(map.getResults()))
      for (unsigned loop = 0; loop < loops.size(); ++loop)
        if (!isa<AffineDimExpr>(expr) && expr.isFunctionOfDim(loop) && splits.loops[loop]) {
          windows[dim] = windowOf(build_, expr, loops, tensorOf(operand).sizes[dim]);
          hasWindow = true;
        }
    Value part;
    if (reduced && position >= firstInit)
      part = startOnce(operand, layout, reducers(), space.merges[position - firstInit]);
    else
      part = hasWindow ? fetch(tensorOf(operand), layout, windows) : fetch(operand, layout);
    auto type = cast<RankedTensorType>(part.getType());
    commonShape = commonShape.value_or(type.getShape());
    operands.push_back(structured ? part : build_.castTo(part, type.clone(*commonShape)));
  }

  mapCapturedTensors(op);
  Operation *local = cloneOp(op);
  local->setOperands(operands);
  if (structured)
    countFromOffsets(build_, cast<linalg::LinalgOp>(local), splits.loops, loops);
  for (auto [position, result, map] : llvm::enumerate(op->getResults(), space.resultMaps)) {
    Value part = local->getResult(position);
    part.setType(structured ? operands[firstInit + position].getType()
                            : cast<RankedTensorType>(result.getType()).clone(*commonShape));
    if (reduced)
      part = build_.allReduce(reducers(), part, space.merges[position].type,
                              space.merges[position].reduction);
    define(result, structured ? tensorOf(op->getOperand(firstInit + position)).sizes : loopSizes,
           splits.layoutThrough(map), part);
  }
}

} // namespace rt::spmd
