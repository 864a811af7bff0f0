// Bounds the stack that a function takes, and checks for room where a bound is not enough.
//
//   a small alloca           ==>  one alloca at the function's start, even if it was in a loop
//   a large or dynamic one   ==>  rt.allocate, released when it runs again or the function returns
//   one whose memory a later iteration still uses stays, behind a check of rt.stack_room

#include "artifact/abi.h"
#include "compiler/dialect/rt_dialect.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/messages.h"
#include "compiler/lower/records.h"
#include "compiler/lower/steps.h"
#include "compiler/lower/symbols.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/RegionGraphTraits.h"
#include "llvm/ADT/SCCIterator.h"

using namespace mlir;

namespace rt::lower {
namespace {

/// A function checks the stack once its frame is made, so the frame must fit in the reserve, with
/// room left to report the failure.
constexpr int64_t kMaxFrameBytes = abi::kStackReserve / 2;
/// A larger frame is checked, and kept from merging into its callers'.
constexpr int64_t kMaxUncheckedBytes = abi::kStackReserve / 16;

/// Finds a set of functions that every cycle of calls passes through.
class RecursionFinder {
public:
  explicit RecursionFinder(ModuleOp module) : symbols_(module) {
    for (Operation &op : *module.getBody())
      visit(&op);
  }

  bool contains(Operation *function) const { return recursive_.contains(function); }

private:
  void visit(Operation *caller) {
    if (!visited_.insert(caller).second)
      return;
    active_.insert(caller);
    forEachReference(caller, [&](Operation *use, StringAttr name) {
      auto callee = symbols_.lookup<LLVM::LLVMFuncOp>(name);
      if (!callee)
        return;
      const bool calledUnseen = !isDirectCall(use) && makesCalls(callee);
      if (calledUnseen || active_.contains(callee))
        recursive_.insert(callee);
      visit(callee);
    });
    active_.erase(caller);
  }

  static bool makesCalls(LLVM::LLVMFuncOp function) {
    return function.walk([](LLVM::CallOp) { return WalkResult::interrupt(); }).wasInterrupted();
  }

  SymbolTable symbols_;
  DenseSet<Operation *> visited_;
  DenseSet<Operation *> active_;
  DenseSet<Operation *> recursive_;
};

bool mayHoldAddress(Value value) {
  return isa<LLVM::LLVMPointerType, LLVM::LLVMStructType, LLVM::LLVMArrayType>(value.getType());
}

LLVM::AllocaOp slotBehind(Value pointer) {
  while (auto step = pointer.getDefiningOp<LLVM::GEPOp>())
    pointer = step.getBase();
  return pointer.getDefiningOp<LLVM::AllocaOp>();
}

/// Whether the memory's address can be seen after `alloca` has run again: through an argument of a
/// block that it does not dominate, or through memory that is older than it.
bool outlivesIteration(LLVM::AllocaOp alloca, DominanceInfo &dominance) {
  SetVector<Value> carriers;
  carriers.insert(alloca);
  for (size_t next = 0; next < carriers.size(); ++next) {
    for (OpOperand &use : Value(carriers[next]).getUses()) {
      Operation *user = use.getOwner();
      if (auto branch = dyn_cast<BranchOpInterface>(user)) {
        auto argument = branch.getSuccessorBlockArgument(use.getOperandNumber());
        if (!argument || !dominance.properlyDominates(alloca->getBlock(), argument->getOwner()))
          return true;
        carriers.insert(*argument);
      } else if (auto store = dyn_cast<LLVM::StoreOp>(user);
                 store && &use == &store.getValueMutable()) {
        LLVM::AllocaOp holder = slotBehind(store.getAddr());
        if (!holder || !dominance.dominates(alloca->getBlock(), holder->getBlock()))
          return true;
        carriers.insert(holder);
      }
      carriers.insert_range(llvm::make_filter_range(user->getResults(), mayHoldAddress));
    }
  }
  return false;
}

/// Follows the constant arithmetic by which upstream computes a static buffer's size.
std::optional<int64_t> constantOf(Value value) {
  APInt constant;
  if (matchPattern(value, m_ConstantInt(&constant)))
    return constant.trySExtValue();
  auto product = value.getDefiningOp<LLVM::MulOp>();
  auto left = product ? constantOf(product.getLhs()) : std::nullopt;
  auto right = left ? constantOf(product.getRhs()) : std::nullopt;
  int64_t result = 0;
  return right && !llvm::MulOverflow(*left, *right, result) ? std::optional(result) : std::nullopt;
}

class StackBounder {
public:
  explicit StackBounder(LLVM::LLVMFuncOp function) : function_(function) {}

