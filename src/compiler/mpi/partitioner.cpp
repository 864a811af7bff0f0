#include "compiler/mpi/partitioner.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace rt::spmd {
namespace {

bool isRankedTensor(Value value) { return isa<RankedTensorType>(value.getType()); }

bool isStaticLayout(const Layout &layout) {
  return llvm::all_of(layout, [](const Split &split) { return split.isStatic(); });
}

} // namespace

shard::ShardOp annotationOf(Value value) {
  shard::ShardOp first;
  for (Operation *user : value.getUsers())
    if (auto op = dyn_cast<shard::ShardOp>(user);
        op && op->getBlock() == value.getParentBlock() &&
        (!op.getAnnotateForUsers() || value.hasOneUse()) && (!first || op->isBeforeInBlock(first)))
      first = op;
  return first;
}

Partitioner::Partitioner(Declarations &declarations, func::FuncOp local, bool takesWhole)
    : declarations_(declarations), local_(local), takesWhole_(takesWhole),
      build_(declarations, local.front()) {
  build_.setInsertionPointToEnd(&local.front());
}

LogicalResult Partitioner::run(func::FuncOp original) {
  if (!original.getBody().hasOneBlock())
    return original.emitError("a function with shard.shard must have one block: use scf, not cf");
  build_.setLoc(original.getLoc());
  inlining_.push_back(original);
  if (failed(readAnnotations(original)))
    return failure();
  for (BlockArgument argument : original.getArguments())
    addArgument(argument);
  if (hasFailed_)
    return failure();
  visit(original.front());

  Operation *exit = original.front().getTerminator();
  build_.setLoc(exit->getLoc());
  SmallVector<Value> results;
  for (Value value : exit->getOperands()) {
    if (takesWhole_ || !value.getDefiningOp<shard::ShardOp>()) {
      results.push_back(whole(value));
      continue;
    }
    const Tensor &tensor = tensorOf(value);
    results.push_back(
        build_.castTo(fetch(value, tensor.layout),
                      localTypeOf(tensor.type, tensor.layout, declarations_.symbols)));
  }
  func::ReturnOp::create(build_, results);
  local_.setFunctionType(
      build_.getFunctionType(local_.front().getArgumentTypes(), ValueRange(results).getTypes()));
  return failure(hasFailed_);
}

LogicalResult Partitioner::readAnnotations(func::FuncOp function) {
  const WalkResult read = function.walk([&](shard::ShardOp op) {
    const FailureOr<Layout> layout = layoutOf(op, op.getSharding(), op.getType().getRank());
    if (failed(layout))
      return WalkResult::interrupt();
    annotations_[op] = *layout;
    if (auto sharding = op.getSharding().getDefiningOp<shard::ShardingOp>())
      build_.grid(sharding.getGridAttr());
    return WalkResult::advance();
  });
  if (read.wasInterrupted())
    return failure();
  propagateBackwards(function.front());
  return success();
}

void Partitioner::addArgument(BlockArgument argument) {
  shard::ShardOp annotation = takesWhole_ ? nullptr : annotationOf(argument);
  Type type = argument.getType();
  if (annotation)
    type = localTypeOf(annotation.getType(), annotations_.at(annotation), declarations_.symbols);
  const Value local = local_.front().addArgument(type, argument.getLoc());
  if (!annotation)
    return defineWhole(argument, local);
  if (isStaticLayout(annotations_.at(annotation)))
    return acceptPart(argument);
  // Otherwise the part is accepted at its annotation, once the sharding's numbers are known.
  if (!argument.hasOneUse()) {
    annotation.emitOpError("must be the only use of an argument whose sharding is dynamic");
    hasFailed_ = true;
  }
}

void Partitioner::acceptPart(BlockArgument argument) {
  shard::ShardOp annotation = annotationOf(argument);
  const Layout layout = annotations_.at(annotation);
  const Value local = local_.getArgument(argument.getArgNumber());
  build_.setLoc(annotation.getLoc());
  SmallVector<Index> sizes = build_.sizesOf(local);
  for (auto [dim, split, size] : llvm::enumerate(layout, sizes)) {
    if (!split)
      continue;
    const Index given = size;
    for (OpFoldResult halo : split.halos)
      size = size - number(halo);
    if (annotation.getType().isDynamicDim(dim))
      size = build_.total(build_.group(build_.grid(split.grid), split.axes), max(size, 0));
    else
      size = build_.index(annotation.getType().getDimSize(dim));
    const Index expected = rangeOf(split, size).size;
    build_.require(equal(given, expected),
                   "argument " + Twine(argument.getArgNumber()) + ": dimension " + Twine(dim) +
                       " is %d, but this rank's part of %d is %d",
                   {given, size, expected});
  }
  define(argument, sizes, layout, local);
}

void Partitioner::visit(Block &block) {
  for (Operation &op : block.without_terminator()) {
    build_.setLoc(op.getLoc());
    visit(&op);
  }
}

