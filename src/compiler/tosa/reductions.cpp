// TOSA's reductions and pools.
#include "compiler/tosa/windows.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::from_tosa {
namespace {

using Combiner = function_ref<Value(Body &, Value, Value)>;

/// The op's input, with its `axis` as the last loop.
struct AlongAxis {
  explicit AlongAxis(Lowering &lowering)
      : axis(lowering.op->getAttrOfType<IntegerAttr>("axis").getInt()),
        others(lowering.sizesOf(lowering.input(0))) {
    unsigned rank = others.size();
    others.erase(others.begin() + axis);
    auto indices = llvm::to_vector(lowering.getMultiDimIdentityMap(rank).getResults());
    std::rotate(indices.begin() + axis, indices.end() - 1, indices.end());
    input = {lowering.input(0), lowering.map(rank, indices)};
  }

  Value reduce(Lowering &lowering, Value start, Combiner combine) const {
    return lowering.reduce(others, start, input, [&](Body &body, ValueRange x) {
      return combine(body, x[1], convert(body, x[0], start.getType()));
    });
  }

  int64_t axis;
  Sizes others;
  Mapped input;
};

Value reduceKeepingRank(Lowering &lowering, Value start, Combiner combine) {
  AlongAxis along(lowering);
  Value result =
      lowering.converted(along.reduce(lowering, start, combine), lowering.resultElement());
  Sizes sizes = along.others;
  sizes.insert(sizes.begin() + along.axis, lowering.getIndexAttr(1));
  SmallVector<ReassociationIndices> groups;
  int64_t neighbour = std::max<int64_t>(along.axis - 1, 0);
  for (int64_t dim = 0, next = 0; dim < std::ssize(along.others); ++dim) {
    groups.push_back({next++});
    if (dim == neighbour)
      groups.back().push_back(next++);
  }
  auto type = RankedTensorType::get(decomposeMixedValues(sizes).first, lowering.resultElement());
  return lowering.withSizes(tensor::ExpandShapeOp::create(lowering, type, result, groups, sizes),
                            sizes);
}

Value reduceToExtremum(Lowering &lowering, Extremum extremum) {
  return reduceKeepingRank(lowering, extremum.neutral(lowering, lowering.resultElement()),
                           [&](Body &body, Value a, Value b) { return extremum.of(body, a, b); });
}

/// The first position that holds the maximum, which may be a NaN.
Value lowerArgMax(Lowering &lowering) {
  AlongAxis along(lowering);
  Extremum maximum(lowering, /*isMaximum=*/true);
  Value largest =
      along.reduce(lowering, maximum.neutral(lowering, getElementTypeOrSelf(along.input.value)),
                   [&](Body &body, Value a, Value b) { return maximum.of(body, a, b); });
  unsigned rank = along.others.size();
  Type index = lowering.resultElement();
  Value nowhere = arith::ConstantOp::create(
      lowering,
      lowering.getIntegerAttr(index, APInt::getSignedMaxValue(index.getIntOrFloatBitWidth())));
  auto first = [&](Body &body, ValueRange x) -> Value {
    Value found;
    if (isa<FloatType>(x[0].getType())) {
      auto isNan = [&](Value v) {
        return arith::CmpFOp::create(body, arith::CmpFPredicate::UNO, v, v);
      };
      Value same = arith::CmpFOp::create(body, arith::CmpFPredicate::OEQ, x[0], x[1]);
      Value foundNan = isNan(x[0]);
      found = arith::OrIOp::create(body, same, arith::AndIOp::create(body, foundNan, isNan(x[1])));
    } else {
      found = arith::CmpIOp::create(body, arith::CmpIPredicate::eq, x[0], x[1]);
    }
    Value here = convert(body, linalg::IndexOp::create(body, rank), index);
    return arith::MinSIOp::create(body, x[2], arith::SelectOp::create(body, found, here, nowhere));
  };
  AffineMap kept = lowering.getMultiDimIdentityMap(rank + 1).getSliceMap(0, rank);
  return lowering.reduce(along.others, nowhere, {along.input, {largest, kept}}, first);
}

template <typename Op>
Window poolWindowOf(Op op) {
  return {getAsIndexOpFoldResult(op.getContext(), op.getKernel()),
          llvm::to_vector(op.getPad()),
          llvm::to_vector(op.getStride()),
          {}};
}

Value pool(Lowering &lowering, const Window &window, Value border, Value start, Combiner combine) {
  auto [padded, sizes, indices] = window.place(lowering, lowering.input(0), border, 4);
  sizes.push_back(lowering.sizesOf(padded)[3]);
  indices.push_back(lowering.loop(3));
  Value taps = tensor::EmptyOp::create(lowering, window.kernel, start.getType());
  return lowering.reduce(
      sizes, start,
      {{padded, lowering.map(6, indices)},
       {taps, lowering.map(6, {lowering.loop(4), lowering.loop(5)})}},
      [&](Body &body, ValueRange x) {
        return combine(body, x[2], convert(body, x[0], start.getType(), lowering.inputIsUnsigned));
      });
}

Value lowerMaxPool(Lowering &lowering, const Window &window) {
  Extremum maximum(lowering, /*isMaximum=*/true);
  Value neutral = maximum.neutral(lowering, lowering.resultElement());
  return pool(lowering, window, neutral, neutral,
              [&](Body &body, Value a, Value b) { return maximum.of(body, a, b); });
}

/// For each position in the plane, what `finish` makes of the number of taps that are no padding.
Mapped perTapCount(Lowering &lowering, const Window &window, const Sizes &sizes, Type element,
                   function_ref<Value(Body &, Value)> finish) {
  Sizes extents = lowering.sizesOf(lowering.input(0));
  Value table = lowering.generate({sizes[1], sizes[2]}, element, {}, [&](Body &body, ValueRange) {
    auto index = [&](int64_t value) { return number(body, body.getIndexType(), value); };
    Value count = index(1);
    for (unsigned dim : {0, 1}) {
      Value begin = multiply(body, linalg::IndexOp::create(body, dim), index(window.strides[dim]));
      begin = add(body, begin, index(-window.pads[2 * dim]));
      Value end =
          arith::MinSIOp::create(body, add(body, begin, lowering.valueOf(window.kernel[dim])),
                                 lowering.valueOf(extents[dim + 1]));
      Value inside =
          arith::SubIOp::create(body, end, arith::MaxSIOp::create(body, begin, index(0)));
      count = multiply(body, count, inside);
    }
    return finish(body, convert(body, count, body.getI64Type()));
  });
  return {table, lowering.map(4, {lowering.loop(1), lowering.loop(2)})};
}

Value lowerAveragePool(Lowering &lowering, const Window &window, Type accumulator) {
  Type result = lowering.resultElement(), wide = lowering.getI64Type();
  Value inputZero = lowering.scalar(1), start = number(lowering, accumulator, 0);
  if (!isa<FloatType>(result)) {
    int64_t taps = *getConstantIntValue(window.kernel[0]) * *getConstantIntValue(window.kernel[1]);
    start = multiply(lowering, convert(lowering, inputZero, accumulator, lowering.inputIsUnsigned),
                     number(lowering, accumulator, -taps));
  }
  Value sums = pool(lowering, window, inputZero, start, add);
  Sizes sizes = lowering.sizesOf(sums);
  if (isa<FloatType>(result)) {
    Mapped counts = perTapCount(lowering, window, sizes, accumulator, [&](Body &body, Value count) {
      return convert(body, count, accumulator);
    });
    return lowering.generate(
        sizes, result, {Mapped::whole(sums), counts}, [&](Body &body, ValueRange x) {
          return convert(body, arith::DivFOp::create(body, x[0], x[1]), result);
        });
  }

  // The specification's reciprocal_scale.
  auto bitsFor = [&](Body &body, Value count) -> Value {
    Value zeros = math::CountLeadingZerosOp::create(body, add(body, count, number(body, wide, -1)));
    return arith::SubIOp::create(body, number(body, wide, 64), zeros);
  };
  Mapped multipliers =
      perTapCount(lowering, window, sizes, wide, [&](Body &body, Value count) -> Value {
        Value one =
            arith::ShLIOp::create(body, number(body, wide, (1 << 30) + 1), bitsFor(body, count));
        return arith::DivUIOp::create(body, one, count);
      });
  Mapped shifts = perTapCount(lowering, window, sizes, wide, [&](Body &body, Value count) {
    return add(body, bitsFor(body, count), number(body, wide, 30));
  });
  Value resultZero = convert(lowering, lowering.scalar(2), wide, lowering.resultIsUnsigned);
  return lowering.generate(
      sizes, result, {Mapped::whole(sums), multipliers, shifts}, [&](Body &body, ValueRange x) {
        Value mean = applyScale(body, convert(body, x[0], wide), x[1], x[2]);
        return saturate(body, add(body, mean, resultZero), result, lowering.resultIsUnsigned);
      });
}

} // namespace

