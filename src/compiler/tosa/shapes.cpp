// TOSA's arithmetic on shapes, as arithmetic on their sizes.
#include "compiler/tosa/lowering.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::from_tosa {
namespace {

template <typename Op>
Sizes combineShapes(Lowering &lowering) {
  Sizes sizes = lowering.shape(0);
  for (auto [size, other] : llvm::zip_equal(sizes, lowering.shape(1)))
    size = getAsOpFoldResult(
        lowering.createOrFold<Op>(lowering.valueOf(size), lowering.valueOf(other)));
  return sizes;
}

/// `function` works on i64.
Sizes mapShape(Lowering &lowering, function_ref<Value(Value)> function) {
  Sizes sizes = lowering.shape(0);
  for (Size &size : sizes) {
    Value integer =
        lowering.createOrFold<arith::IndexCastOp>(lowering.getI64Type(), lowering.valueOf(size));
    size = getAsOpFoldResult(
        lowering.createOrFold<arith::IndexCastOp>(lowering.getIndexType(), function(integer)));
  }
  return sizes;
}

std::optional<Sizes> sliceShape(Lowering &lowering) {
  Sizes whole = lowering.shape(0);
  int64_t start = getConstantIntValue(lowering.scalar(1)).value_or(-1);
  int64_t count = cast<tosa::shapeType>(lowering.op->getResult(0).getType()).getRank();
  if (start < 0 || start + count > std::ssize(whole))
    return std::nullopt;
  return Sizes(ArrayRef(whole).slice(start, count));
}

} // namespace

std::optional<Sizes> evaluateShape(Lowering &lowering) {
  auto constant = [&](int64_t value) { return number(lowering, lowering.getI64Type(), value); };
  auto bitsIn = [&](Value value) {
    return lowering.createOrFold<arith::SubIOp>(
        constant(64), lowering.createOrFold<math::CountLeadingZerosOp>(value));
  };
  return llvm::TypeSwitch<Operation *, std::optional<Sizes>>(lowering.op)
      .Case([&](tosa::ConstShapeOp op) {
        return getAsIndexOpFoldResult(op.getContext(),
                                      llvm::to_vector(op.getValues().getValues<int64_t>()));
      })
      .Case(
          [&](tosa::DimOp op) { return Sizes{lowering.sizesOf(lowering.input(0))[op.getAxis()]}; })
      .Case([&](tosa::ConcatShapeOp op) {
        Sizes sizes;
        for (unsigned index = 0; index < op->getNumOperands(); ++index)
          sizes.append(lowering.shape(index));
        return sizes;
      })
      .Case([&](tosa::SliceShapeOp) { return sliceShape(lowering); })
      .Case([&](tosa::AddShapeOp) { return combineShapes<arith::AddIOp>(lowering); })
      .Case([&](tosa::SubShapeOp) { return combineShapes<arith::SubIOp>(lowering); })
      .Case([&](tosa::MulShapeOp) { return combineShapes<arith::MulIOp>(lowering); })
      .Case([&](tosa::DivCeilShapeOp) { return combineShapes<arith::CeilDivSIOp>(lowering); })
      .Case([&](tosa::DivFloorShapeOp) { return combineShapes<arith::FloorDivSIOp>(lowering); })
      .Case([&](tosa::ModShapeOp) { return combineShapes<arith::RemSIOp>(lowering); })
      .Case([&](tosa::MaxShapeOp) { return combineShapes<arith::MaxSIOp>(lowering); })
      .Case([&](tosa::MinShapeOp) { return combineShapes<arith::MinSIOp>(lowering); })
      .Case([&](tosa::Exp2ShapeOp) {
        return mapShape(lowering, [&](Value x) {
          return lowering.createOrFold<arith::ShLIOp>(
              constant(1), lowering.createOrFold<arith::MinUIOp>(x, constant(62)));
        });
      })
      .Case([&](tosa::Log2CeilShapeOp) {
        return mapShape(lowering, [&](Value x) { return bitsIn(add(lowering, x, constant(-1))); });
      })
      .Case([&](tosa::Log2FloorShapeOp) {
        return mapShape(lowering, [&](Value x) { return add(lowering, bitsIn(x), constant(-1)); });
      })
      .Default([](Operation *) { return std::nullopt; });
}

} // namespace rt::from_tosa
