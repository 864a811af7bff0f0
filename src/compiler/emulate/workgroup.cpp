#include "compiler/emulate/workgroup.h"

#include "artifact/abi.h"
#include "compiler/stages.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace rt::emulate {

bool isCollective(Operation *op) {
  return isa<gpu::BarrierOp, gpu::ShuffleOp, gpu::RotateOp, gpu::SubgroupBroadcastOp,
             gpu::SubgroupReduceOp, gpu::AllReduceOp>(op);
}

bool holdsCollective(Operation *root) {
  const auto visit = [](Operation *op) {
    return isCollective(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return root->walk(visit).wasInterrupted();
}

// Addressing is cheap, and the analyses of buffers lose track of one that is put in an array.
bool isRecomputed(Operation *op) {
  return op->hasTrait<OpTrait::ConstantLike>() ||
         (op->getNumRegions() == 0 && !isCollective(op) && isMemoryEffectFree(op) &&
          llvm::any_of(op->getResultTypes(), llvm::IsaPred<IndexType, BaseMemRefType>));
}

Turn::Turn(Workgroup &group, Value thread) : group_(group), thread_(thread) {
  values_.map(group.thread_, thread);
}

Value Turn::get(Value original) {
  if (values_.contains(original) ||
      !group_.kernel_->isAncestor(original.getParentRegion()->getParentOp()))
    return values_.lookupOrDefault(original);
  Operation *op = original.getDefiningOp();
  if (auto derived = group_.derived_.find(original); derived != group_.derived_.end())
    define(original, derived->second(thread_));
  else if (op && isRecomputed(op))
    run(op);
  else if (Value array = group_.arrayOf(original))
    define(original, group_.load(array, thread_));
  return values_.lookupOrDefault(original);
}

void Turn::keep(Value original, Value value) {
  if (Value array = group_.arrayOf(original))
    group_.store(value, array, thread_);
}

void Turn::pass(ValueRange from, ValueRange to) {
  const auto values = llvm::map_to_vector(from, [&](Value original) { return get(original); });
  for (auto [original, value] : llvm::zip_equal(to, values))
    keep(original, value);
}

void Turn::run(Operation *original) {
  for (Value operand : original->getOperands())
    get(operand);
  visitUsedValuesDefinedAbove(original->getRegions(), [&](OpOperand *use) { get(use->get()); });
  group_.emit_.clone(*original, values_);
}

Workgroup::Workgroup(Operation *kernel, Value thread, Value size, int64_t lanes)
    : kernel_(kernel), thread_(thread), size_(size), lanes_(lanes), emit_(kernel),
      start_(constant(0).getDefiningOp()) {}

void Workgroup::forEachThread(Value mask, function_ref<void(Turn &)> body) {
  fold(constant(0), size_, {}, [&](Value thread, ValueRange) {
    const OpBuilder::InsertionGuard guard(emit_);
    if (mask)
      emit_.setInsertionPoint(scf::IfOp::create(emit_, load(mask, thread)).thenYield());
    Turn turn(*this, thread);
    body(turn);
    return SmallVector<Value>();
  });
}

SmallVector<Value> Workgroup::fold(Value begin, Value end, ValueRange initial,
                                   function_ref<SmallVector<Value>(Value, ValueRange)> step) {
  const auto body = [&](OpBuilder &, Location, Value index, ValueRange carried) {
    scf::YieldOp::create(emit_, step(index, carried));
  };
  return scf::ForOp::create(emit_, begin, end, constant(1), initial, body).getResults();
}

Value Workgroup::newArray(Type element) { return allocate(element, 1, nullptr); }

Value Workgroup::newBytes(int64_t bytes, Attribute memorySpace) {
  return allocate(emit_.getI8Type(), bytes, memorySpace);
}

Value Workgroup::allocate(Type element, int64_t perThread, Attribute memorySpace) {
  lower::Emitter emit(start_);
  Value count =
      emit.createOrFold<arith::MulIOp>(size_, arith::ConstantIndexOp::create(emit, perThread));
  const std::optional<int64_t> known = getConstantIntValue(count);
  const bool isStatic = known && *known >= 0;
  auto type =
      MemRefType::get(isStatic ? *known : ShapedType::kDynamic, element, AffineMap(), memorySpace);
  return memref::AllocaOp::create(emit, type, isStatic ? ValueRange() : ValueRange(count),
                                  emit.getI64IntegerAttr(abi::kAlignment));
}

Value Workgroup::load(Value array, Value thread) {
  auto load = memref::LoadOp::create(emit_, array, thread);
  load->setAttr(kUncheckedAttr, emit_.getUnitAttr());
  return load;
}

void Workgroup::store(Value value, Value array, Value thread) {
  memref::StoreOp::create(emit_, value, array, thread)
      ->setAttr(kUncheckedAttr, emit_.getUnitAttr());
}

void Workgroup::derive(Value original, std::function<Value(Value)> make) {
  derived_[original] = std::move(make);
}

Value Workgroup::arrayOf(Value original) {
  if (!MemRefType::isValidElementType(original.getType())) {
    if (!std::exchange(failed_, true))
      emitError(original.getLoc()) << "on the CPU a value of type " << original.getType()
                                   << " cannot live across a barrier, a shuffle or a reduction";
    return nullptr;
  }
  Value &array = arrays_[original];
  if (!array)
    array = newArray(original.getType());
  return array;
}

} // namespace rt::emulate