  void run(bool isRecursive) {
    const auto allocas = collect<LLVM::AllocaOp>(function_);
    const DenseSet<Block *> loops = allocas.empty() ? DenseSet<Block *>() : blocksInLoops();
    DominanceInfo dominance(function_);
    DenseSet<Operation *> carried;
    for (LLVM::AllocaOp alloca : allocas)
      if (loops.contains(alloca->getBlock()) && outlivesIteration(alloca, dominance))
        carried.insert(alloca);

    for (LLVM::AllocaOp alloca : allocas) {
      if (carried.contains(alloca))
        checkRoomFor(alloca);
      else if (!hoist(alloca))
        moveToHeap(alloca, loops.contains(alloca->getBlock()));
    }
    if (frameBytes_ > kMaxUncheckedBytes) {
      function_.setAlwaysInline(false);
      function_.setNoInline(true);
    }
    if (isRecursive || frameBytes_ > kMaxUncheckedBytes)
      checkDepth();
  }

private:
  DenseSet<Block *> blocksInLoops() {
    DenseSet<Block *> blocks;
    for (auto component = llvm::scc_begin(&function_.getBody()); !component.isAtEnd(); ++component)
      if (component.hasCycle())
        blocks.insert_range(*component);
    return blocks;
  }

  Emitter atStart() {
    Emitter emit(&function_.front().front());
    emit.setLoc(function_.getLoc());
    return emit;
  }

  bool hoist(LLVM::AllocaOp alloca) {
    const std::optional<int64_t> count = constantOf(alloca.getArraySize());
    const int64_t elementBytes = std::max<int64_t>(storageSize(alloca.getElemType()), 1);
    // Descriptors and the like stay whatever the total, so that LLVM can keep them in registers.
    constexpr int64_t kAlwaysFits = 256;
    const int64_t room = std::max(kMaxFrameBytes - frameBytes_, kAlwaysFits);
    if (!count || *count < 0 || *count > room / elementBytes)
      return false;
    frameBytes_ += *count * elementBytes;
    Value size = atStart().i64(*count);
    alloca.getArraySizeMutable().set(size);
    alloca->moveAfter(size.getDefiningOp());
    return true;
  }

  /// Saturates, so that a count that is negative or too large is refused like any other.
  static Value bytesOf(Emitter &emit, LLVM::AllocaOp alloca) {
    Value count = alloca.getArraySize();
    if (count.getType().getIntOrFloatBitWidth() < 64)
      count = LLVM::ZExtOp::create(emit, emit.getI64Type(), count);
    const int64_t elementBytes = std::max<int64_t>(storageSize(alloca.getElemType()), 1);
    Value limited = LLVM::UMinOp::create(emit, count, emit.i64(INT64_MAX / elementBytes));
    return LLVM::MulOp::create(emit, limited, emit.i64(elementBytes));
  }

  void moveToHeap(LLVM::AllocaOp alloca, bool repeats) {
    Emitter start = atStart();
    Value latest = start.spill(start.null());
    const auto releaseLatest = [&](Emitter &emit) {
      ir::ReleaseOp::create(emit, emit.load(emit.pointerType(), latest));
    };
    Emitter emit(alloca);
    if (repeats)
      releaseLatest(emit);
    const uint64_t natural = llvm::bit_floor<uint64_t>(storageSize(alloca.getElemType()));
    const uint64_t alignment =
        alloca.getAlignment().value_or(isa<VectorType>(alloca.getElemType()) ? natural : 0);
    Value block = ir::AllocateOp::create(emit, emit.pointerType(), bytesOf(emit, alloca), alignment,
                                         IntegerAttr());
    emit.store(block, latest);
    for (Operation *user : llvm::make_early_inc_range(alloca->getUsers()))
      if (isa<LLVM::LifetimeStartOp, LLVM::LifetimeEndOp>(user))
        user->erase();
    replace(alloca, block);
    for (Block &exit : function_.getBody()) {
      if (!isa<LLVM::ReturnOp>(exit.back()))
        continue;
      Emitter beforeReturn(&exit.back());
      releaseLatest(beforeReturn);
    }
  }

  static void checkRoomFor(LLVM::AllocaOp alloca) {
    Emitter emit(alloca);
    Value bytes = bytesOf(emit, alloca);
    Value room = ir::StackRoomOp::create(emit, emit.getI64Type());
    ir::CheckOp::create(emit, emit.compare(LLVM::ICmpPredicate::sge, room, bytes),
                        "stack overflow: there is no room for %d more bytes", bytes);
  }

  /// After the allocas, which LLVM takes as part of the frame only in the first block.
  void checkDepth() {
    Emitter emit = atStart();
    for (auto alloca : function_.front().getOps<LLVM::AllocaOp>())
      emit.setInsertionPointAfter(alloca);
    Value room = ir::StackRoomOp::create(emit, emit.getI64Type());
    ir::CheckOp::create(emit, emit.compare(LLVM::ICmpPredicate::sge, room, emit.i64(0)),
                        "stack overflow in @" + escapePercents(userNameOf(function_)) +
                            ": the recursion is too deep, or the thread's stack too small",
                        ValueRange());
  }

  LLVM::LLVMFuncOp function_;
  int64_t frameBytes_ = 0;
};

} // namespace

LogicalResult boundStack(ModuleOp module) {
  const RecursionFinder recursive(module);
  for (auto function : module.getOps<LLVM::LLVMFuncOp>())
    if (!function.isExternal())
      StackBounder(function).run(recursive.contains(function));
  return success();
}

} // namespace rt::lower
