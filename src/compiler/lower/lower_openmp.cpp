// Runs OpenMP constructs with a team of one thread, which is always allowed, and hands the
// iterations of a worksharing loop to our own threads where they share nothing that is a thread's.
//
//   omp.parallel { omp.wsloop { omp.loop_nest (%i) : index = (%a) to (%b) step (%c) { ... } } }
//     ==>  scf.parallel (%k) = (0) to (%count) step (1) { %i = %a + %k * %c ... }

#include "compiler/lower/emitter.h"
#include "compiler/lower/rewriting.h"
#include "compiler/lower/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace rt::lower {
namespace {

/// Moves a region's ops to the insertion point. Its entry block's arguments must have no uses left.
void moveRegion(Emitter &emit, Region &region) {
  region.front().eraseArguments(0, region.getNumArguments());
  const auto isExit = llvm::IsaPred<omp::TerminatorOp, omp::YieldOp>;
  if (region.hasOneBlock()) {
    Block &body = region.front();
    if (!body.empty() && isExit(&body.back()))
      body.back().erase();
    emit.getInsertionBlock()->getOperations().splice(emit.getInsertionPoint(),
                                                     body.getOperations());
    return;
  }
  auto wrapper = scf::ExecuteRegionOp::create(emit, TypeRange());
  wrapper.getRegion().takeBody(region);
  for (Block &block : wrapper.getRegion()) {
    if (!isExit(&block.back()))
      continue;
    block.back().erase();
    Emitter end(emit.getLoc(), &block);
    scf::YieldOp::create(end);
  }
}

struct Reduction {
  omp::DeclareReductionOp recipe;
  Value shared;
  BlockArgument own;

  Value load(Emitter &emit, Value pointer) { return emit.load(recipe.getType(), pointer); }

  Value combine(Emitter &emit, Value left, Value right) {
    return cloneRegion(emit, recipe.getReductionRegion(), {left, right}).front();
  }

