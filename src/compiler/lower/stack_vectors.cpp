#include "compiler/lower/stack_vectors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::lower {
namespace {

using LanePosition = SmallVector<Value>;

Value indexConstant(Emitter &emit, int64_t number) {
  return arith::ConstantIndexOp::create(emit, number);
}

LanePosition firstLaneOf(Emitter &emit, Value vector) {
  return LanePosition(shapeOf(vector).size(), indexConstant(emit, 0));
}

LanePosition reshapedPosition(Emitter &emit, ValueRange position, ArrayRef<int64_t> from,
                              ArrayRef<int64_t> to) {
  Value flat = indexConstant(emit, 0);
  for (auto [index, size] : llvm::zip_equal(position, from))
    flat = emit.createOrFold<arith::AddIOp>(
        emit.createOrFold<arith::MulIOp>(flat, indexConstant(emit, size)), index);
  LanePosition reshaped(to.size());
  for (auto [index, size] : llvm::zip_equal(llvm::reverse(reshaped), llvm::reverse(to))) {
    index = emit.createOrFold<arith::RemUIOp>(flat, indexConstant(emit, size));
    flat = emit.createOrFold<arith::DivUIOp>(flat, indexConstant(emit, size));
  }
  return reshaped;
}

/// Where in its first operand a view finds its lane at `position`.
LanePosition sourcePosition(Emitter &emit, Operation *view, ValueRange position) {
  const ArrayRef<int64_t> source = shapeOf(view->getOperand(0));
  LanePosition found(position.take_back(source.size()));
  TypeSwitch<Operation *>(view)
      .Case([&](vector::BroadcastOp) {
        for (auto [index, size] : llvm::zip_equal(found, source))
          if (size == 1)
            index = indexConstant(emit, 0);
      })
      .Case([&](vector::TransposeOp op) {
        for (auto [index, dimension] : llvm::zip_equal(position, op.getPermutation()))
          found[dimension] = index;
      })
      .Case([&](vector::ShapeCastOp op) {
        found = reshapedPosition(emit, position, shapeOf(op), source);
      })
      .Case([&](vector::ExtractStridedSliceOp op) {
        for (auto [index, offset] : llvm::zip(found, getI64SubArray(op.getOffsets())))
          index = emit.createOrFold<arith::AddIOp>(index, indexConstant(emit, offset));
      })
      .Case([&](vector::ExtractOp op) {
        found = getValueOrCreateConstantIndexOp(emit, emit.getLoc(), op.getMixedPosition());
        // Out of bounds the result is poison, but no load may stray.
        for (auto [index, size] : llvm::zip(found, source))
          index = emit.createOrFold<arith::MinUIOp>(index, indexConstant(emit, size - 1));
        llvm::append_range(found, position);
      });
  return found;
}

Value isBelowAll(Emitter &emit, ValueRange position, ValueRange bounds) {
  Value all = arith::ConstantIntOp::create(emit, 1, 1);
  for (auto [index, bound] : llvm::zip_equal(position, bounds))
    all = emit.createOrFold<arith::AndIOp>(
        arith::CmpIOp::create(emit, arith::CmpIPredicate::slt, index, bound), all);
  return all;
}

/// Where ops begin and end, counted in the order of the text.
using Stretch = std::pair<size_t, size_t>;

/// From the first use of `buffer` to the last, with the whole of each loop that lies between two.
Stretch lifetimeOf(Value buffer, const DenseMap<Operation *, Stretch> &stretches) {
  Region *region = (*buffer.user_begin())->getParentRegion();
  for (Operation *user : buffer.getUsers())
    while (!region->isAncestor(user->getParentRegion()))
      region = region->getParentRegion();
  Block *block = region->findAncestorOpInRegion(**buffer.user_begin())->getBlock();
  Stretch lifetime(SIZE_MAX, 0);
  for (Operation *user : buffer.getUsers()) {
    Operation *around = block->findAncestorOpInBlock(*user);
    if (!around)
      return stretches.lookup(region->getParentOp());
    const auto [begin, end] = stretches.lookup(around);
    lifetime = {std::min(lifetime.first, begin), std::max(lifetime.second, end)};
  }
  return lifetime;
}

} // namespace

