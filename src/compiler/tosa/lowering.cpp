#include "compiler/tosa/lowering.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace rt::from_tosa {

static RankedTensorType tensorTypeOf(const Sizes &sizes, Type element) {
  return RankedTensorType::get(decomposeMixedValues(sizes).first, element);
}

Value Lowering::input(unsigned index) const {
  Value value = op->getOperand(index);
  auto cast = value.getDefiningOp<tensor::CastOp>();
  bool forgets =
      cast && (isa<UnrankedTensorType>(cast.getType()) ||
               tensor::preservesStaticInformation(cast.getType(), cast.getSource().getType()));
  return forgets ? cast.getSource() : value;
}

Value Lowering::scalar(unsigned index) {
  Value tensor = input(index);
  Type type = getElementTypeOrSelf(tensor);
  if (std::optional<SmallVector<double>> numbers = qdq::numbersOf(tensor);
      numbers && type.getIntOrFloatBitWidth() <= 32)
    return real(*this, type, numbers->front());
  SmallVector<Value> origin(sizesOf(tensor).size(), valueOf(getIndexAttr(0)));
  return createOrFold<tensor::ExtractOp>(tensor, origin);
}

Sizes Lowering::sizesOf(Value tensor) {
  auto [entry, isNew] = known_.try_emplace(tensor);
  if (isNew) {
    InsertionGuard guard(*this);
    setInsertionPointAfterValue(tensor);
    entry->second = tensor::getMixedSizes(*this, getLoc(), tensor);
  }
  return entry->second;
}

Value Lowering::withSizes(Value tensor, const Sizes &sizes) {
  tensor = createOrFold<tensor::CastOp>(tensorTypeOf(sizes, getElementTypeOrSelf(tensor)), tensor);
  known_.try_emplace(tensor, sizes);
  return tensor;
}

Size Lowering::compute(AffineExpr formula, ArrayRef<Size> operands) {
  Size size = affine::makeComposedFoldedAffineApply(
      *this, getLoc(), AffineMap::get(0, operands.size(), formula), operands);
  std::optional<int64_t> known = getConstantIntValue(size);
  return known ? getIndexAttr(*known) : size;
}

Value Lowering::valueOf(Size size) {
  return getValueOrCreateConstantIndexOp(*this, getLoc(), size);
}

void Lowering::require(arith::CmpIPredicate predicate, Size left, Size right, StringRef problem) {
  Value holds = createOrFold<arith::CmpIOp>(predicate, valueOf(left), valueOf(right));
  if (getConstantIntValue(holds).value_or(0) == 0)
    cf::AssertOp::create(*this, holds, (op->getName().getStringRef() + ": " + problem).str());
}

Value Lowering::filled(const Sizes &sizes, Value scalar) {
  Value empty = tensor::EmptyOp::create(*this, sizes, scalar.getType());
  return withSizes(qdq::filledWith(*this, empty, scalar), sizes);
}

Value Lowering::generate(const Sizes &sizes, Type element, ArrayRef<Mapped> inputs,
                         ElementBody body) {
  Value empty = tensor::EmptyOp::create(*this, sizes, element);
  return withSizes(buildGeneric(*this, inputs, Mapped::whole(empty), body), sizes);
}

Value Lowering::reduce(const Sizes &sizes, Value start, ArrayRef<Mapped> inputs, ElementBody body) {
  AffineMap kept = getMultiDimIdentityMap(inputs[0].map.getNumDims()).getSliceMap(0, sizes.size());
  return withSizes(buildGeneric(*this, inputs, {filled(sizes, start), kept}, body), sizes);
}

