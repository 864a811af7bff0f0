// Spells out, lane by lane, the vector ops that LLVM's scalarizer would leave whole. A GPU's thread
// computes on scalars, and its compiler merges neighbouring loads again.
//
//   %v = vector.maskedload %m[%i], %mask, %else
//     ==>  scf.if %mask[0] { memref.load %m[%i] } else { %else[0] }, ...; vector.from_elements

#include "compiler/device/legalize/steps.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/lane_access.h"
#include "compiler/math/expression.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::legalize {
namespace {

/// Of a vector of one dimension or none.
Value laneOf(ImplicitLocOpBuilder &builder, Value vector, int64_t lane) {
  const SmallVector<int64_t> position(cast<VectorType>(vector.getType()).getRank(), lane);
  return builder.createOrFold<vector::ExtractOp>(vector, position);
}

void replaceByLanes(Operation *op, ImplicitLocOpBuilder &builder, ValueRange lanes) {
  Value whole = vector::FromElementsOp::create(builder, op->getResult(0).getType(), lanes);
  lower::replace(op, whole);
}

void unrollAccess(Operation *op, const lower::LaneAccess &access) {
  lower::Emitter emit(op);
  const bool isLoad = op->getNumResults() != 0;
  const auto type = cast<VectorType>((isLoad ? op->getResult(0) : access.data).getType());
  Value offset = arith::ConstantIndexOp::create(emit, 0);
  SmallVector<Value> lanes;
  for (int64_t lane = 0; lane < type.getNumElements(); ++lane) {
    if (access.offsets)
      offset = laneOf(emit, access.offsets, lane);
    if (!offset.getType().isIndex())
      offset = arith::IndexCastOp::create(emit, emit.getIndexType(), offset);
    SmallVector<Value> indices(access.start);
    if (!indices.empty())
      indices.back() = arith::AddIOp::create(emit, indices.back(), offset);
    Value data = access.data ? laneOf(emit, access.data, lane) : nullptr;
    Value isOn = access.mask ? laneOf(emit, access.mask, lane) : nullptr;
    const auto touch = [&]() -> SmallVector<Value> {
      if (isLoad)
        return {memref::LoadOp::create(emit, access.base, indices)};
      memref::StoreOp::create(emit, data, access.base, indices);
      return {};
    };
    if (isOn) {
      auto branch = scf::IfOp::create(
          emit, isOn, [&](OpBuilder &, Location) { scf::YieldOp::create(emit, touch()); },
          [&](OpBuilder &, Location) {
            scf::YieldOp::create(emit, ValueRange(data).take_front(isLoad));
          });
      llvm::append_range(lanes, branch.getResults());
    } else {
      llvm::append_range(lanes, touch());
    }
    Value step = arith::ConstantIndexOp::create(emit, 1);
    if (access.isPacked)
      step = arith::IndexCastUIOp::create(emit, emit.getIndexType(), isOn);
    offset = emit.createOrFold<arith::AddIOp>(offset, step);
  }
  if (isLoad)
    replaceByLanes(op, emit, lanes);
  else
    op->erase();
}

void unrollReduction(vector::ReductionOp reduction) {
  lower::Emitter emit(reduction);
  Value total = reduction.getAcc();
  for (int64_t lane = 0; lane < reduction.getSourceVectorType().getNumElements(); ++lane) {
    Value next = laneOf(emit, reduction.getVector(), lane);
    total = total
                ? vector::makeArithReduction(emit, emit.getLoc(), reduction.getKind(), total, next)
                : next;
  }
  lower::replace(reduction, total);
}

/// The first lane takes the lowest bits.
void unrollBitCast(vector::BitCastOp change) {
  const VectorType from = change.getSourceVectorType(), to = change.getResultVectorType();
  if (from.getNumElements() == to.getNumElements())
    return;
  numerics::ExprBuilder builder(change, /*hasFma=*/false);
  const unsigned fromBits = from.getElementTypeBitWidth(), toBits = to.getElementTypeBitWidth();
  const Type word = builder.getIntegerType(toBits);
  SmallVector<Value> lanes;
  for (int64_t lane = 0; lane < to.getNumElements(); ++lane) {
    numerics::Expr bits(builder, arith::ConstantIntOp::create(builder, word, 0));
    for (unsigned filled = 0; filled < toBits; filled += fromBits) {
      const int64_t first = lane * toBits + filled;
      numerics::Expr part(builder, laneOf(builder, change.getSource(), first / fromBits));
      part = part.bits();
      bits =
          bits | (fromBits < toBits
                      ? part.cast<arith::ExtUIOp>(word) << filled
                      : (part >> static_cast<int>(first % fromBits)).cast<arith::TruncIOp>(word));
    }
    lanes.push_back(bits.cast<arith::BitcastOp>(to.getElementType()).value());
  }
  replaceByLanes(change, builder, lanes);
}

} // namespace

void unrollVectors(ModuleOp module) {
  using namespace vector;
  module.walk([](Operation *any) {
    if (auto access = lower::LaneAccess::of(any); access && !isa<VectorTransferOpInterface>(any))
      return unrollAccess(any, *access);
    TypeSwitch<Operation *>(any).Case(unrollReduction).Case(unrollBitCast).Case([](FMAOp op) {
      IRRewriter(op).replaceOpWithNewOp<math::FmaOp>(op, op.getLhs(), op.getRhs(), op.getAcc());
    });
  });
}

} // namespace rt::legalize
