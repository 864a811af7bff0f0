#include "compiler/memory/buffer_flow.h"

#include "compiler/stages.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace rt {
namespace {

using Origin = Carrier::Origin;

bool isBuffer(Value value) { return isa<BaseMemRefType>(value.getType()); }

bool isSequentialControlFlow(Operation *op) {
  return isa<scf::ForOp, scf::WhileOp, scf::IfOp, scf::IndexSwitchOp, scf::ExecuteRegionOp,
             affine::AffineForOp, affine::AffineIfOp, memref::AllocaScopeOp>(op);
}

/// The buffer that `value` is a view of, or null.
Value viewedBuffer(Value value) {
  auto result = dyn_cast<OpResult>(value);
  if (!result)
    return {};
  Operation *op = result.getOwner();
  if (isa<memref::DistinctObjectsOp>(op))
    return op->getOperand(result.getResultNumber());
  if (isa<memref::TransposeOp, vector::TypeCastOp>(op))
    return op->getOperand(0);
  auto view = dyn_cast<ViewLikeOpInterface>(op);
  return view && isBuffer(view.getViewSource()) ? view.getViewSource() : Value();
}

/// Whether `view` has lost the aligned pointer and element type by which a pool knows a buffer.
bool isDisguised(Value view) {
  for (; view; view = viewedBuffer(view))
    if (isa_and_nonnull<memref::ViewOp, vector::TypeCastOp>(view.getDefiningOp()))
      return true;
  return false;
}

/// Whether an address only goes into comparisons, as in a test for overlap.
bool isOnlyCompared(Value address) {
  SetVector<Operation *> users(address.user_begin(), address.user_end());
  for (size_t i = 0; i < users.size(); ++i) {
    Operation *user = users[i];
    if (isa<arith::CmpIOp>(user))
      continue;
    if (!isa<arith::ArithDialect>(user->getDialect()) && !isa<affine::AffineApplyOp>(user))
      return false;
    users.insert(user->user_begin(), user->user_end());
  }
  return true;
}

/// Whether the op is done with the buffer when it ends.
bool onlyAccesses(OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto pointer = dyn_cast<memref::ExtractAlignedPointerAsIndexOp>(op))
    return isOnlyCompared(pointer);
  // A buffer of buffers keeps what is put into it.
  for (Type type : op->getOperandTypes())
    if (auto holder = dyn_cast<BaseMemRefType>(type);
        holder && holder.getElementType() == use.get().getType())
      return false;
  return isa_and_nonnull<memref::MemRefDialect, linalg::LinalgDialect, vector::VectorDialect,
                         affine::AffineDialect>(op->getDialect()) &&
         !op->hasTrait<OpTrait::IsTerminator>() && !isa<affine::AffineParallelOp>(op);
}

/// What is known of a function before its body is looked at. A host function follows MLIR's
/// convention: it neither keeps nor frees an argument.
CallSummary initialSummary(func::FuncOp function) {
  CallSummary summary;
  summary.arguments.resize(function.getNumArguments());
  summary.results.resize(function.getNumResults());
  if (function.isDeclaration())
    for (CallSummary::Result &result : summary.results) {
      result.mayBeForeign = true;
      result.arguments.insert_range(llvm::seq(function.getNumArguments()));
    }
  return summary;
}

SmallVector<Carrier *> closure(Carrier *start, SmallVector<Carrier *> Carrier::*edges) {
  SetVector<Carrier *, SmallVector<Carrier *>> found;
  found.insert(start);
  for (size_t i = 0; i < found.size(); ++i)
    found.insert_range(found[i]->*edges);
  return found.takeVector();
}

/// Adds what `news` says to `summary`, and tells whether that changed it.
bool learn(CallSummary &summary, const CallSummary &news) {
  CallSummary before = summary;
  for (auto [argument, found] : llvm::zip_equal(summary.arguments, news.arguments)) {
    argument.escapes |= found.escapes;
    argument.freed |= found.freed;
  }
  for (auto [result, found] : llvm::zip_equal(summary.results, news.results)) {
    result.mayBeNew |= found.mayBeNew;
    result.mayBeForeign |= found.mayBeForeign;
    result.arguments.insert_range(found.arguments);
    result.twins.insert_range(found.twins);
  }
  return summary != before;
}

} // namespace

