// A thread cannot leave a kernel while others wait for it at a barrier. So one that fails a check
// goes on, does nothing that may be unsafe, and fills in the abi::DeviceFault at its end.
//
//   rt.check %ok, "..."(%i)           scf.if %healthy and not %ok { <keep the check's number, %i> }
//   %x = memref.load %b[%i]    ==>    %x = scf.if %healthy { memref.load %b[%i] } else { 0 }
//   gpu.barrier                       gpu.barrier
//
// Where what it skipped may decide its way to a barrier, the workgroup first learns of the failure,
// and then leaves the loop or the branch together.

#include "artifact/abi.h"
#include "compiler/checks/divisions.h"
#include "compiler/device/arguments.h"
#include "compiler/device/barrier_control.h"
#include "compiler/device/passes.h"
#include "compiler/device/records.h"
#include "compiler/dialect/rt_dialect.h"
#include "compiler/lower/loops.h"
#include "compiler/lower/messages.h"
#include "compiler/stages.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using rt::lower::collect;
using rt::lower::Emitter;

namespace rt::device {
namespace {

using arith::CmpIPredicate;

constexpr size_t kMaxValues = std::size(abi::DeviceFault{}.values);

/// Whether other threads may wait for this one in `root`. That is so of any vendor's op.
bool holdsCollective(Operation *root) {
  const WalkResult result = root->walk([](Operation *op) {
    const StringRef dialect = op->getName().getDialectNamespace();
    const bool isAlone =
        dialect == "gpu"
            ? isa<gpu::GPUFuncOp, gpu::PrintfOp, gpu::ReturnOp>(op) ||
                  (op->getNumOperands() == 0 && isPure(op))
            : llvm::is_contained({"affine", "arith", "builtin", "cf", "complex", "index", "llvm",
                                  "math", "memref", "rt", "scf", "ub", "vector"},
                                 dialect);
    return isAlone ? WalkResult::advance() : WalkResult::interrupt();
  });
  return result.wasInterrupted();
}

bool holdsCheck(Operation *root) {
  return root->walk([](ir::CheckOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

/// What a skipped op gives. It may be branched on, which poison may not.
Value placeholder(Emitter &emit, Type type) {
  if (auto complex = dyn_cast<ComplexType>(type)) {
    Value zero = placeholder(emit, complex.getElementType());
    return complex::CreateOp::create(emit, type, zero, zero);
  }
  if (TypedAttr zero = emit.getZeroAttr(type); arith::ConstantOp::isBuildableWith(zero, type))
    return arith::ConstantOp::create(emit, zero);
  if (isa<LLVM::LLVMPointerType>(type))
    return LLVM::ZeroOp::create(emit, type);
  return ub::PoisonOp::create(emit, type);
}

SmallVector<Value> placeholders(Emitter &emit, TypeRange types) {
  return llvm::map_to_vector(types, [&](Type type) { return placeholder(emit, type); });
}

/// The check's format, with no more `%d` than a fault has room for.
std::string messageOf(ir::CheckOp check) {
  std::string message =
      lower::escapePercents(lower::placeOf(check.getLoc())) + check.getMessage().str();
  size_t holes = 0;
  for (size_t at = message.find('%'); at != std::string::npos; at = message.find('%', at + 2))
    if (message[at + 1] == 'd' && ++holes > kMaxValues)
      message.replace(at, 2, "..");
  llvm::replace(message, '\0', ' ');
  return message;
}

class KernelGuard {
public:
  KernelGuard(gpu::GPUFuncOp kernel, std::vector<std::string> &messages)
      : kernel_(kernel), messages_(messages), isCollective_(holdsCollective(kernel)) {}

  void run() {
    SmallVector<Operation *> ops;
    SmallVector<Operation *> leavable;
    SmallVector<Operation *> stranding;
    kernel_.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (op != kernel_)
        ops.push_back(op);
      if (op->getNumRegions() != 0 && !holdsCollective(op) && holdsCheck(op))
        leavable.push_back(op);
      if (mayStrandThreads(op))
        stranding.push_back(op);
      return isa<vector::MaskOp, memref::GenericAtomicRMWOp>(op) ? WalkResult::skip()
                                                                 : WalkResult::advance();
    });
    begin();
    for (Operation *op : ops)
      guard(op);
    for (Operation *op : llvm::reverse(leavable))
      leaveEarly(op);
    for (Operation *op : stranding)
      leaveTogether(op);
    for (auto done : collect<gpu::ReturnOp>(kernel_))
      report(done);
  }

private:
  /// The state is zero, or the number of the check that failed, or negative after another thread's.
  void begin() {
    Emitter emit(&kernel_.front().front());
    const unsigned position = kernel_.getNumArguments();
    (void)kernel_.insertArgument(position, deviceAddressType(emit.getContext()),
                                 emit.getDictionaryAttr({{kFaultAttr, emit.getUnitAttr()}}),
                                 emit.getLoc());
    fault_ = kernel_.getArgument(position);
    state_ = memref::AllocaOp::create(emit, MemRefType::get({}, emit.getI32Type()));
    Value before = LLVM::LoadOp::create(emit, emit.getI32Type(), fault_, alignof(int32_t));
    setState(emit, arith::SubIOp::create(emit, emit.i32(0), before));
    kernel_.walk([&](ir::CheckOp check) {
      while (values_.size() < std::min(check.getValues().size(), kMaxValues)) {
        values_.push_back(memref::AllocaOp::create(emit, MemRefType::get({}, emit.getI64Type())));
        memref::StoreOp::create(emit, emit.i64(0), values_.back(), ValueRange());
      }
    });
  }

  Value state(Emitter &emit) { return memref::LoadOp::create(emit, state_, ValueRange()); }
  void setState(Emitter &emit, Value value) {
    memref::StoreOp::create(emit, value, state_, ValueRange());
  }
  Value isHealthy(Emitter &emit) {
    Value current = state(emit);
    return arith::CmpIOp::create(emit, CmpIPredicate::eq, current, emit.i32(0));
  }
  Value andHealthy(Emitter &emit, Value condition) {
    return arith::AndIOp::create(emit, condition, isHealthy(emit));
  }

  void guard(Operation *op) {
    Emitter emit(op);
    if (auto check = dyn_cast<ir::CheckOp>(op))
      return keepFailure(emit, check);
    if (isa<ub::UnreachableOp>(op))
      return (void)leave(emit, op->getParentOp()), op->erase();
    if (checks::isIntegerDivision(op))
      return keepPositive(emit, op->getOpOperand(1));
    if (auto loop = dyn_cast<scf::ForOp>(op))
      return keepPositive(emit, loop.getStepMutable());
    if (op->hasAttr(kUncheckedAttr) || isMemoryEffectFree(op) || holdsCollective(op) ||
        isa<scf::SCFDialect>(op->getDialect()) ||
        isa<memref::AllocaOp, memref::AllocaScopeOp, LLVM::AllocaOp>(op) ||
        op->hasTrait<OpTrait::IsTerminator>())
      return;
    auto load = dyn_cast<memref::LoadOp>(op);
    runOnlyIf(emit,
              isCollective_ && load && isWhole(load.getMemRef()) ? isInBounds(emit, load)
                                                                 : isHealthy(emit),
              op);
  }

  void keepFailure(Emitter &emit, ir::CheckOp check) {
    const std::string message = messageOf(check);
    auto known = llvm::find(messages_, message);
    if (known == messages_.end())
      known = messages_.insert(known, message);
    Value fails =
        arith::XOrIOp::create(emit, check.getCondition(), arith::ConstantIntOp::create(emit, 1, 1));
    emit.setInsertionPoint(scf::IfOp::create(emit, andHealthy(emit, fails)).thenYield());
    setState(emit, emit.i32(static_cast<int32_t>(known - messages_.begin() + 1)));
    for (auto [value, slot] : llvm::zip(check.getValues(), values_))
      memref::StoreOp::create(emit, value, slot, ValueRange());
    check.erase();
  }

  /// A failed thread still gets the results that are safe: they may decide its way to a barrier.
  void keepPositive(Emitter &emit, OpOperand &operand) {
    Value value = operand.get();
    if (APInt known; matchPattern(value, m_ConstantInt(&known)) && known.isStrictlyPositive())
      return;
    Value one = arith::ConstantOp::create(emit, emit.getOneAttr(value.getType()));
    Value positive = arith::MaxSIOp::create(emit, value, one);
    operand.set(arith::SelectOp::create(emit, isHealthy(emit), value, positive));
  }

  /// Whether no check vouches for the buffer's sizes, as one does for a view's.
  bool isWhole(Value buffer) {
    auto argument = dyn_cast<BlockArgument>(buffer);
    return argument && argument.getOwner() == &kernel_.front();
  }

  static Value isInBounds(Emitter &emit, memref::LoadOp load) {
    Value all = arith::ConstantIntOp::create(emit, 1, 1);
    for (auto [dimension, index] : llvm::enumerate(load.getIndices())) {
      Value size = emit.createOrFold<memref::DimOp>(load.getMemRef(), dimension);
      all = emit.createOrFold<arith::AndIOp>(
          arith::CmpIOp::create(emit, CmpIPredicate::ult, index, size), all);
    }
    return all;
  }

  static void runOnlyIf(Emitter &emit, Value condition, Operation *op) {
    const bool hasResults = op->getNumResults() != 0;
    auto choice = scf::IfOp::create(emit, op->getResultTypes(), condition, /*addThenBlock=*/true,
                                    /*addElseBlock=*/hasResults);
    op->replaceAllUsesWith(choice);
    emit.setInsertionPointToEnd(choice.thenBlock());
    op->moveBefore(scf::YieldOp::create(emit, op->getResults()));
    if (!hasResults)
      return;
    emit.setInsertionPointToEnd(choice.elseBlock());
    scf::YieldOp::create(emit, placeholders(emit, op->getResultTypes()));
  }

  /// A loop that has run off its buffer might otherwise never end.
  void leaveEarly(Operation *op) {
    if (auto counted = dyn_cast<scf::ForOp>(op))
      op = lower::toWhile(counted);
    if (auto loop = dyn_cast<scf::WhileOp>(op)) {
      scf::ConditionOp test = loop.getConditionOp();
      Emitter emit(test);
      test.getConditionMutable().assign(andHealthy(emit, test.getCondition()));
    } else if (isa<gpu::GPUFuncOp, scf::ExecuteRegionOp>(op) && !op->getRegion(0).hasOneBlock()) {
      leaveAtEachBranch(op);
    }
  }

  void leaveTogether(Operation *op) {
    auto loop = dyn_cast<scf::WhileOp>(op);
    Emitter emit(loop ? loop.getConditionOp() : op);
    Value goesOn = areAllHealthy(emit);
    if (!loop)
      return runOnlyIf(emit, goesOn, op);
    scf::ConditionOp test = loop.getConditionOp();
    test.getConditionMutable().assign(arith::AndIOp::create(emit, test.getCondition(), goesOn));
  }

  /// The same for each thread of the workgroup. If it does not hold, no thread stays healthy.
  Value areAllHealthy(Emitter &emit) {
    if (!alarm_) {
      Emitter start(&kernel_.front().front());
      alarm_ = kernel_.addWorkgroupAttribution(
          MemRefType::get({}, start.getI32Type(), AffineMap(),
                          start.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup)),
          start.getLoc());
      memref::StoreOp::create(start, start.i32(0), alarm_, ValueRange());
      gpu::BarrierOp::create(start);
    }
    Value healthy = isHealthy(emit);
    Emitter failed(scf::IfOp::create(emit, healthy, /*withElseRegion=*/true).elseYield());
    memref::StoreOp::create(failed, failed.i32(-1), alarm_, ValueRange());
    gpu::BarrierOp::create(emit);
    Value alarm = memref::LoadOp::create(emit, alarm_, ValueRange());
    gpu::BarrierOp::create(emit);
    setState(emit, arith::SelectOp::create(emit, healthy, alarm, state(emit)));
    return isHealthy(emit);
  }

  void leaveAtEachBranch(Operation *owner) {
    Region &region = owner->getRegion(0);
    const SmallVector<Block *> blocks = llvm::to_vector(llvm::make_pointer_range(region));
    Block *exit = &region.emplaceBlock();
    Emitter last(owner->getLoc(), exit);
    leave(last, owner);
    for (Block *block : blocks) {
      if (block->hasNoSuccessors())
        continue;
      Block *branch = block->splitBlock(block->getTerminator());
      Emitter emit(owner->getLoc(), block);
      cf::CondBranchOp::create(emit, isHealthy(emit), branch, exit);
    }
  }

  /// Ends a block of the kernel, or of an scf.execute_region.
  static void leave(Emitter &emit, Operation *owner) {
    if (isa<gpu::GPUFuncOp>(owner))
      gpu::ReturnOp::create(emit);
    else
      scf::YieldOp::create(emit, placeholders(emit, owner->getResultTypes()));
  }

  void report(gpu::ReturnOp done) {
    Emitter emit(done);
    Value check = state(emit);
    Value zero = emit.i32(0);
    Value failed = arith::CmpIOp::create(emit, CmpIPredicate::sgt, check, zero);
    emit.setInsertionPoint(scf::IfOp::create(emit, failed).thenYield());
    Value claim =
        LLVM::AtomicCmpXchgOp::create(emit, fault_, zero, check, LLVM::AtomicOrdering::monotonic,
                                      LLVM::AtomicOrdering::monotonic);
    Value isFirst = LLVM::ExtractValueOp::create(emit, claim, 1);
    emit.setInsertionPoint(scf::IfOp::create(emit, isFirst).thenYield());
    for (auto [position, slot] : llvm::enumerate(values_)) {
      const auto word =
          static_cast<int32_t>(offsetof(abi::DeviceFault, values) / sizeof(int64_t) + position);
      Value address = LLVM::GEPOp::create(emit, fault_.getType(), emit.getI64Type(), fault_,
                                          ArrayRef<LLVM::GEPArg>{word});
      LLVM::StoreOp::create(emit, memref::LoadOp::create(emit, slot, ValueRange()), address,
                            alignof(int64_t));
    }
  }

  gpu::GPUFuncOp kernel_;
  std::vector<std::string> &messages_;
  bool isCollective_;
  Value fault_;
  Value state_;
  /// In workgroup memory: zero, or negative once a thread has told of its failure.
  Value alarm_;
  SmallVector<Value> values_;
};

} // namespace

LogicalResult recordFaults(ModuleOp module) {
  gpu::GPUModuleOp kernels = offloadedKernelsOf(module);
  if (!kernels)
    return success();
  std::vector<std::string> messages;
  for (auto kernel : kernels.getOps<gpu::GPUFuncOp>()) {
    if (!holdsCheck(kernel))
      continue;
    if (failed(structureAroundBarriers(kernel)))
      return failure();
    KernelGuard(kernel, messages).run();
  }
  noteFaultMessages(module, messages);
  return success();
}

} // namespace rt::device