void forEachLane(Emitter &emit, ArrayRef<int64_t> shape, function_ref<void(ValueRange)> body) {
  const OpBuilder::InsertionGuard guard(emit);
  LanePosition position;
  for (const int64_t size : shape) {
    Value zero = indexConstant(emit, 0), end = indexConstant(emit, size);
    auto loop = scf::ForOp::create(emit, zero, end, indexConstant(emit, 1));
    emit.setInsertionPoint(loop.getBody()->getTerminator());
    position.push_back(loop.getInductionVar());
  }
  body(position);
}

ArrayRef<int64_t> shapeOf(Value value) {
  auto type = dyn_cast<VectorType>(value.getType());
  return type ? type.getShape() : ArrayRef<int64_t>();
}

bool StackVectors::isView(Operation *op) {
  if (DenseElementsAttr numbers; matchPattern(op, m_Constant(&numbers)))
    return true;
  return isa<vector::BroadcastOp, vector::TransposeOp, vector::ShapeCastOp, vector::ExtractOp,
             vector::ExtractStridedSliceOp, vector::CreateMaskOp, vector::ConstantMaskOp,
             vector::StepOp, ub::PoisonOp>(op);
}

bool StackVectors::isLanewise(Operation *op) {
  return isView(op) || isa<vector::OuterProductOp>(op) ||
         (OpTrait::hasElementwiseMappableTraits(op) && op->getNumRegions() == 0);
}

Value StackVectors::newBuffer(Value vector) {
  Region *scope = vector.getParentRegion();
  while (!isa<FunctionOpInterface, scf::ParallelOp>(scope->getParentOp()))
    scope = scope->getParentRegion();
  auto builder = OpBuilder::atBlockBegin(&scope->front());
  return allocated_.emplace_back(memref::AllocaOp::create(
      builder, vector.getLoc(), MemRefType::get(shapeOf(vector), getElementTypeOrSelf(vector))));
}

Value StackVectors::lane(Emitter &emit, Value vector, ValueRange position) {
  if (!isa<VectorType>(vector.getType()))
    return vector;
  if (DenseElementsAttr numbers; matchPattern(vector, m_Constant(&numbers)))
    return constantLane(emit, numbers, position);
  if (isDeferred(vector))
    return compute(emit, cast<OpResult>(vector), position);
  if (position.empty() && !bufferOf(vector))
    return vector::ExtractOp::create(emit, vector, ArrayRef<int64_t>());
  return memref::LoadOp::create(emit, bufferOf(vector) ? bufferOf(vector) : spill(vector),
                                position);
}

Value StackVectors::spill(Value vector) {
  Value buffer = newBuffer(vector);
  Emitter emit(vector.getLoc(), vector.getParentBlock());
  emit.setInsertionPointAfterValue(vector);
  if (auto argument = dyn_cast<BlockArgument>(vector);
      argument && argument.getOwner() == buffer.getParentBlock())
    emit.setInsertionPointAfterValue(buffer);
  vector::StoreOp::create(emit, vector, buffer, firstLaneOf(emit, vector));
  bind(vector, buffer);
  return buffer;
}

Value StackVectors::constantLane(Emitter &emit, DenseElementsAttr numbers, ValueRange position) {
  if (numbers.isSplat())
    return arith::ConstantOp::create(emit, cast<TypedAttr>(numbers.getSplatValue<Attribute>()));
  const ArrayRef<int64_t> shape = numbers.getType().getShape();
  const auto type = MemRefType::get(shape, numbers.getElementType());
  StringAttr &name = constants_[numbers];
  if (!name) {
    if (!symbols_)
      symbols_.emplace(module_);
    OpBuilder detached(emit.getContext());
    name = symbols_->insert(memref::GlobalOp::create(
        detached, emit.getLoc(), "rt_lanes", emit.getStringAttr("private"), type,
        numbers.reshape(RankedTensorType::get(shape, numbers.getElementType())),
        /*constant=*/true, IntegerAttr()));
  }
  return memref::LoadOp::create(emit, memref::GetGlobalOp::create(emit, type, name.getValue()),
                                position);
}