void Partitioner::visit(Operation *op) {
  if (auto annotation = dyn_cast<shard::ShardOp>(op))
    return visitAnnotation(annotation);
  if (auto query = dyn_cast<shard::GetShardingOp>(op))
    if (auto annotation = query.getSource().getDefiningOp<shard::ShardOp>())
      return alias(query, annotation.getSharding());
  // On a whole tensor it does nothing: a halo is filled when an annotation asks for it.
  if (auto update = dyn_cast<shard::UpdateHaloOp>(op); update && isRankedTensor(update.getResult()))
    return alias(update.getResult(), update.getDestination());
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return visitLoop(loop);
  if (auto call = dyn_cast<func::CallOp>(op); call && visitCall(call))
    return;
  if (visitUniform(op) || visitTensorOp(op))
    return;
  if (const std::optional<LoopSpace> space = LoopSpace::of(op))
    return visitLoopSpace(op, *space);
  replicate(op);
}

void Partitioner::visitAnnotation(shard::ShardOp op) {
  if (!tensors_.contains(op.getSrc()))
    acceptPart(cast<BlockArgument>(op.getSrc()));
  const Layout layout = annotations_.at(op);
  const Tensor &source = tensorOf(op.getSrc());
  Tensor &result =
      define(op, source.sizes, layout, source.local ? fetch(op.getSrc(), layout) : nullptr);
  result.filler = source.filler;
  // What the rank had before may serve a later op that does not want the new layout.
  if (source.local && !op.getAnnotateForUsers())
    result.copies.emplace_back(source.layout, source.local);
}

void Partitioner::visitLoop(scf::ForOp loop) {
  std::vector<Layout> layouts;
  SmallVector<Value> inits;
  for (auto [init, carried] : llvm::zip_equal(loop.getInitArgs(), loop.getRegionIterArgs())) {
    Layout &layout = layouts.emplace_back();
    if (isRankedTensor(init))
      layout =
          isSplit(init) || !hints_.contains(carried) ? tensorOf(init).layout : hints_.at(carried);
    const bool staysSplit = llvm::any_of(layout, [](const Split &split) { return bool(split); });
    if (!staysSplit)
      layout.clear();
    inits.push_back(staysSplit ? fetch(init, layout) : whole(init));
  }
  auto local = scf::ForOp::create(
      build_, values_.lookup(loop.getLowerBound()), values_.lookup(loop.getUpperBound()),
      values_.lookup(loop.getStep()), inits, [](OpBuilder &, Location, Value, ValueRange) {},
      loop.getUnsignedCmp());
  const auto defineAll = [&](ValueRange originals, ValueRange locals) {
    for (auto [original, part, init, layout] :
         llvm::zip_equal(originals, locals, loop.getInitArgs(), layouts)) {
      if (layout.empty())
        defineWhole(original, part);
      else
        define(original, tensorOf(init).sizes, layout, part);
    }
  };

  build_.setInsertionPointToEnd(local.getBody());
  values_.map(loop.getInductionVar(), local.getInductionVar());
  defineAll(loop.getRegionIterArgs(), local.getRegionIterArgs());
  visit(*loop.getBody());
  build_.setLoc(loop.getLoc());
  SmallVector<Value> yielded;
  for (auto [next, init, start, layout] :
       llvm::zip_equal(loop.getYieldedValues(), loop.getInitArgs(), inits, layouts)) {
    for (size_t dim = 0; dim < layout.size(); ++dim) {
      const Index before = tensorOf(init).sizes[dim], after = tensorOf(next).sizes[dim];
      build_.require(equal(before, after), "a loop cannot resize a split tensor, from %d to %d",
                     {before, after});
    }
    yielded.push_back(layout.empty() ? whole(next)
                                     : build_.castTo(fetch(next, layout), start.getType()));
  }
  scf::YieldOp::create(build_, yielded);
  build_.setInsertionPointAfter(local);
  defineAll(loop.getResults(), local.getResults());
}

/// Visits the callee's body in its place, so that its tensors stay split.
bool Partitioner::visitCall(func::CallOp call) {
  auto callee = declarations_.symbols.lookup<func::FuncOp>(call.getCallee());
  if (!callee.getBody().hasOneBlock() || llvm::is_contained(inlining_, callee) ||
      llvm::none_of(call.getOperands(), [&](Value operand) { return isSplit(operand); }))
    return false;
  if (failed(readAnnotations(callee))) {
    hasFailed_ = true;
    return false;
  }
  inlining_.push_back(callee);
  for (auto [argument, operand] : llvm::zip_equal(callee.getArguments(), call.getOperands()))
    alias(argument, operand);
  visit(callee.front());
  for (auto [result, returned] :
       llvm::zip_equal(call.getResults(), callee.front().getTerminator()->getOperands()))
    alias(result, returned);
  inlining_.pop_back();
  return true;
}

void Partitioner::mapCapturedTensors(Operation *op) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  for (Value value : llvm::make_filter_range(captured, isRankedTensor))
    values_.map(value, whole(value));
}

Operation *Partitioner::cloneOp(Operation *op) {
  // A callee's ops are cloned once for each call, and a block argument that is mapped is not
  // cloned.
  op->walk([&](Block *block) {
    for (Value argument : block->getArguments())
      values_.erase(argument);
  });
  return build_.clone(*op, values_);
}

void Partitioner::replicate(Operation *op) {
  mapCapturedTensors(op);
  for (Value operand : llvm::make_filter_range(op->getOperands(), isRankedTensor))
    values_.map(operand, whole(operand));
  Operation *copy = cloneOp(op);
  for (auto [result, local] : llvm::zip_equal(op->getResults(), copy->getResults()))
    defineWhole(result, local);
}

} // namespace rt::spmd
