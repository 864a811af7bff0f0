// TOSA's ops that move elements, with constants and resize.
#include "compiler/tosa/lowering.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::from_tosa {
namespace {

Value copyElement(Body &, ValueRange x) { return x[0]; }

Value lowerConcat(Lowering &lowering, unsigned axis) {
  auto parts = llvm::map_to_vector(llvm::seq(lowering.op->getNumOperands()),
                                   [&](unsigned index) { return lowering.input(index); });
  Sizes sizes = lowering.sizesOf(parts[0]);
  for (Value part : llvm::drop_begin(parts))
    for (auto [dim, size] : llvm::enumerate(lowering.sizesOf(part))) {
      if (dim == axis)
        sizes[dim] = lowering.compute(lowering.symbol(0) + lowering.symbol(1), {sizes[dim], size});
      else if (isa<Attribute>(size))
        sizes[dim] = size;
    }
  return lowering.withSizes(tensor::ConcatOp::create(lowering, axis, parts), sizes);
}

Value lowerPad(Lowering &lowering) {
  Sizes low, high;
  for (auto [position, size] : llvm::enumerate(lowering.shape(1)))
    (position % 2 == 0 ? low : high).push_back(size);
  return lowering.padded(lowering.input(0), low, high, lowering.scalar(2));
}

Size productOf(Lowering &lowering, const Sizes &sizes) {
  Size product = lowering.getIndexAttr(1);
  for (Size size : sizes)
    product = lowering.compute(lowering.symbol(0) * lowering.symbol(1), {product, size});
  return product;
}

Value lowerReshape(Lowering &lowering) {
  Sizes sizes = lowering.shape(1);
  Size count = productOf(lowering, lowering.sizesOf(lowering.input(0)));
  auto *open = llvm::find_if(sizes, [](Size size) { return isConstantIntValue(size, -1); });
  if (open != sizes.end()) {
    *open = lowering.getIndexAttr(1);
    Size rest = productOf(lowering, sizes);
    *open = getConstantIntValue(rest).value_or(0) > 0
                ? lowering.compute(lowering.symbol(0).floorDiv(lowering.symbol(1)), {count, rest})
                : lowering.createOrFold<arith::DivUIOp>(lowering.valueOf(count),
                                                        lowering.valueOf(rest));
  }
  lowering.require(arith::CmpIPredicate::eq, count, productOf(lowering, sizes),
                   "size mismatch: the new shape has another number of elements");
  return lowering.reshaped(lowering.input(0), sizes);
}

Value lowerSlice(Lowering &lowering) {
  Sizes starts = lowering.shape(1), sizes = lowering.shape(2);
  for (auto [size, start, whole] :
       llvm::zip_equal(sizes, starts, lowering.sizesOf(lowering.input(0))))
    if (isConstantIntValue(size, -1))
      size = lowering.compute(lowering.symbol(0) - lowering.symbol(1), {whole, start});
  Sizes steps(sizes.size(), lowering.getIndexAttr(1));
  return lowering.withSizes(
      tensor::ExtractSliceOp::create(lowering, lowering.input(0), starts, sizes, steps), sizes);
}

/// Each dimension that repeats gains one before it, and the two are then merged.
Value lowerTile(Lowering &lowering) {
  Value input = lowering.input(0);
  auto declared = dyn_cast<RankedTensorType>(lowering.op->getResult(0).getType());
  Sizes apart, merged;
  SmallVector<AffineExpr> indices;
  SmallVector<ReassociationIndices> groups;
  for (auto [dim, size, copies] : llvm::enumerate(lowering.sizesOf(input), lowering.shape(1))) {
    Size times = copies;
    if (isConstantIntValue(copies, -1)) {
      if (!declared || declared.isDynamicDim(dim) || getConstantIntValue(size).value_or(0) <= 0)
        return {};
      times = lowering.getIndexAttr(declared.getDimSize(dim) / *getConstantIntValue(size));
    }
    groups.emplace_back();
    if (!isOneInteger(times)) {
      groups.back().push_back(std::ssize(apart));
      apart.push_back(times);
    }
    groups.back().push_back(std::ssize(apart));
    indices.push_back(lowering.loop(apart.size()));
    apart.push_back(size);
    merged.push_back(productOf(lowering, {size, times}));
  }
  if (apart.size() == merged.size())
    return input;
  Value repeated =
      lowering.generate(apart, lowering.resultElement(),
                        Mapped{input, lowering.map(apart.size(), indices)}, copyElement);
  return lowering.withSizes(tensor::CollapseShapeOp::create(lowering, repeated, groups), merged);
}

Value lowerTranspose(Lowering &lowering, ArrayRef<int32_t> permutation) {
  Sizes from = lowering.sizesOf(lowering.input(0)), sizes;
  SmallVector<AffineExpr> indices(from.size());
  for (auto [dim, source] : llvm::enumerate(permutation)) {
    sizes.push_back(from[source]);
    indices[source] = lowering.loop(dim);
  }
  return lowering.generate(sizes, lowering.resultElement(),
                           Mapped{lowering.input(0), lowering.map(sizes.size(), indices)},
                           copyElement);
}

Value lowerGather(Lowering &lowering) {
  Value values = lowering.input(0), indices = lowering.input(1);
  Sizes sizes = lowering.sizesOf(indices), source = lowering.sizesOf(values);
  lowering.require(arith::CmpIPredicate::eq, sizes[0], source[0],
                   "size mismatch: the values and the indices differ in their batch");
  sizes.push_back(source[2]);
  Mapped positions{indices, lowering.map(3, {lowering.loop(0), lowering.loop(1)})};
  return lowering.generate(sizes, lowering.resultElement(), positions,
                           [&](Body &body, ValueRange x) -> Value {
                             SmallVector<Value> position{linalg::IndexOp::create(body, 0),
                                                         convert(body, x[0], body.getIndexType()),
                                                         linalg::IndexOp::create(body, 2)};
                             return tensor::ExtractOp::create(body, values, position);
                           });
}

/// Where an output position lies between two of the input: `rest / unit` past `lower`.
struct Between {
  Value lower, upper, rest, unit;
};

Between locate(Lowering &lowering, Body &body, unsigned axis) {
  auto index = [&](int64_t value) { return number(body, body.getIndexType(), value); };
  Value unit = lowering.valueOf(lowering.shape(1)[2 * axis]);
  Value step = lowering.valueOf(lowering.shape(1)[2 * axis + 1]);
  Value last =
      add(body, lowering.valueOf(lowering.sizesOf(lowering.input(0))[axis + 1]), index(-1));
  Value position = add(body, multiply(body, linalg::IndexOp::create(body, axis + 1), step),
                       lowering.valueOf(lowering.shape(2)[axis]));
  Value whole = arith::FloorDivSIOp::create(body, position, unit);
  auto clamped = [&](Value at) -> Value {
    return arith::MinSIOp::create(body, arith::MaxSIOp::create(body, at, index(0)), last);
  };
  return {clamped(whole), clamped(add(body, whole, index(1))),
          arith::SubIOp::create(body, position, multiply(body, whole, unit)), unit};
}

Value nearest(Body &body, const Between &at) {
  Value isPastHalf =
      arith::CmpIOp::create(body, arith::CmpIPredicate::sge, add(body, at.rest, at.rest), at.unit);
  return arith::SelectOp::create(body, isPastHalf, at.upper, at.lower);
}

/// Integers stay scaled by `unit`.
Value interpolate(Body &body, const Between &at, Type type, function_ref<Value(Value)> valueAt) {
  auto toType = [&](Value index) {
    return convert(body, convert(body, index, body.getI32Type()), type);
  };
  auto part = [&](Value position, Value share) {
    Value weight = toType(share);
    if (isa<FloatType>(type))
      weight = arith::DivFOp::create(body, weight, toType(at.unit));
    return multiply(body, valueAt(position), weight);
  };
  Value first = part(at.lower, arith::SubIOp::create(body, at.unit, at.rest));
  return add(body, first, part(at.upper, at.rest));
}

Value lowerResize(Lowering &lowering, tosa::ResizeMode mode) {
  Value input = lowering.input(0);
  Sizes sizes = lowering.sizesOf(input), scale = lowering.shape(1);
  for (unsigned axis : {0, 1}) {
    if (getConstantIntValue(scale[2 * axis + 1]).value_or(0) <= 0)
      return {};
    AffineExpr size, numerator, denominator, offset, border;
    bindSymbols(lowering.getContext(), size, numerator, denominator, offset, border);
    sizes[axis + 1] =
        lowering.compute(((size - 1) * numerator - offset + border).floorDiv(denominator) + 1,
                         {sizes[axis + 1], scale[2 * axis], scale[2 * axis + 1],
                          lowering.shape(2)[axis], lowering.shape(3)[axis]});
  }
  Type result = lowering.resultElement();
  return lowering.generate(sizes, result, {}, [&](Body &body, ValueRange) {
    Between down = locate(lowering, body, 0), across = locate(lowering, body, 1);
    Value batch = linalg::IndexOp::create(body, 0), channel = linalg::IndexOp::create(body, 3);
    auto read = [&](Value y, Value x, Type type) {
      return convert(body, tensor::ExtractOp::create(body, input, ValueRange{batch, y, x, channel}),
                     type, lowering.inputIsUnsigned);
    };
    if (mode == tosa::ResizeMode::NEAREST_NEIGHBOR) {
      Value y = nearest(body, down);
      return read(y, nearest(body, across), result);
    }
    Type type = accumulatorFor(result);
    Value mixed = interpolate(body, down, type, [&](Value y) {
      return interpolate(body, across, type, [&](Value x) { return read(y, x, type); });
    });
    return convert(body, mixed, result);
  });
}

} // namespace

