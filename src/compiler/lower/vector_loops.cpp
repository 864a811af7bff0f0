#include "compiler/lower/vector_loops.h"

#include "compiler/lower/lane_access.h"
#include "compiler/lower/vector_patterns.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::lower {
namespace {

SmallVector<Value> picked(AffineMap map, ValueRange position) {
  return llvm::map_to_vector(llvm::seq(map.getNumResults()), [&](unsigned result) -> Value {
    return position[map.getDimPosition(result)];
  });
}

class VectorLoops {
public:
  VectorLoops(StackVectors &vectors, Operation *root, Value destination)
      : vectors_(vectors), root_(root), op_(root), emit_(root), destination_(destination) {
    if (auto masking = dyn_cast<vector::MaskOp>(root); masking && masking.getMaskableOp()) {
      op_ = masking.getMaskableOp();
      outerMask_ = masking.getMask();
      passthru_ = masking.getPassthru();
    }
  }

  bool emit() {
    using namespace vector;
    if (const std::optional<LaneAccess> lanes = LaneAccess::of(op_))
      return !lanes->isPacked && access(*lanes);
    return TypeSwitch<Operation *, bool>(op_)
        .Case([&](ReductionOp op) {
          return reduce(op.getKind(), op.getVector(), op.getAcc(), {true});
        })
        .Case([&](MultiDimReductionOp op) {
          return reduce(op.getKind(), op.getSource(), op.getAcc(), op.getReductionMask());
        })
        .Case([&](ContractionOp op) { return contract(op); })
        .Case([&](InsertOp op) {
          return insert(op.getValueToStore(), op.getDest(), op.getMixedPosition());
        })
        .Case([&](InsertStridedSliceOp op) {
          return insert(op.getValueToStore(), op.getDest(), getAsOpFoldResult(op.getOffsets()));
        })
        .Default([](Operation *) { return false; });
  }

private:
  Value lane(Value vector, ValueRange position) { return vectors_.lane(emit_, vector, position); }
  Value constant(int64_t number) { return arith::ConstantIndexOp::create(emit_, number); }
  Value both(Value a, Value b) { return a ? arith::AndIOp::create(emit_, a, b) : b; }
  /// What is built next runs only if `condition`, which may be null, holds.
  void onlyIf(Value condition) {
    if (condition)
      emit_.setInsertionPoint(scf::IfOp::create(emit_, condition).thenYield());
  }

  bool access(const LaneAccess &access) {
    const bool isLoad = root_->getNumResults() != 0;
    Value vector = isLoad ? root_->getResult(0) : access.data;
    const ArrayRef<int64_t> shape = shapeOf(vector);
    auto base = dyn_cast<MemRefType>(access.base.getType());
    auto transfer = dyn_cast<VectorTransferOpInterface>(op_);
    if (!base || base.getRank() == 0 || isa<VectorType>(base.getElementType()) ||
        (!transfer && !access.offsets && base.getRank() < std::ssize(shape)))
      return false;
    const AffineMap map =
        transfer ? transfer.getPermutationMap()
                 : AffineMap::getMinorIdentityMap(base.getRank(), access.offsets ? 0 : shape.size(),
                                                  emit_.getContext());
    Value result = !isLoad || destination_ ? destination_ : vectors_.newBuffer(vector);

    forEachLane(emit_, shape, [&](ValueRange position) {
      SmallVector<Value> indices(access.start), inBufferOrder;
      Value isOn;
      for (auto [dimension, index] : llvm::enumerate(indices)) {
        const auto along = map.getResultPosition(emit_.getAffineDimExpr(dimension));
        if (!along)
          continue;
        inBufferOrder.push_back(position[*along]);
        index = arith::AddIOp::create(emit_, index, position[*along]);
        if (transfer && !transfer.isDimInBounds(*along))
          isOn = both(isOn, arith::CmpIOp::create(
                                emit_, arith::CmpIPredicate::slt, index,
                                emit_.createOrFold<memref::DimOp>(access.base, dimension)));
      }
      if (access.offsets)
        indices.back() = arith::AddIOp::create(
            emit_, indices.back(),
            getValueOrCreateCastToIndexLike(emit_, emit_.getLoc(), emit_.getIndexType(),
                                            lane(access.offsets, position)));
      if (inBufferOrder.empty())
        inBufferOrder.push_back(constant(0));
      // A transfer's mask has the dimensions that it runs along, in the buffer's order.
      for (Value mask : {access.mask, outerMask_})
        if (mask)
          isOn = both(isOn, lane(mask, transfer ? ValueRange(inBufferOrder) : position));

      if (isLoad && isOn)
        memref::StoreOp::create(emit_, lane(passthru_ ? passthru_ : access.data, position), result,
                                position);
      onlyIf(isOn);
      if (isLoad)
        memref::StoreOp::create(emit_, memref::LoadOp::create(emit_, access.base, indices), result,
                                position);
      else
        memref::StoreOp::create(emit_, lane(access.data, position), access.base, indices);
    });
    if (isLoad)
      vectors_.bind(vector, result);
    return true;
  }