Results lowerReduction(Lowering &lowering) {
  auto startingFrom = [&](int64_t start, Combiner combine) {
    Type accumulator = accumulatorFor(lowering.resultElement());
    return reduceKeepingRank(lowering, number(lowering, accumulator, start), combine);
  };
  auto both = [](Body &body, Value a, Value b) -> Value {
    return arith::AndIOp::create(body, a, b);
  };
  auto either = [](Body &body, Value a, Value b) -> Value {
    return arith::OrIOp::create(body, a, b);
  };
  Value result =
      llvm::TypeSwitch<Operation *, Value>(lowering.op)
          .Case([&](tosa::ReduceSumOp) { return startingFrom(0, add); })
          .Case([&](tosa::ReduceProductOp) { return startingFrom(1, multiply); })
          .Case([&](tosa::ReduceAllOp) { return startingFrom(-1, both); })
          .Case([&](tosa::ReduceAnyOp) { return startingFrom(0, either); })
          .Case<tosa::ReduceMaxOp, tosa::ReduceMinOp>([&](Operation *op) {
            return reduceToExtremum(lowering, {lowering, isa<tosa::ReduceMaxOp>(op)});
          })
          .Case([&](tosa::ArgMaxOp) { return lowerArgMax(lowering); })
          .Case([&](tosa::MaxPool2dOp op) { return lowerMaxPool(lowering, poolWindowOf(op)); })
          .Case([&](tosa::AvgPool2dOp op) {
            return lowerAveragePool(lowering, poolWindowOf(op), accumulatorFor(op.getAccType()));
          })
          .Default([](Operation *) { return Value(); });
  return result ? Results{result} : Results();
}

} // namespace rt::from_tosa