Results lowerMovement(Lowering &lowering) {
  Value result =
      llvm::TypeSwitch<Operation *, Value>(lowering.op)
          .Case(
              [&](tosa::ConstOp op) { return arith::ConstantOp::create(lowering, op.getValues()); })
          .Case([&](tosa::IdentityOp) { return lowering.input(0); })
          .Case([&](tosa::ConcatOp op) { return lowerConcat(lowering, op.getAxis()); })
          .Case([&](tosa::PadOp) { return lowerPad(lowering); })
          .Case([&](tosa::ReshapeOp) { return lowerReshape(lowering); })
          .Case([&](tosa::ReverseOp op) {
            return lowering.reversed(lowering.input(0), op.getAxis());
          })
          .Case([&](tosa::SliceOp) { return lowerSlice(lowering); })
          .Case([&](tosa::TileOp) { return lowerTile(lowering); })
          .Case([&](tosa::TransposeOp op) { return lowerTranspose(lowering, op.getPerms()); })
          .Case([&](tosa::GatherOp) { return lowerGather(lowering); })
          .Case([&](tosa::ResizeOp op) { return lowerResize(lowering, op.getMode()); })
          .Default([](Operation *) { return Value(); });
  return result ? Results{result} : Results();
}

} // namespace rt::from_tosa
