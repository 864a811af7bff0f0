// The vectorizer masks reads and writes, but not the arithmetic between them. So the mask of a
// division is found by following its operands back to the reads, and its result on to the write.
#include "compiler/checks/live_lanes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Dominance.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::checks {
namespace {

/// Bounds the work for one division.
constexpr size_t kMostValues = 256;

class LaneTracer {
public:
  explicit LaneTracer(ImplicitLocOpBuilder &builder) : builder(builder) {}

  Value both(Value a, Value b) {
    return a && b ? builder.createOrFold<arith::AndIOp>(a, b) : a ? a : b;
  }

  Value ofOperands(Operation *op) {
    Value live;
    for (Value operand : op->getOperands())
      live = both(live, of(operand));
    return live;
  }

  /// The mask of the one op that `value` flows into, if it is there by `position`.
  Value ofOnlyUse(Value value, Operation *position) {
    for (size_t step = 0; step < kMostValues && value.hasOneUse(); ++step) {
      Operation *user = *value.user_begin();
      if (user->hasTrait<OpTrait::Elementwise>() && user->getNumResults() == 1) {
        value = user->getResult(0);
        continue;
      }
      auto masking = dyn_cast<vector::MaskOp>(user->getParentOp());
      auto write = dyn_cast<vector::TransferWriteOp>(user);
      Value mask = masking ? masking.getMask() : write ? write.getMask() : Value();
      if (!mask || (write && !write.getPermutationMap().isMinorIdentity()) ||
          mask.getType() != maskType(value))
        return {};
      return DominanceInfo().properlyDominates(mask, position) ? mask : rebuilt(mask, position);
    }
    return {};
  }

private:
  VectorType maskType(Value lanes) {
    return cast<VectorType>(lanes.getType()).clone(builder.getI1Type());
  }

  Value rebuilt(Value mask, Operation *position) {
    auto prefix = mask.getDefiningOp<vector::CreateMaskOp>();
    DominanceInfo dominance;
    if (!prefix || !llvm::all_of(prefix.getOperands(), [&](Value length) {
          return dominance.properlyDominates(length, position);
        }))
      return {};
    return builder.clone(*prefix)->getResult(0);
  }

  Value of(Value lanes) {
    if (!isa<VectorType>(lanes.getType()) || !lanes.getDefiningOp())
      return {};
    if (auto known = traced.find(lanes); known != traced.end())
      return known->second;
    if (traced.size() >= kMostValues)
      return {};
    traced[lanes] = nullptr;
    Value live = trace(lanes.getDefiningOp(), maskType(lanes));
    return traced[lanes] = live;
  }

  Value trace(Operation *producer, VectorType type) {
    if (producer->hasTrait<OpTrait::Elementwise>() && !isa<arith::SelectOp>(producer))
      return ofOperands(producer);
    return TypeSwitch<Operation *, Value>(producer)
        .Case<vector::MaskedLoadOp, vector::GatherOp, vector::ExpandLoadOp, LLVM::MaskedLoadOp,
              LLVM::masked_gather>([&](auto op) { return op.getMask(); })
        .Case([&](arith::SelectOp op) { return of(op.getCondition()); })
        .Case([&](vector::TransferReadOp op) { return ofRead(op, op.getMask()); })
        .Case([&](vector::MaskOp op) -> Value {
          if (auto read = dyn_cast_if_present<vector::TransferReadOp>(op.getMaskableOp()))
            return ofRead(read, op.getMask());
          return op.getMask().getType() == type ? op.getMask() : Value();
        })
        .Case<vector::BroadcastOp, vector::TransposeOp, vector::ShapeCastOp, vector::ExtractOp,
              vector::ExtractStridedSliceOp>([&](Operation *op) -> Value {
          Value source = of(op->getOperand(0));
          if (!source)
            return {};
          Operation *same = builder.clone(*op);
          same->setOperand(0, source);
          same->getResult(0).setType(type);
          return same->getResult(0);
        })
        .Default([](Operation *) { return Value(); });
  }

  Value ofRead(vector::TransferReadOp op, Value mask) {
    AffineMap map = op.getPermutationMap();
    VectorType type = maskType(op.getResult());
    if (type.getRank() == 0 || map.getNumResults() != type.getRank())
      return {};
    return both(mask ? inVectorOrder(mask, map, type) : Value(), inBounds(op, type));
  }

  /// A read's mask is in its buffer's order, and lacks the dimensions that it broadcasts.
  Value inVectorOrder(Value mask, AffineMap map, VectorType type) {
    SmallVector<int64_t> order = llvm::to_vector(llvm::seq(type.getRank()));
    auto bufferDim = [&](int64_t position) -> int64_t {
      auto dim = dyn_cast<AffineDimExpr>(map.getResult(position));
      return dim ? int64_t{dim.getPosition()} : -1;
    };
    llvm::sort(order, [&](int64_t a, int64_t b) { return bufferDim(a) < bufferDim(b); });
    Value wide = builder.createOrFold<vector::BroadcastOp>(
        VectorType::get(applyPermutation(type.getShape(), order), builder.getI1Type()), mask);
    return builder.createOrFold<vector::TransposeOp>(wide, invertPermutationVector(order));
  }

  Value inBounds(vector::TransferReadOp op, VectorType type) {
    if (!op.hasOutOfBoundsDim())
      return {};
    SmallVector<Value> lengths;
    for (auto [position, expr] : llvm::enumerate(op.getPermutationMap().getResults())) {
      auto dim = dyn_cast<AffineDimExpr>(expr);
      if (!dim || op.isDimInBounds(position)) {
        lengths.push_back(arith::ConstantIndexOp::create(builder, type.getDimSize(position)));
        continue;
      }
      Value size = linalg::createOrFoldDimOp(builder, op.getLoc(), op.getBase(), dim.getPosition());
      lengths.push_back(arith::SubIOp::create(builder, size, op.getIndices()[dim.getPosition()]));
    }
    return vector::CreateMaskOp::create(builder, type, lengths);
  }

  ImplicitLocOpBuilder &builder;
  DenseMap<Value, Value> traced;
};

} // namespace

Value liveLanes(ImplicitLocOpBuilder &builder, Operation *op) {
  if (!isa<VectorType>(op->getResult(0).getType()))
    return {};
  LaneTracer tracer(builder);
  Value read = tracer.ofOperands(op);
  return tracer.both(read, tracer.ofOnlyUse(op->getResult(0), op));
}

} // namespace rt::checks