Mapped Lowering::broadcast(Value tensor, const Sizes &sizes) {
  Sizes actual = sizesOf(tensor), wanted = actual;
  size_t first = sizes.size() - actual.size();
  SmallVector<AffineExpr> indices;
  Value fits = arith::ConstantIntOp::create(*this, 1, 1);
  for (auto [dim, size] : llvm::enumerate(actual)) {
    Size target = sizes[first + dim];
    bool repeats = isOneInteger(size) && !isOneInteger(target);
    indices.push_back(repeats ? getAffineConstantExpr(0) : loop(first + dim));
    if (isa<Attribute>(size) || size == target)
      continue;
    wanted[dim] = target;
    Value same =
        createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, valueOf(size), valueOf(target));
    fits = createOrFold<arith::AndIOp>(fits, same);
    Value isUnit = createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, valueOf(size),
                                               valueOf(getIndexAttr(1)));
    require(arith::CmpIPredicate::eq,
            createOrFold<arith::SelectOp>(isUnit, valueOf(target), valueOf(size)), target,
            "size mismatch: the operands' sizes in dimension " + std::to_string(first + dim) +
                " differ, and neither is 1");
  }
  if (wanted == actual)
    return {tensor, map(sizes.size(), indices)};

  // A size that is 1 only at run time.
  RankedTensorType type = tensorTypeOf(wanted, getElementTypeOrSelf(tensor));
  auto choice = scf::IfOp::create(*this, type, fits, /*withElseRegion=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToStart(choice.thenBlock());
  scf::YieldOp::create(*this, createOrFold<tensor::CastOp>(type, tensor));
  setInsertionPointToStart(choice.elseBlock());
  auto readClamped = [&](Body &body, ValueRange) -> Value {
    SmallVector<Value> position;
    for (auto [dim, size] : llvm::enumerate(actual))
      position.push_back(arith::MinSIOp::create(body, linalg::IndexOp::create(body, dim),
                                                valueOf(compute(symbol(0) - 1, size))));
    return tensor::ExtractOp::create(body, tensor, position);
  };
  scf::YieldOp::create(*this, generate(wanted, type.getElementType(), {}, readClamped));
  return {choice.getResult(0), map(sizes.size(), indices)};
}

Value Lowering::converted(Value tensor, Type element) {
  if (getElementTypeOrSelf(tensor) == element)
    return tensor;
  return generate(sizesOf(tensor), element, Mapped::whole(tensor),
                  [&](Body &body, ValueRange x) { return convert(body, x[0], element); });
}

Value Lowering::reshaped(Value tensor, const Sizes &sizes) {
  Sizes from = sizesOf(tensor);
  if (from == sizes)
    return tensor;
  Type element = getElementTypeOrSelf(tensor);
  auto allOf = [](size_t rank) {
    return SmallVector<ReassociationIndices>{llvm::to_vector<2>(llvm::seq<int64_t>(rank))};
  };
  SmallVector<ReassociationIndices> none;
  auto one = RankedTensorType::get(1, element);
  if (from.empty())
    tensor = tensor::ExpandShapeOp::create(*this, one, tensor, none);
  else if (from.size() > 1)
    tensor = tensor::CollapseShapeOp::create(*this, tensor, allOf(from.size()));

  RankedTensorType type = tensorTypeOf(sizes, element);
  int64_t count = type.hasStaticShape() ? type.getNumElements() : ShapedType::kDynamic;
  tensor = createOrFold<tensor::CastOp>(RankedTensorType::get(count, element), tensor);
  if (sizes.empty())
    tensor = tensor::CollapseShapeOp::create(*this, type, tensor, none);
  else if (sizes.size() > 1)
    tensor = tensor::ExpandShapeOp::create(*this, type, tensor, allOf(sizes.size()), sizes);
  return withSizes(tensor, sizes);
}

Value Lowering::reversed(Value tensor, unsigned axis) {
  Sizes sizes = sizesOf(tensor);
  Type element = getElementTypeOrSelf(tensor);
  if (std::optional<int64_t> size = getConstantIntValue(sizes[axis])) {
    if (*size <= 1)
      return tensor;
    auto indices = llvm::to_vector(getMultiDimIdentityMap(sizes.size()).getResults());
    indices[axis] = *size - 1 - indices[axis];
    return generate(sizes, element, Mapped{tensor, map(sizes.size(), indices)},
                    [](Body &, ValueRange x) { return x[0]; });
  }
  Value last = valueOf(compute(symbol(0) - 1, sizes[axis]));
  return generate(sizes, element, {}, [&](Body &body, ValueRange) -> Value {
    SmallVector<Value> position;
    for (size_t dim = 0; dim < sizes.size(); ++dim)
      position.push_back(linalg::IndexOp::create(body, dim));
    position[axis] = arith::SubIOp::create(body, last, position[axis]);
    return tensor::ExtractOp::create(body, tensor, position);
  });
}

Value Lowering::padded(Value tensor, const Sizes &low, const Sizes &high, Value border) {
  if (llvm::all_of(llvm::concat<const Size>(low, high), isZeroInteger))
    return tensor;
  Sizes sizes = sizesOf(tensor);
  for (auto [size, before, after] : llvm::zip_equal(sizes, low, high))
    size = compute(symbol(0) + symbol(1) + symbol(2), {size, before, after});
  return withSizes(tensor::PadOp::create(*this, Type(), tensor, low, high, border), sizes);
}

} // namespace rt::from_tosa
