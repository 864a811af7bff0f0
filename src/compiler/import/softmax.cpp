// linalg.softmax, on tensors or buffers, as four generic ops:
//
//   peak = max(x);   weights = exp(x - peak);   total = sum(weights);   y = weights / total
//
// Floats narrower than f32 are computed in f32: a sum in bf16 stops growing at 256.
#include "compiler/import/rewrites.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace rt {
namespace {

class SoftmaxBuilder {
public:
  SoftmaxBuilder(OpBuilder &builder, linalg::SoftmaxOp op)
      : builder(builder), loc(op.getLoc()), axis(op.getDimension()),
        zeroesHiddenRows(op->hasAttr(kZeroHiddenRowsAttr)),
        onTensors(isa<TensorType>(op.getOutput().getType())),
        sizes(onTensors ? tensor::getMixedSizes(builder, loc, op.getInput())
                        : memref::getMixedSizes(builder, loc, op.getInput())),
        cell(builder.getMultiDimIdentityMap(sizes.size())), row(cell.dropResult(axis)) {
    auto element = cast<FloatType>(getElementTypeOrSelf(op.getInput()));
    type = element.getWidth() < 32 ? builder.getF32Type() : element;
  }

  Value build(Value input, Value output) {
    // From these starts a row of -inf comes to 0 / tiny. Any other row's total is at least 1, and
    // does not change.
    const llvm::fltSemantics &format = type.getFloatSemantics();
    APFloat lowest = zeroesHiddenRows ? APFloat::getLargest(format, /*Negative=*/true)
                                      : APFloat::getInf(format, /*Negative=*/true);
    APFloat nothing =
        zeroesHiddenRows ? APFloat::getSmallestNormalized(format) : APFloat::getZero(format);
    Value peak = reduce<arith::MaximumFOp>(input, lowest);
    bool fitsOutput = getElementTypeOrSelf(output) == type;
    Value weights = combine(input, peak, fitsOutput ? output : temporary(sizes),
                            [&](OpBuilder &body, Value x, Value largest) -> Value {
                              return math::ExpOp::create(
                                  body, loc, arith::SubFOp::create(body, loc, x, largest));
                            });
    Value total = reduce<arith::AddFOp>(weights, nothing);
    return combine(weights, total, fitsOutput ? weights : output,
                   [&](OpBuilder &body, Value weight, Value sum) -> Value {
                     return arith::DivFOp::create(body, loc, weight, sum);
                   });
  }

private:
  using Combiner = function_ref<Value(OpBuilder &, Value, Value)>;

  Value temporary(ArrayRef<OpFoldResult> shape) {
    if (onTensors)
      return tensor::EmptyOp::create(builder, loc, shape, type);
    return memref::AllocOp::create(builder, loc, shape, type);
  }

  Value written(Operation *op, Value destination) const {
    return onTensors ? op->getResult(0) : destination;
  }

  Value generic(ValueRange inputs, Value destination, ArrayRef<AffineMap> maps,
                utils::IteratorType alongAxis, Combiner combiner) {
    SmallVector<utils::IteratorType> iterators(sizes.size(), utils::IteratorType::parallel);
    iterators[axis] = alongAxis;
    SmallVector<Type, 1> results(onTensors ? 1 : 0, destination.getType());
    auto convert = [&](OpBuilder &body, Value value, Type to) {
      return convertScalarToDtype(body, loc, value, to, /*isUnsignedCast=*/false);
    };
    auto op = linalg::GenericOp::create(
        builder, loc, results, inputs, destination, maps, iterators,
        [&](OpBuilder &body, Location, ValueRange elements) {
          Value result = combiner(body, convert(body, elements[0], type), elements[1]);
          linalg::YieldOp::create(body, loc, convert(body, result, elements.back().getType()));
        });
    return written(op, destination);
  }

  template <typename Op>
  Value reduce(Value input, const APFloat &identity) {
    SmallVector<OpFoldResult> shape = sizes;
    shape.erase(shape.begin() + axis);
    Value start = temporary(shape);
    Value scalar = arith::ConstantFloatOp::create(builder, loc, type, identity);
    start = written(linalg::FillOp::create(builder, loc, scalar, start), start);
    return generic(input, start, {cell, row}, utils::IteratorType::reduction,
                   [&](OpBuilder &body, Value x, Value sum) -> Value {
                     return Op::create(body, loc, x, sum);
                   });
  }

  Value combine(Value cells, Value rows, Value destination, Combiner combiner) {
    return generic({cells, rows}, destination, {cell, row, cell}, utils::IteratorType::parallel,
                   combiner);
  }

  OpBuilder &builder;
  Location loc;
  int64_t axis;
  bool zeroesHiddenRows, onTensors;
  SmallVector<OpFoldResult> sizes;
  AffineMap cell, row;
  FloatType type;
};

} // namespace

void expandSoftmax(RewriterBase &rewriter, linalg::SoftmaxOp op) {
  Value result = SoftmaxBuilder(rewriter, op).build(op.getInput(), op.getOutput());
  rewriter.replaceOp(op, ValueRange(result).take_front(op->getNumResults()));
}

} // namespace rt