  /// Gives `own`'s uses a new variable that starts neutral.
  Value privatize(Emitter &emit) {
    Value mold = LLVM::PoisonOp::create(emit, recipe.getType());
    Value variable = emit.spill(cloneRegion(emit, recipe.getInitializerRegion(), mold).front());
    own.replaceAllUsesWith(variable);
    return variable;
  }
};

/// The reductions by value. Any other accumulates straight into the shared variable.
SmallVector<Reduction> reductionsOf(Operation *op) {
  SmallVector<Reduction> reductions;
  auto clauses = dyn_cast<omp::BlockArgOpenMPOpInterface>(op);
  auto names = op->getAttrOfType<ArrayAttr>("reduction_syms");
  if (!clauses || !names)
    return reductions;
  for (auto [name, shared, own] :
       llvm::zip(names.getAsRange<SymbolRefAttr>(), clauses.getReductionVars(),
                 clauses.getReductionBlockArgs())) {
    auto recipe = SymbolTable::lookupNearestSymbolFrom<omp::DeclareReductionOp>(op, name);
    if (isa<LLVM::LLVMPointerType>(shared.getType()) && recipe.getType() != shared.getType() &&
        recipe.getAllocRegion().empty() && recipe.getInitializerRegion().hasOneBlock() &&
        recipe.getReductionRegion().hasOneBlock())
      reductions.push_back({recipe, shared, own});
  }
  return reductions;
}

/// Memory that is made inside the parallel region, or by a clause, is meant to be one thread's.
bool mayRunInParallel(omp::LoopNestOp nest, ArrayRef<Reduction> reductions) {
  auto loop = nest->getParentOfType<omp::WsloopOp>();
  auto team = nest->getParentOfType<omp::ParallelOp>();
  if (!loop || !team || loop != nest->getParentOp() || loop.getOrdered())
    return false;
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(nest.getRegion(), captured);
  return llvm::none_of(captured, [&](Value value) {
    return isa<BaseMemRefType, LLVM::LLVMPointerType, LLVM::LLVMStructType>(value.getType()) &&
           team.getRegion().isAncestor(value.getParentRegion()) &&
           !llvm::is_contained(llvm::map_range(reductions, [](auto &r) -> Value { return r.own; }),
                               value);
  });
}

Value tripCount(Emitter &emit, Value first, Value bound, Value step, bool inclusive) {
  const auto index = [&](Value value) {
    return getValueOrCreateCastToIndexLike(emit, emit.getLoc(), emit.getIndexType(), value);
  };
  Value zero = arith::ConstantIndexOp::create(emit, 0);
  Value distance = emit.createOrFold<arith::SubIOp>(index(bound), index(first));
  Value count = inclusive ? emit.createOrFold<arith::AddIOp>(
                                emit.createOrFold<arith::FloorDivSIOp>(distance, index(step)),
                                arith::ConstantIndexOp::create(emit, 1))
                          : emit.createOrFold<arith::CeilDivSIOp>(distance, index(step));
  return emit.createOrFold<arith::MaxSIOp>(count, zero);
}

void moveBody(Emitter &emit, omp::LoopNestOp nest, ValueRange counters) {
  for (auto [variable, counter, first, step] :
       llvm::zip(nest.getIVs(), counters, nest.getLoopLowerBounds(), nest.getLoopSteps())) {
    Value steps = getValueOrCreateCastToIndexLike(emit, emit.getLoc(), variable.getType(), counter);
    Value(variable).replaceAllUsesWith(
        emit.createOrFold<arith::AddIOp>(emit.createOrFold<arith::MulIOp>(steps, step), first));
  }
  moveRegion(emit, nest.getRegion());
}

void lowerLoopNest(omp::LoopNestOp nest, bool needsOrder) {
  Emitter emit(nest);
  SmallVector<Value> counts;
  for (auto [first, bound, step] :
       llvm::zip(nest.getLoopLowerBounds(), nest.getLoopUpperBounds(), nest.getLoopSteps()))
    counts.push_back(tripCount(emit, first, bound, step, nest.getLoopInclusive()));
  const SmallVector<Value> zeros(counts.size(), arith::ConstantIndexOp::create(emit, 0));
  const SmallVector<Value> ones(counts.size(), arith::ConstantIndexOp::create(emit, 1));

  SmallVector<Reduction> reductions = reductionsOf(nest->getParentOp());
  if (needsOrder || !mayRunInParallel(nest, reductions)) {
    scf::buildLoopNest(
        emit, emit.getLoc(), zeros, counts, ones,
        [&](OpBuilder &, Location, ValueRange counters) { moveBody(emit, nest, counters); });
    return nest.erase();
  }

  SmallVector<Value> initial;
  for (Reduction &reduction : reductions)
    initial.push_back(reduction.load(emit, reduction.shared));
  auto loop = scf::ParallelOp::create(emit, zeros, counts, ones, initial);
  loop.getBody()->clear();
  Emitter body(emit.getLoc(), loop.getBody());
  SmallVector<Value> variables;
  for (Reduction &reduction : reductions)
    variables.push_back(reduction.privatize(body));
  moveBody(body, nest, loop.getInductionVars());
  SmallVector<Value> parts;
  for (auto [reduction, variable] : llvm::zip(reductions, variables))
    parts.push_back(reduction.load(body, variable));
  auto reduce = scf::ReduceOp::create(body, parts);
  for (auto [reduction, region] : llvm::zip(reductions, reduce.getReductions())) {
    Emitter combiner(emit.getLoc(), &region.front());
    scf::ReduceReturnOp::create(
        combiner, reduction.combine(combiner, region.getArgument(0), region.getArgument(1)));
  }
  for (auto [reduction, total] : llvm::zip(reductions, loop.getResults()))
    emit.store(total, reduction.shared);
  nest.erase();
}

LogicalResult privatizeVariables(Emitter &emit, omp::BlockArgOpenMPOpInterface clauses) {
  auto names = clauses->getAttrOfType<ArrayAttr>("private_syms");
  if (!names)
    return success();
  for (auto [name, shared, own] :
       llvm::zip(names.getAsRange<SymbolRefAttr>(), clauses.getPrivateVars(),
                 clauses.getPrivateBlockArgs())) {
    auto recipe = SymbolTable::lookupNearestSymbolFrom<omp::PrivateClauseOp>(clauses, name);
    if (!isa<LLVM::LLVMPointerType>(own.getType()) ||
        llvm::any_of(recipe->getRegions(), [](Region &r) { return r.getBlocks().size() > 1; }) ||
        !recipe.getDeallocRegion().empty())
      return recipe.emitOpError("must make a plain variable, with no branch and no deallocation");
    Value variable = emit.stackSlot(recipe.getType());
    for (Region *step : {&recipe.getInitRegion(), &recipe.getCopyRegion()})
      if (!step->empty())
        variable = cloneRegion(emit, *step, {shared, variable}).front();
    own.replaceAllUsesWith(variable);
  }
  return success();
}

LogicalResult runOnce(Operation *construct) {
  if (auto linear = construct->getAttrOfType<ArrayAttr>("linear_var_types");
      linear && !linear.empty())
    return construct->emitOpError("with a linear clause cannot be lowered for the CPU");
  Emitter emit(construct);
  SmallVector<Reduction> reductions = reductionsOf(construct);
  SmallVector<Value> variables;
  for (Reduction &reduction : reductions)
    variables.push_back(reduction.privatize(emit));
  if (auto clauses = dyn_cast<omp::BlockArgOpenMPOpInterface>(construct)) {
    if (failed(privatizeVariables(emit, clauses)))
      return failure();
    SmallVector<std::pair<Value, BlockArgument>> pairs;
    clauses.getBlockArgsPairs(pairs);
    for (auto [shared, own] : pairs)
      own.replaceAllUsesWith(shared);
  }
  // A section gets the variables of the sections around it once more.
  if (isa<omp::SectionOp>(construct))
    for (auto [own, outer] : llvm::zip(construct->getRegion(0).getArguments(),
                                       construct->getParentRegion()->getArguments()))
      own.replaceAllUsesWith(outer);
  moveRegion(emit, construct->getRegion(0));
  for (auto [reduction, variable] : llvm::zip(reductions, variables)) {
    Value before = reduction.load(emit, reduction.shared);
    emit.store(reduction.combine(emit, before, reduction.load(emit, variable)), reduction.shared);
  }
  construct->erase();
  return success();
}

Value loadVariable(Emitter &emit, Type type, Value variable) {
  if (isa<MemRefType>(variable.getType()))
    return memref::LoadOp::create(emit, variable, ValueRange());
  return emit.load(type, variable);
}

void storeVariable(Emitter &emit, Value value, Value variable) {
  if (isa<MemRefType>(variable.getType()))
    memref::StoreOp::create(emit, value, variable, ValueRange());
  else
    emit.store(value, variable);
}

/// No loop runs in parallel in a module that has one of these.
void lowerAtomic(Operation *op) {
  Emitter emit(op);
  if (auto read = dyn_cast<omp::AtomicReadOp>(op)) {
    storeVariable(emit, loadVariable(emit, read.getElementType(), read.getX()), read.getV());
  } else if (auto write = dyn_cast<omp::AtomicWriteOp>(op)) {
    storeVariable(emit, write.getExpr(), write.getX());
  } else {
    auto update = cast<omp::AtomicUpdateOp>(op);
    Value before = loadVariable(emit, update.getRegion().getArgument(0).getType(), update.getX());
    storeVariable(emit, cloneRegion(emit, update.getRegion(), before).front(), update.getX());
  }
  op->erase();
}

} // namespace

