// Tells the engine before host code touches a buffer that may be on the device: an argument, or one
// that reaches a kernel.
//
//   call @rt.launch(%b)                         call @rt.launch(%b)
//   scf.for { memref.load %b[%i] }     ==>      rt.use_on_host <the bytes of %b>
//                                               scf.for { memref.load %b[%i] }

#include "compiler/device/buffers.h"
#include "compiler/device/launch_graph.h"
#include "compiler/device/passes.h"
#include "compiler/device/target.h"
#include "compiler/dialect/rt_dialect.h"
#include "compiler/lower/buffer_flow.h"
#include "compiler/lower/records.h"
#include "compiler/stages.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace rt::device {
namespace {

enum class Access : uint8_t { None, Read, Write };

bool isBuffer(Value value) { return isa<BaseMemRefType>(value.getType()); }

/// Whether host code may use the buffer at any later time, unseen.
bool takesRawPointer(Operation *op) {
  return isa<UnrealizedConversionCastOp>(op) || (isa<memref::ExtractAlignedPointerAsIndexOp>(op) &&
                                                 !lower::isOnlyCompared(op->getResult(0)));
}

/// The buffer that holds all of a view's elements; null if there is no telling.
Value wholeOf(Value view) {
  Operation *op = view.getDefiningOp();
  const bool isWithin =
      isa_and_present<memref::SubViewOp, memref::CastOp, memref::ExpandShapeOp,
                      memref::CollapseShapeOp, memref::TransposeOp, memref::ViewOp,
                      memref::AssumeAlignmentOp, vector::TypeCastOp>(op) ||
      (isa_and_present<memref::ReinterpretCastOp>(op) && op->hasAttr(kUncheckedAttr));
  return isWithin ? op->getOperand(0) : Value();
}

class HostUses {
public:
  explicit HostUses(ModuleOp module) : symbols_(module), graph_(module) {
    const lower::BufferFlow flow(module);
    SmallVector<Value> sources = llvm::to_vector(flow.sourcesOf(graph_.launchedBuffers()));
    SmallVector<Value> exposed;
    DenseSet<StringRef> launchedGlobals;
    for (Value source : sources)
      if (auto use = source.getDefiningOp<memref::GetGlobalOp>())
        launchedGlobals.insert(use.getName());
    for (auto function : module.getOps<FunctionOpInterface>()) {
      if (function->hasAttr(kKernelAttr))
        continue;
      function.walk([&](Operation *op) {
        auto global = dyn_cast<memref::GetGlobalOp>(op);
        // An entry makes its arguments by casts.
        if (isa<UnrealizedConversionCastOp>(op) ||
            (global && launchedGlobals.contains(global.getName())))
          llvm::append_range(sources, op->getResults());
        if (takesRawPointer(op) && !function->hasAttr(lower::kEntryAttr))
          llvm::append_range(exposed, op->getOperands());
      });
    }
    llvm::erase_if(sources, [&](Value source) { return isConstant(source); });
    onDevice_ = flow.viewsOf(sources);
    exposed_ = flow.viewsOf(llvm::to_vector(flow.sourcesOf(exposed)));
  }

  void syncIn(FunctionOpInterface function) {
    // The callers of a CPU kernel answer for it, and a launch's stub only describes its buffers.
    const bool isKernel = function->hasAttr(kKernelAttr);
    if (function->hasAttr(lower::kEntryAttr) || function.isExternal() ||
        (isKernel &&
         (!graph_.launches(function) || !function.front().getOps<ir::LaunchOp>().empty())))
      return;
    SmallVector<Operation *> ops;
    function.getFunctionBody().walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
    for (Operation *op : ops) {
      for (OpOperand &operand : op->getOpOperands())
        if (isBuffer(operand.get()) && (isKernel || onDevice_.contains(operand.get())))
          syncBefore(op, operand.get(), accessOf(operand));
      if (graph_.launches(op))
        synced_.erase(op->getBlock());
    }
  }