SmallVector<Carrier *> Carrier::reach() { return closure(this, &Carrier::targets); }

Region *taskOf(Region *region) {
  while (isSequentialControlFlow(region->getParentOp()) ||
         isa<linalg::LinalgOp>(region->getParentOp()))
    region = region->getParentRegion();
  return region;
}

SmallVector<Operation *> exitsOf(Region &region) {
  SmallVector<Operation *> exits;
  for (Block &block : region)
    if (block.hasNoSuccessors())
      exits.push_back(&block.back());
  return exits;
}

CallSummaries summarizeCalls(ModuleOp module) {
  DenseMap<StringRef, SetVector<func::FuncOp>> callers;
  CallSummaries summaries;
  for (auto function : module.getOps<func::FuncOp>()) {
    summaries[function.getName()] = initialSummary(function);
    function.walk([&](func::CallOp call) { callers[call.getCallee()].insert(function); });
  }
  SetVector<func::FuncOp> pending;
  pending.insert_range(module.getOps<func::FuncOp>());
  while (!pending.empty()) {
    func::FuncOp function = pending.pop_back_val();
    auto called = callers.find(function.getName());
    if (called == callers.end() || function.isDeclaration() || function->hasAttr(kKernelAttr))
      continue;
    if (learn(summaries[function.getName()], BufferFlow(function, summaries).summarize()))
      pending.insert_range(called->second);
  }
  return summaries;
}

BufferFlow::BufferFlow(func::FuncOp function, const CallSummaries &summaries)
    : function(function), summaries(summaries) {
  for (BlockArgument argument : function.getArguments())
    if (isBuffer(argument))
      carrierOf(argument).origin = Origin::Argument;
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) { visit(op); });
  for (bool Carrier::*flag : {&Carrier::escapes, &Carrier::freed, &Carrier::returned})
    propagate(flag);
}

Carrier &BufferFlow::carrierOf(Value buffer) {
  while (Value viewed = viewedBuffer(buffer))
    buffer = viewed;
  Carrier *&carrier = carrierByValue[buffer];
  if (!carrier) {
    carrier = &allCarriers.emplace_back();
    carrier->value = buffer;
  }
  return *carrier;
}

void BufferFlow::connect(Value from, Value to) {
  if (!isBuffer(from) || !isBuffer(to))
    return;
  Carrier &source = carrierOf(from), &target = carrierOf(to);
  source.escapes |= isDisguised(from);
  source.targets.push_back(&target);
  target.sources.push_back(&source);
  if (target.origin == Origin::Foreign && !to.getDefiningOp<func::CallOp>())
    target.origin = Origin::Merge;
}

void BufferFlow::visit(Operation *op) {
  for (OpOperand &use : op->getOpOperands())
    if (isBuffer(use.get())) {
      Carrier &carrier = carrierOf(use.get());
      carrier.uses.push_back(&use);
      // The body of an async op may run after the op has ended.
      for (Region *region = op->getParentRegion(); region != carrier.value.getParentRegion();
           region = region->getParentRegion())
        carrier.escapes |= region->getParentOp()->getName().getDialectNamespace() == "async";
    }

  if (isa<memref::AllocOp, memref::AllocaOp>(op)) {
    carrierOf(op->getResult(0)).origin = Origin::Allocation;
  } else if (isa<memref::DeallocOp>(op)) {
    carrierOf(op->getOperand(0)).freed = true;
  } else if (auto call = dyn_cast<func::CallOp>(op); call && summaries.contains(call.getCallee())) {
    visitCall(call);
  } else if (auto select = dyn_cast<arith::SelectOp>(op)) {
    connect(select.getTrueValue(), select);
    connect(select.getFalseValue(), select);
  } else if (auto branch = dyn_cast<BranchOpInterface>(op)) {
    for (OpOperand &operand : op->getOpOperands())
      if (auto argument = branch.getSuccessorBlockArgument(operand.getOperandNumber()))
        connect(operand.get(), *argument);
  } else if (isSequentialControlFlow(op)) {
    RegionBranchSuccessorMapping flows;
    cast<RegionBranchOpInterface>(op).getSuccessorOperandInputMapping(flows);
    // The map's order would differ from run to run.
    auto connectOperands = [&](Operation *from) {
      for (OpOperand &operand : from->getOpOperands())
        for (Value input : flows.lookup(&operand))
          connect(operand.get(), input);
    };
    connectOperands(op);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        connectOperands(block.getTerminator());
  } else if (!op->hasTrait<OpTrait::IsTerminator>() ||
             !isSequentialControlFlow(op->getParentOp())) {
    visitOther(op);
  }
}

