// TOSA's matmul, convolutions and Fourier transforms.
#include "compiler/tosa/windows.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;

namespace rt::from_tosa {
namespace {

/// The zero points are the op's last two operands.
Value sumProducts(Lowering &lowering, const Sizes &sizes, Type accumulator, const Mapped &left,
                  const Mapped &right) {
  bool isUnsigned = lowering.inputIsUnsigned;
  Value zeroPoints[2];
  if (!isa<FloatType>(accumulator))
    for (unsigned side : {0, 1})
      zeroPoints[side] =
          convert(lowering, lowering.scalar(lowering.op->getNumOperands() - 2 + side), accumulator,
                  isUnsigned);
  auto addProduct = [&](Body &body, ValueRange x) {
    auto factor = [&](unsigned side) -> Value {
      Value wide = convert(body, x[side], accumulator, isUnsigned);
      return zeroPoints[side] ? arith::SubIOp::create(body, wide, zeroPoints[side]) : wide;
    };
    Value first = factor(0);
    return add(body, x[2], multiply(body, first, factor(1)));
  };
  return lowering.reduce(sizes, number(lowering, accumulator, 0), {left, right}, addProduct);
}

Value lowerMatmul(Lowering &lowering) {
  Value a = lowering.input(0), b = lowering.input(1);
  Sizes sizes = lowering.sizesOf(a);
  sizes[2] = lowering.sizesOf(b)[2];
  AffineExpr batch, row, column, depth;
  bindDims(lowering.getContext(), batch, row, column, depth);
  Value sums = sumProducts(lowering, sizes, accumulatorFor(lowering.resultElement()),
                           {a, lowering.map(4, {batch, row, depth})},
                           {b, lowering.map(4, {batch, depth, column})});
  return lowering.converted(sums, lowering.resultElement());
}

Type accumulatorOf(Lowering &lowering) {
  return accumulatorFor(lowering.op->getAttrOfType<TypeAttr>("acc_type").getValue());
}

Value addBias(Lowering &lowering, Value sums) {
  Sizes sizes = lowering.sizesOf(sums);
  Type result = lowering.resultElement();
  return lowering.generate(sizes, result,
                           {Mapped::whole(sums), lowering.broadcast(lowering.input(2), sizes)},
                           [&](Body &body, ValueRange x) {
                             Value bias = convert(body, x[1], x[0].getType());
                             return convert(body, add(body, x[0], bias), result);
                           });
}

Value convolve(Lowering &lowering, Value input, Value weights, Window window) {
  Sizes shape = lowering.sizesOf(weights);
  window.kernel.assign(shape.begin() + 1, shape.end() - 1);
  unsigned rank = shape.size(), loops = 2 * rank - 1;
  auto [padded, sizes, indices] = window.place(lowering, input, lowering.scalar(3), rank);
  sizes.push_back(shape[0]);
  indices.push_back(lowering.loop(loops - 1));
  AffineMap filter = AffineMap::getMinorIdentityMap(loops, rank, lowering.getContext());
  return addBias(lowering, sumProducts(lowering, sizes, accumulatorOf(lowering),
                                       {padded, lowering.map(loops, indices)}, {weights, filter}));
}

template <typename Op>
Window windowOf(Op op) {
  return {{},
          llvm::to_vector(op.getPad()),
          llvm::to_vector(op.getStride()),
          llvm::to_vector(op.getDilation())};
}

Value convolveEachChannel(Lowering &lowering, Window window) {
  Value weights = lowering.input(1);
  Sizes shape = lowering.sizesOf(weights);
  window.kernel = {shape[0], shape[1]};
  auto [padded, sizes, indices] = window.place(lowering, lowering.input(0), lowering.scalar(3), 5);
  Sizes merged = sizes;
  merged.push_back(lowering.compute(lowering.symbol(0) * lowering.symbol(1), {shape[2], shape[3]}));
  sizes.append({shape[2], shape[3]});
  indices.push_back(lowering.loop(3));
  AffineMap filter = lowering.getMultiDimIdentityMap(7).getSubMap({5, 6, 3, 4});
  Value sums = sumProducts(lowering, sizes, accumulatorOf(lowering),
                           {padded, lowering.map(7, indices)}, {weights, filter});
  SmallVector<ReassociationIndices> groups{{0}, {1}, {2}, {3, 4}};
  return addBias(lowering, lowering.withSizes(
                               tensor::CollapseShapeOp::create(lowering, sums, groups), merged));
}

/// A convolution of the input, spread out and padded, with the kernel turned around.
Value convolveTransposed(Lowering &lowering, tosa::TransposeConv2DOp op) {
  Value input = lowering.input(0), weights = lowering.input(1);
  Sizes sizes = lowering.sizesOf(input), spread = sizes, kernel = lowering.sizesOf(weights);
  Sizes offsets(4, lowering.getIndexAttr(0)), strides(4, lowering.getIndexAttr(1));
  for (unsigned dim : {1, 2}) {
    int64_t stride = op.getStride()[dim - 1];
    int64_t before = op.getOutPad()[2 * dim - 2], after = op.getOutPad()[2 * dim - 1];
    AffineExpr size = lowering.symbol(0), margin = lowering.symbol(1) - 1;
    strides[dim] = lowering.getIndexAttr(stride);
    offsets[dim] = lowering.compute(margin + before, {sizes[dim], kernel[dim]});
    spread[dim] = lowering.compute((size - 1) * stride + 1 + margin * 2 + before + after,
                                   {sizes[dim], kernel[dim]});
    weights = lowering.reversed(weights, dim);
  }
  Value zeros = lowering.filled(spread, lowering.scalar(3));
  input = tensor::InsertSliceOp::create(lowering, input, zeros, offsets, sizes, strides);
  return convolve(lowering, lowering.withSizes(input, spread), weights, {});
}

/// `cos` or `sin` of `turns * 2 pi * k * n / length`, for `count` values of k.
template <typename Function>
Value twiddles(Lowering &lowering, Size count, Size length, int turns, Type element) {
  Value period = lowering.valueOf(length);
  return lowering.generate({count, length}, element, {}, [&](Body &body, ValueRange) {
    auto toReal = [&](Value index) {
      return convert(body, convert(body, index, body.getI64Type()), body.getF64Type());
    };
    Value k = linalg::IndexOp::create(body, 0), n = linalg::IndexOp::create(body, 1);
    Value phase = arith::RemUIOp::create(body, multiply(body, k, n), period);
    Value angle = multiply(body, arith::DivFOp::create(body, toReal(phase), toReal(period)),
                           real(body, body.getF64Type(), turns * 2 * std::numbers::pi));
    return convert(body, Function::create(body, angle), element);
  });
}

/// A transform along one axis, as matmuls. `parts` are the real and, if any, the imaginary part.
Results transformAlong(Lowering &lowering, const Results &parts, unsigned axis, Size count,
                       int turns) {
  Sizes sizes = lowering.sizesOf(parts[0]);
  Size length = std::exchange(sizes[axis], count);
  Type element = accumulatorFor(getElementTypeOrSelf(parts[0]));
  Value cosines = twiddles<math::CosOp>(lowering, count, length, turns, element);
  Value sines = twiddles<math::SinOp>(lowering, count, length, turns, element);
  AffineMap loops = lowering.getMultiDimIdentityMap(4), kept = loops.getSliceMap(0, 3);
  AffineMap read = axis == 1 ? loops.getSubMap({0, 3, 2}) : loops.getSubMap({0, 1, 3});
  auto addTo = [&](Value sums, Value part, Value factors) {
    return buildGeneric(lowering, {{part, read}, {factors, loops.getSubMap({axis, 3})}},
                        {sums, kept}, [&](Body &body, ValueRange x) {
                          return add(body, x[2],
                                     multiply(body, convert(body, x[0], element), x[1]));
                        });
  };
  auto zeros = [&] { return lowering.filled(sizes, number(lowering, element, 0)); };
  Results sums{addTo(zeros(), parts[0], cosines), addTo(zeros(), parts[0], sines)};
  if (parts.size() == 2) {
    sums[0] =
        addTo(sums[0], parts[1], twiddles<math::SinOp>(lowering, count, length, -turns, element));
    sums[1] = addTo(sums[1], parts[1], cosines);
  }
  return {lowering.withSizes(sums[0], sizes), lowering.withSizes(sums[1], sizes)};
}

Results transformPlanes(Lowering &lowering, Results parts, int turns) {
  Sizes sizes = lowering.sizesOf(parts[0]);
  if (parts.size() == 1)
    sizes[2] = lowering.compute(lowering.symbol(0).floorDiv(2) + 1, sizes[2]);
  for (unsigned axis : {2, 1})
    parts = transformAlong(lowering, parts, axis, sizes[axis], turns);
  for (Value &part : parts)
    part = lowering.converted(part, lowering.resultElement());
  return parts;
}

} // namespace

Results lowerContraction(Lowering &lowering) {
  return llvm::TypeSwitch<Operation *, Results>(lowering.op)
      .Case([&](tosa::MatMulOp) { return Results{lowerMatmul(lowering)}; })
      .Case<tosa::Conv2DOp, tosa::Conv3DOp>([&](auto op) {
        return Results{convolve(lowering, lowering.input(0), lowering.input(1), windowOf(op))};
      })
      .Case([&](tosa::DepthwiseConv2DOp op) {
        return Results{convolveEachChannel(lowering, windowOf(op))};
      })
      .Case([&](tosa::TransposeConv2DOp op) { return Results{convolveTransposed(lowering, op)}; })
      .Case([&](tosa::FFT2dOp op) {
        return transformPlanes(lowering, {lowering.input(0), lowering.input(1)},
                               op.getInverse() ? 1 : -1);
      })
      .Case([&](tosa::RFFT2dOp) { return transformPlanes(lowering, {lowering.input(0)}, -1); })
      .Default([](Operation *) { return Results(); });
}

} // namespace rt::from_tosa
