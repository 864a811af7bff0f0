#include "compiler/lower/buffer_flow.h"

#include "compiler/lower/records.h"
#include "compiler/lower/symbols.h"
#include "compiler/stages.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/BuiltinDialect.h"

using namespace mlir;

namespace rt::lower {
namespace {

bool isBuffer(Value value) { return isa<BaseMemRefType>(value.getType()); }

bool holdsBuffers(Value value) {
  return isa<BaseMemRefType>(cast<BaseMemRefType>(value.getType()).getElementType());
}

/// Whether `op` wraps a buffer in a value of another kind, such as a GPU's tile descriptor.
bool makesHandle(Operation *op) {
  return isMemoryEffectFree(op) && llvm::any_of(op->getResultTypes(), [](Type type) {
           return !isa<BuiltinDialect>(type.getDialect());
         });
}

template <typename Visitor>
void forEachReturn(FunctionOpInterface function, Visitor visit) {
  for (Block &block : function.getFunctionBody())
    if (block.getTerminator()->hasTrait<OpTrait::ReturnLike>())
      visit(block.getTerminator()->getOperands());
}

} // namespace

bool isOnlyCompared(Value address, int depth) {
  constexpr int kMaxDepth = 6;
  return llvm::all_of(address.getUsers(), [&](Operation *user) {
    if (isa<arith::CmpIOp, index::CmpOp, memref::StoreOp>(user))
      return true;
    return depth < kMaxDepth && isa<arith::AddIOp, arith::SubIOp, arith::IndexCastOp>(user) &&
           isOnlyCompared(user->getResult(0), depth + 1);
  });
}

bool importMayWrite(FunctionOpInterface declaration, unsigned position) {
  if (auto access = declaration.getArgAttrOfType<StringAttr>(position, "bufferization.access"))
    return access.getValue().contains("write");
  // The printers and verifiers of MLIR's runner library only read.
  const StringRef name = userNameOf(declaration);
  return isa<BaseMemRefType>(Record::of(declaration).declared.getInput(position)) &&
         !name.starts_with("printMemref") && !name.starts_with("verifyMemRef");
}

BufferFlow::BufferFlow(Operation *module)
    : symbols_(module),
      anywhere_(anywhereOwner_.addArgument(NoneType::get(module->getContext()), module->getLoc())) {
  for (auto function : module->getRegion(0).getOps<FunctionOpInterface>())
    if (!function->hasAttr(kKernelAttr))
      function.getFunctionBody().walk([&](Operation *op) { visit(op); });
  spread(written_, sources_);
  spread(freed_, soleSources_);
}

DenseSet<Value> BufferFlow::viewsOf(ArrayRef<Value> sources) const {
  DenseSet<Value> reached(sources.begin(), sources.end());
  spread(reached, views_);
  return reached;
}

DenseSet<Value> BufferFlow::sourcesOf(ArrayRef<Value> views) const {
  DenseSet<Value> reached(views.begin(), views.end());
  spread(reached, sources_);
  return reached;
}

void BufferFlow::visit(Operation *op) {
  if (auto address = dyn_cast<func::ConstantOp>(op))
    return exposeFunction(symbols_.lookup<FunctionOpInterface>(address.getValue()));
  if (auto call = dyn_cast<func::CallOp>(op))
    return visitCall(op, symbols_.lookup<FunctionOpInterface>(call.getCallee()));
  if (isa<func::CallIndirectOp>(op))
    return visitUnknownCall(op);
  if (isa<RegionBranchOpInterface, BranchOpInterface>(op))
    return visitControlFlow(op);
  if (isa<RegionBranchTerminatorOpInterface>(op) || op->hasTrait<OpTrait::ReturnLike>() ||
      llvm::none_of(op->getOperands(), isBuffer))
    return;
  visitEffects(op);
}

void BufferFlow::visitCall(Operation *call, FunctionOpInterface callee) {
  const bool isKernel = callee->hasAttr(kKernelAttr);
  for (auto [position, operand] : llvm::enumerate(call->getOperands())) {
    if (!isBuffer(operand))
      continue;
    if (isKernel) {
      if (callee.getArgAttr(position, kWrittenAttr))
        write(operand, call);
    } else if (callee.isExternal()) {
      if (importMayWrite(callee, position))
        written_.insert(operand);
      for (Value result : call->getResults())
        connect(operand, result);
    } else {
      connect(operand, callee.getArgument(position), /*merges=*/false);
    }
  }
  forEachReturn(callee, [&](ValueRange returned) {
    for (auto [value, result] : llvm::zip(returned, call->getResults()))
      connect(value, result);
  });
}

void BufferFlow::visitUnknownCall(Operation *call) {
  for (Value operand : call->getOperands())
    connect(operand, anywhere_);
  for (Value result : call->getResults())
    connect(anywhere_, result);
}

void BufferFlow::exposeFunction(FunctionOpInterface function) {
  if (function.isExternal()) {
    written_.insert(anywhere_);
    return;
  }
  for (Value argument : function.getArguments())
    connect(anywhere_, argument);
  forEachReturn(function, [&](ValueRange returned) {
    for (Value value : returned)
      connect(value, anywhere_);
  });
}

void BufferFlow::visitControlFlow(Operation *op) {
  if (auto regions = dyn_cast<RegionBranchOpInterface>(op)) {
    RegionBranchSuccessorMapping mapping;
    regions.getSuccessorOperandInputMapping(mapping);
    for (auto &[operand, inputs] : mapping)
      for (Value input : inputs)
        connect(operand->get(), input);
    return;
  }
  auto branch = cast<BranchOpInterface>(op);
  for (OpOperand &operand : op->getOpOperands())
    if (auto argument = branch.getSuccessorBlockArgument(operand.getOperandNumber()))
      connect(operand.get(), *argument);
}

void BufferFlow::visitEffects(Operation *op) {
  if (isa<memref::DeallocOp, memref::ReallocOp>(op))
    freed_.insert(op->getOperand(0));
  if (isa<memref::DeallocOp, memref::PrefetchOp>(op))
    return;

  const auto buffers = llvm::filter_to_vector(op->getOperands(), isBuffer);
  const bool throughMemory = llvm::any_of(buffers, holdsBuffers);
  if (throughMemory)
    visitUnknownCall(op);
  for (Value buffer : buffers)
    for (Value result : op->getResults())
      connect(buffer, result, /*merges=*/throughMemory || buffers.size() > 1);

  // Past a raw pointer or an unknown op, the buffer's fate cannot be followed.
  auto effects = getEffectsRecursively(op);
  if (!effects || isa<UnrealizedConversionCastOp>(op) || makesHandle(op) ||
      (isa<memref::ExtractAlignedPointerAsIndexOp>(op) && !isOnlyCompared(op->getResult(0)))) {
    written_.insert_range(buffers);
    return;
  }
  for (const MemoryEffects::EffectInstance &effect : *effects) {
    if (!isa<MemoryEffects::Write>(effect.getEffect()))
      continue;
    if (effect.getValue())
      write(effect.getValue(), op);
    else
      written_.insert_range(buffers);
  }
}

void BufferFlow::connect(Value source, Value view, bool merges) {
  const auto tracked = [&](Value value) { return value == anywhere_ || isBuffer(value); };
  if (!tracked(source) || !tracked(view))
    return;
  views_[source].push_back(view);
  sources_[view].push_back(source);
  if (!merges)
    soleSources_[view].push_back(source);
}

void BufferFlow::write(Value buffer, Operation *writer) {
  written_.insert(buffer);
  if (llvm::is_contained(writer->getOperands(), buffer))
    writers_[buffer].push_back(writer);
}

} // namespace rt::lower