void BufferFlow::visitCall(func::CallOp call) {
  const CallSummary &summary = summaries.at(call.getCallee());
  for (auto [operand, argument] : llvm::zip_equal(call.getOperands(), summary.arguments))
    if (isBuffer(operand)) {
      carrierOf(operand).escapes |= argument.escapes;
      carrierOf(operand).freed |= argument.freed;
    }
  for (auto [value, result] : llvm::zip_equal(call.getResults(), summary.results)) {
    if (!isBuffer(value))
      continue;
    Carrier &carrier = carrierOf(value);
    carrier.origin = result.mayBeForeign ? Origin::Foreign
                     : result.mayBeNew   ? Origin::Call
                                         : Origin::Merge;
    for (unsigned argument : result.arguments)
      connect(call.getOperand(argument), value);
    for (unsigned twin : result.twins) {
      connect(call.getResult(twin), value);
      connect(value, call.getResult(twin));
    }
  }
}

void BufferFlow::visitOther(Operation *op) {
  for (OpOperand &use : op->getOpOperands()) {
    if (!isBuffer(use.get()))
      continue;
    Carrier &carrier = carrierOf(use.get());
    if (isa<func::ReturnOp>(op)) {
      carrier.returned = true;
      carrier.escapes |= isDisguised(use.get());
    } else if (!onlyAccesses(use)) {
      carrier.escapes = true;
    }
  }
}

void BufferFlow::propagate(bool Carrier::*flag) {
  SmallVector<Carrier *> pending;
  for (Carrier &carrier : allCarriers)
    if (carrier.*flag)
      pending.push_back(&carrier);
  while (!pending.empty())
    for (Carrier *source : pending.pop_back_val()->sources)
      if (!std::exchange(source->*flag, true))
        pending.push_back(source);
}

CallSummary BufferFlow::summarize() {
  CallSummary summary = initialSummary(function);
  for (auto [value, argument] : llvm::zip_equal(function.getArguments(), summary.arguments))
    if (isBuffer(value))
      argument = {carrierOf(value).escapes, carrierOf(value).freed};

  for (auto exit : function.getOps<func::ReturnOp>()) {
    DenseMap<Carrier *, SmallVector<unsigned>> resultsOf;
    for (auto [position, value] : llvm::enumerate(exit.getOperands())) {
      if (!isBuffer(value))
        continue;
      CallSummary::Result &result = summary.results[position];
      for (Carrier *source : closure(&carrierOf(value), &Carrier::sources)) {
        if (source->origin == Origin::Merge)
          continue;
        if (source->origin == Origin::Argument) {
          result.arguments.insert(cast<BlockArgument>(source->value).getArgNumber());
          result.mayBeForeign |= source->escapes;
          continue;
        }
        (source->isOurs() ? result.mayBeNew : result.mayBeForeign) = true;
        SmallVector<unsigned> &earlier = resultsOf[source];
        if (source->isOurs())
          result.twins.insert_range(earlier);
        earlier.push_back(position);
      }
    }
  }
  return summary;
}

} // namespace rt