  void syncRawPointers() {
    for (Operation *call : graph_.kernelCalls())
      for (Value operand : call->getOperands())
        if (isBuffer(operand) && exposed_.contains(operand))
          emitUse(call->getNextNode(), operand, Access::Write);
  }

private:
  bool isConstant(Value buffer) const {
    auto use = buffer.getDefiningOp<memref::GetGlobalOp>();
    return use && symbols_.lookup<memref::GlobalOp>(use.getName()).getConstant();
  }

  Access accessOf(OpOperand &operand) const {
    Operation *op = operand.getOwner();
    if (auto call = dyn_cast<func::CallOp>(op))
      return accessOfCall(call, operand.getOperandNumber());
    if (takesRawPointer(op))
      return Access::Write;
    if (isa<memref::DeallocOp, memref::PrefetchOp, RegionBranchOpInterface>(op) ||
        op->hasTrait<OpTrait::IsTerminator>())
      return Access::None;
    auto effects = getEffectsRecursively(op);
    if (!effects)
      return Access::Write;
    Access access = Access::None;
    for (const MemoryEffects::EffectInstance &effect : *effects)
      if (!effect.getValue() || effect.getValue() == operand.get())
        access = std::max(access, isa<MemoryEffects::Read>(effect.getEffect()) ? Access::Read
                                                                               : Access::Write);
    return access;
  }

  Access accessOfCall(func::CallOp call, unsigned position) const {
    auto callee = symbols_.lookup<FunctionOpInterface>(call.getCallee());
    if (callee.isExternal())
      return lower::importMayWrite(callee, position) ? Access::Write : Access::Read;
    if (!callee->hasAttr(kKernelAttr) || graph_.launches(callee))
      return Access::None;
    return callee.getArgAttr(position, kWrittenAttr) ? Access::Write : Access::Read;
  }

  void syncBefore(Operation *op, Value buffer, Access access) {
    if (access == Access::None)
      return;
    while (buffer.getDefiningOp<memref::ReinterpretCastOp>() && wholeOf(buffer))
      buffer = wholeOf(buffer);
    if (isa<vector::MaskOp>(op->getParentOp()))
      op = op->getParentOp();
    hoist(op, buffer);
    for (Operation *around = op; !isa<FunctionOpInterface>(around); around = around->getParentOp())
      if (synced_[around->getBlock()].lookup(buffer) >= access)
        return;
    synced_[op->getBlock()][buffer] = access;
    emitUse(op, buffer, access);
  }

  /// Moves `op` out to the outermost loop that holds no launch, and `buffer` to what is known
  /// there.
  void hoist(Operation *&op, Value &buffer) const {
    Value whole = buffer;
    for (Operation *around = op->getParentOp();
         !isa<FunctionOpInterface>(around) && !graph_.launches(around);
         around = around->getParentOp()) {
      while (whole && around->isAncestor(whole.getParentRegion()->getParentOp()))
        whole = wholeOf(whole);
      if (!whole)
        return;
      if (isa<LoopLikeOpInterface>(around))
        std::tie(op, buffer) = std::pair(around, whole);
    }
  }

  static void emitUse(Operation *before, Value buffer, Access access) {
    // rt-lower names what it cannot do with any other layout.
    if (auto type = dyn_cast<MemRefType>(buffer.getType()); type && !type.isStrided())
      return;
    lower::Emitter emit(before);
    const ByteRange range = byteRangeOf(emit, buffer);
    ir::UseOnHostOp::create(emit, range.begin, range.end, access == Access::Write);
  }

  SymbolTable symbols_;
  LaunchGraph graph_;
  DenseSet<Value> onDevice_;
  DenseSet<Value> exposed_;
  /// What each block has asked for since its last launch.
  DenseMap<Block *, DenseMap<Value, Access>> synced_;
};

} // namespace

LogicalResult syncHostUses(ModuleOp module) {
  if (!targetOf(module))
    return success();
  HostUses uses(module);
  for (auto function : module.getOps<FunctionOpInterface>())
    uses.syncIn(function);
  uses.syncRawPointers();
  return success();
}

} // namespace rt::device
