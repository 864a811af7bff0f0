#include "compiler/codegen/gathers.h"

#include "compiler/checks/divisions.h"
#include "compiler/codegen/memory_ops.h"
#include "compiler/dialect/rt_dialect.h"
#include "compiler/graph/kernels.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace rt::codegen {
namespace {

bool isScalarType(Type type) { return type.isSignlessIntOrIndexOrFloat(); }

bool isPosition(Type type) { return type.isIndex() || type.isInteger(64); }

} // namespace

bool hasVectorForm(Operation &op) {
  if (!llvm::all_of(op.getOperandTypes(), isScalarType) ||
      !llvm::all_of(op.getResultTypes(), isScalarType) || checks::mayFailToDivide(&op))
    return false;
  return isa<linalg::IndexOp, arith::ConstantOp>(op) ||
         (isa<arith::ArithDialect, math::MathDialect>(op.getDialect()) &&
          op.hasTrait<OpTrait::Vectorizable>() && !isa<math::IPowIOp>(op));
}

bool Spreads::isUniform(Operation &op) const {
  return !isa<linalg::IndexOp>(op) && llvm::all_of(op.getOperands(), [&](Value operand) {
    return of(operand) == Spread::Uniform;
  });
}

std::optional<Spreads> Spreads::analyze(linalg::GenericOp op, function_ref<Spread(Value)> ofLeaf) {
  Spreads all;
  for (Value argument : op.getBody()->getArguments())
    all.spreads_[argument] = ofLeaf(argument);
  if (!llvm::all_of(op.getBody()->getArgumentTypes(), isScalarType))
    return std::nullopt;
  for (Operation &nested : op.getBody()->without_terminator()) {
    if (nested.getNumRegions() != 0 || !llvm::all_of(nested.getResultTypes(), isScalarType))
      return std::nullopt;
    if (all.isUniform(nested))
      continue;
    auto moving = llvm::filter_to_vector(
        nested.getOperands(), [&](Value operand) { return all.of(operand) != Spread::Uniform; });
    bool followsOne = moving.size() == 1 && all.of(moving.front()) == Spread::Consecutive;
    auto load = dyn_cast<memref::LoadOp>(nested);
    bool loadsRun = load && followsOne && load.getMemRefType().isStrided() &&
                    graph::isPlainElement(load.getType());
    if (!loadsRun && !hasVectorForm(nested))
      return std::nullopt;
    bool shifts = followsOne && isPosition(nested.getResult(0).getType()) &&
                  (isa<arith::AddIOp, arith::IndexCastOp>(nested) ||
                   (isa<arith::SubIOp>(nested) && moving.front() == nested.getOperand(0)));
    for (Value result : nested.getResults())
      all.spreads_[result] = isa<linalg::IndexOp>(nested) ? ofLeaf(result)
                             : shifts                     ? Spread::Consecutive
                                                          : Spread::Varying;
  }
  return all;
}

Value Spreads::loadRun(Emitter &emit, memref::LoadOp op, const Lanes &lanes,
                       function_ref<Value(Value)> firstLane) const {
  Value memref = firstLane(op.getMemref());
  auto layout = memref::ExtractStridedMetadataOp::create(emit, memref);
  auto known = [&](OpFoldResult number) {
    return Index(emit, getValueOrCreateConstantIndexOp(emit, op.getLoc(), number));
  };
  Pointer first = emit.pointerTo(memref) + known(layout.getConstifiedMixedOffset());
  Index step = 0;
  for (auto [dimension, index, size, stride] :
       llvm::enumerate(op.getIndices(), layout.getSizes(), layout.getConstifiedMixedStrides())) {
    auto require = [&, dimension = dimension, size = size](const Index &place, Value shown) {
      if (!emit.settings.checks)
        return;
      Value inside =
          arith::CmpIOp::create(emit, arith::CmpIPredicate::ult, place.value(emit), size);
      ir::CheckOp::create(emit, op.getLoc(), inside,
                          "index %d is out of bounds for dimension " + std::to_string(dimension) +
                              " of size %d",
                          ValueRange{shown, size});
    };
    Index place(emit, firstLane(index));
    require(place, firstLane(index));
    if (of(index) == Spread::Consecutive) {
      require(place + lanes.count - 1, size);
      step = known(stride);
    }
    first = first + place * known(stride);
  }
  return load(emit, first, lanes, step);
}

} // namespace rt::codegen