Value StackVectors::compute(Emitter &emit, OpResult vector, ValueRange position) {
  const Type element = getElementTypeOrSelf(vector);
  return TypeSwitch<Operation *, Value>(vector.getOwner())
      .Case([&](ub::PoisonOp) { return ub::PoisonOp::create(emit, element); })
      .Case([&](vector::StepOp) { return position.front(); })
      .Case([&](vector::CreateMaskOp op) { return isBelowAll(emit, position, op.getOperands()); })
      .Case([&](vector::ConstantMaskOp op) {
        return isBelowAll(emit, position,
                          llvm::map_to_vector(op.getMaskDimSizes(), [&](int64_t size) {
                            return indexConstant(emit, size);
                          }));
      })
      .Case([&](vector::OuterProductOp op) -> Value {
        Value a = lane(emit, op.getLhs(), position.take_front());
        Value b = lane(emit, op.getRhs(), position.drop_front());
        Value old = op.getAcc() ? lane(emit, op.getAcc(), position) : nullptr;
        const bool isFloat = isa<FloatType>(element);
        if (old && isFloat && op.getKind() == vector::CombiningKind::ADD)
          return math::FmaOp::create(emit, a, b, old);
        Value product =
            vector::makeArithReduction(emit, emit.getLoc(), vector::CombiningKind::MUL, a, b);
        return old ? vector::makeArithReduction(emit, emit.getLoc(), op.getKind(), product, old)
                   : product;
      })
      .Default([&](Operation *op) -> Value {
        if (isView(op))
          return lane(emit, op->getOperand(0), sourcePosition(emit, op, position));
        const auto operands = llvm::map_to_vector(
            op->getOperands(), [&](Value operand) { return lane(emit, operand, position); });
        if (isa<vector::FMAOp>(op))
          return math::FmaOp::create(emit, operands[0], operands[1], operands[2]);
        Operation *scalar = emit.clone(*op);
        scalar->setOperands(operands);
        for (Value result : scalar->getResults())
          result.setType(getElementTypeOrSelf(result));
        return scalar->getResult(vector.getResultNumber());
      });
}

void StackVectors::fill(Emitter &emit, Value buffer, Value vector) {
  if (bufferOf(vector) == buffer)
    return;
  forEachLane(emit, shapeOf(vector), [&](ValueRange position) {
    memref::StoreOp::create(emit, lane(emit, vector, position), buffer, position);
  });
}

Value StackVectors::copyOf(Emitter &emit, Value vector) {
  Value buffer = newBuffer(vector);
  fill(emit, buffer, vector);
  return buffer;
}

void StackVectors::keep(Emitter &emit, Value vector) {
  if (!isa<VectorType>(vector.getType()))
    return vector.replaceAllUsesWith(compute(emit, cast<OpResult>(vector), {}));
  bind(vector, copyOf(emit, vector));
  deferred_.erase(vector);
}

void StackVectors::restore(Value vector) {
  if (vector.use_empty())
    return;
  Emitter emit(vector.getLoc(), vector.getParentBlock());
  emit.setInsertionPointAfterValue(vector);
  if (isDeferred(vector))
    keep(emit, vector);
  Value whole;
  if (auto type = dyn_cast<VectorType>(vector.getType()); type && type.getRank() != 0) {
    whole = vector::LoadOp::create(emit, type, bufferOf(vector), firstLaneOf(emit, vector));
  } else {
    whole = memref::LoadOp::create(emit, bufferOf(vector), ValueRange());
    if (type)
      whole = vector::BroadcastOp::create(emit, type, whole);
  }
  vector.replaceAllUsesWith(whole);
}

void StackVectors::shareBuffers() {
  if (allocated_.empty())
    return;
  DenseMap<Operation *, Stretch> stretches;
  size_t count = 0;
  module_->walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      stretches[op].first = count;
    stretches[op].second = count++;
  });

  SmallVector<std::pair<Stretch, Value>> lifetimes;
  for (Value buffer : allocated_)
    if (!buffer.use_empty())
      lifetimes.emplace_back(lifetimeOf(buffer, stretches), buffer);
  llvm::sort(lifetimes, llvm::less_first());
  SmallVector<std::pair<Value, size_t>> busyUntil;
  for (auto &[lifetime, buffer] : lifetimes) {
    auto *free = llvm::find_if(busyUntil, [&](std::pair<Value, size_t> other) {
      return other.second < lifetime.first && other.first.getType() == buffer.getType() &&
             other.first.getParentBlock() == buffer.getParentBlock();
    });
    if (free == busyUntil.end()) {
      busyUntil.emplace_back(buffer, lifetime.second);
      continue;
    }
    free->second = lifetime.second;
    Operation *own = buffer.getDefiningOp(), *shared = free->first.getDefiningOp();
    if (own->isBeforeInBlock(shared))
      shared->moveBefore(own);
    replace(own, free->first);
  }
}

} // namespace rt::lower