LogicalResult lowerOpenMp(ModuleOp module) {
  SmallVector<Operation *> constructs;
  module.walk([&](Operation *op) {
    if (isa_and_present<omp::OpenMPDialect>(op->getDialect()) &&
        !op->hasTrait<OpTrait::IsTerminator>())
      constructs.push_back(op);
  });
  const auto isAtomic = llvm::IsaPred<omp::AtomicReadOp, omp::AtomicWriteOp, omp::AtomicUpdateOp>;
  const bool needsOrder = llvm::any_of(constructs, [&](Operation *op) {
    return isAtomic(op) || isa<omp::CriticalOp, omp::OrderedOp, omp::OrderedRegionOp>(op);
  });

  SmallVector<Operation *> recipes;
  for (Operation *op : constructs) {
    if (auto nest = dyn_cast<omp::LoopNestOp>(op))
      lowerLoopNest(nest, needsOrder);
    else if (isAtomic(op))
      lowerAtomic(op);
    else if (isa<omp::BarrierOp, omp::FlushOp, omp::TaskwaitOp, omp::TaskyieldOp, omp::OrderedOp>(
                 op))
      op->erase();
    else if (isa<omp::DeclareReductionOp, omp::PrivateClauseOp, omp::CriticalDeclareOp>(op))
      recipes.push_back(op);
    else if (!isa<omp::ParallelOp, omp::TeamsOp, omp::WsloopOp, omp::SimdOp, omp::DistributeOp,
                  omp::LoopOp, omp::TaskloopOp, omp::MasterOp, omp::SingleOp, omp::CriticalOp,
                  omp::OrderedRegionOp, omp::SectionsOp, omp::SectionOp, omp::TaskOp,
                  omp::TaskgroupOp, omp::AtomicCaptureOp>(op))
      return op->emitOpError("cannot be lowered for the CPU");
    else if (failed(runOnce(op)))
      return failure();
  }
  for (Operation *recipe : recipes)
    recipe->erase();
  return success();
}

} // namespace rt::lower