  /// Binds the result to a buffer that starts as `initial`: its own, if nothing else will read it.
  Value startFrom(Value initial) {
    Value result = root_->getResult(0);
    Value buffer = vectors_.bufferOf(initial);
    if (!buffer || !initial.hasOneUse() || initial.getParentBlock() != root_->getBlock()) {
      buffer = vectors_.newBuffer(result);
      vectors_.fill(emit_, buffer, initial);
    }
    vectors_.bind(result, buffer);
    return buffer;
  }

  void accumulate(vector::CombiningKind kind, Value totals, AffineMap toTotal, ValueRange position,
                  function_ref<Value()> term) {
    onlyIf(outerMask_ ? lane(outerMask_, position) : nullptr);
    const SmallVector<Value> at = picked(toTotal, position);
    Value next = term();
    Value old = memref::LoadOp::create(emit_, totals, at);
    memref::StoreOp::create(
        emit_, vector::makeArithReduction(emit_, emit_.getLoc(), kind, old, next), totals, at);
  }

  bool reduce(vector::CombiningKind kind, Value source, Value initial, ArrayRef<bool> isReduced) {
    if (!initial)
      initial = arith::ConstantOp::create(
          emit_,
          cast<TypedAttr>(
              neutralVector(kind, cast<VectorType>(source.getType())).getSplatValue<Attribute>()));
    const AffineMap toTotal = AffineMap::getFilteredIdentityMap(
        emit_.getContext(), isReduced.size(),
        [&](AffineDimExpr dimension) { return !isReduced[dimension.getPosition()]; });
    Value totals = startFrom(initial);
    forEachLane(emit_, shapeOf(source), [&](ValueRange position) {
      accumulate(kind, totals, toTotal, position, [&] { return lane(source, position); });
    });
    return true;
  }

  bool contract(vector::ContractionOp op) {
    const SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    SmallVector<int64_t> bounds;
    op.getIterationBounds(bounds);
    // Innermost is the result's last dimension, along which LLVM can vectorize.
    SmallVector<int64_t> order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(bounds)));
    if (const unsigned rank = maps[2].getNumResults()) {
      order.erase(order.begin() + maps[2].getDimPosition(rank - 1));
      order.push_back(maps[2].getDimPosition(rank - 1));
    }
    Value totals = startFrom(op.getAcc());
    forEachLane(emit_, applyPermutation(bounds, order), [&](ValueRange counters) {
      const auto position =
          applyPermutation(llvm::to_vector(counters), invertPermutationVector(order));
      const auto factor = [&](unsigned operand) {
        return convertScalarToDtype(emit_, emit_.getLoc(),
                                    lane(op->getOperand(operand), picked(maps[operand], position)),
                                    getElementTypeOrSelf(op.getAccType()),
                                    /*isUnsignedCast=*/false);
      };
      accumulate(op.getKind(), totals, maps[2], position, [&] {
        Value left = factor(0);
        return vector::makeArithReduction(emit_, emit_.getLoc(), vector::CombiningKind::MUL, left,
                                          factor(1));
      });
    });
    return true;
  }

  /// `part` lies along the last dimensions of `whole`.
  bool insert(Value part, Value whole, ArrayRef<OpFoldResult> offsets) {
    Value buffer = startFrom(whole);
    SmallVector<Value> start = getValueOrCreateConstantIndexOp(emit_, emit_.getLoc(), offsets);
    // Out of bounds the result is poison, but no store may stray.
    for (auto [index, size] : llvm::zip(start, shapeOf(whole)))
      index = emit_.createOrFold<arith::MinUIOp>(index, constant(size - 1));
    start.resize(shapeOf(whole).size(), constant(0));
    forEachLane(emit_, shapeOf(part), [&](ValueRange position) {
      SmallVector<Value> at = start;
      for (auto [index, step] :
           llvm::zip_equal(MutableArrayRef(at).take_back(position.size()), position))
        index = arith::AddIOp::create(emit_, index, step);
      memref::StoreOp::create(emit_, lane(part, position), buffer, at);
    });
    return true;
  }

  StackVectors &vectors_;
  Operation *root_;
  Operation *op_;
  Emitter emit_;
  Value destination_;
  Value outerMask_;
  Value passthru_;
};

} // namespace

bool emitVectorLoops(StackVectors &vectors, Operation *root, Value destination) {
  return VectorLoops(vectors, root, destination).emit();
}

} // namespace rt::lower
