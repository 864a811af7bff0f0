#include "compiler/quant/elements.h"

#include "compiler/graph/constant_data.h"
#include "compiler/graph/rewrites.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace rt::qdq {
namespace {

/// No table of scales or zero points is longer.
constexpr int64_t kMostNumbers = 1 << 20;

std::optional<double> numberOf(Attribute attribute, bool isUnsigned) {
  if (auto real = dyn_cast<FloatAttr>(attribute))
    return real.getValueAsDouble();
  if (auto integer = dyn_cast<IntegerAttr>(attribute))
    return integer.getValue().roundToDouble(!isUnsigned);
  return std::nullopt;
}

std::optional<Mapped> mapAcrossExpansion(ImplicitLocOpBuilder &builder, const Mapped &parameter,
                                         tensor::ExpandShapeOp op) {
  auto type = cast<RankedTensorType>(parameter.value.getType());
  SmallVector<ReassociationIndices> groups = op.getReassociationIndices(), parameterGroups;
  SmallVector<AffineExpr> indices;
  SmallVector<int64_t> shape;
  for (auto [index, size] : llvm::zip_equal(parameter.map.getResults(), type.getShape())) {
    ReassociationIndices &group = parameterGroups.emplace_back();
    auto add = [&](AffineExpr expr, int64_t extent) {
      group.push_back(std::ssize(indices));
      indices.push_back(expr);
      shape.push_back(extent);
    };
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (!loop) {
      add(index, size);
      continue;
    }
    for (int64_t dim : groups[loop.getPosition()])
      add(builder.getAffineDimExpr(dim), op.getResultType().getDimSize(dim));
  }
  if (!type.hasStaticShape() || ShapedType::isDynamicShape(shape) ||
      ShapedType::getNumElements(shape) != type.getNumElements())
    return std::nullopt;
  Value value = parameter.value;
  if (std::ssize(shape) != type.getRank())
    value = tensor::ExpandShapeOp::create(builder, type.clone(shape), value, parameterGroups);
  return Mapped{value, AffineMap::get(op.getResultType().getRank(), 0, indices, op.getContext())};
}

/// Only where each of the parameter's dimensions merges with units.
std::optional<Mapped> mapAcrossCollapse(const Mapped &parameter, tensor::CollapseShapeOp op) {
  MLIRContext *context = op.getContext();
  SmallVector<AffineExpr> sourceIndices(op.getSrcType().getRank(),
                                        getAffineConstantExpr(0, context));
  for (auto [position, group] : llvm::enumerate(op.getReassociationIndices())) {
    auto longDims = llvm::filter_to_vector(
        group, [&](int64_t dim) { return op.getSrcType().getDimSize(dim) != 1; });
    for (int64_t dim : longDims) {
      if (longDims.size() > 1 && parameter.map.isFunctionOfDim(dim))
        return std::nullopt;
      sourceIndices[dim] = getAffineDimExpr(position, context);
    }
  }
  return parameter.after(AffineMap::get(op.getResultType().getRank(), 0, sourceIndices, context));
}

} // namespace

Mapped Mapped::whole(Value tensor) {
  return {tensor, AffineMap::getMultiDimIdentityMap(cast<ShapedType>(tensor.getType()).getRank(),
                                                    tensor.getContext())};
}

std::optional<Mapped> sourceOf(const Element &element) {
  linalg::LinalgOp op = element.op;
  if (Value(element.value).getParentBlock() != op.getBlock())
    return Mapped::scalar(element.value, element.loops.getNumDims());
  auto argument = dyn_cast<BlockArgument>(element.value);
  if (!argument)
    return std::nullopt;
  OpOperand *operand = op.getMatchingOpOperand(argument);
  return Mapped{operand->get(), op.getMatchingIndexingMap(operand)}.after(element.loops);
}

std::optional<Element> producerOf(const Mapped &tensor) {
  auto op = tensor.value.getDefiningOp<linalg::LinalgOp>();
  if (!op || op->getNumResults() != 1 || !graph::isRewritable(op) || op.hasIndexSemantics() ||
      !isMemoryEffectFree(op))
    return std::nullopt;
  AffineMap written = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  if (!written.isPermutation())
    return std::nullopt;
  AffineMap toLoops = written.isEmpty() ? written : inversePermutation(written);
  return Element{op, op.getBlock()->getTerminator()->getOperand(0), toLoops.compose(tensor.map)};
}

Mapped skipMoves(Mapped tensor) {
  while (std::optional<Element> producer = producerOf(tensor)) {
    std::optional<Mapped> source = sourceOf(*producer);
    if (!source)
      break;
    tensor = *source;
  }
  return tensor;
}

Attribute constantBehind(Value value) {
  while (isa_and_nonnull<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  Attribute constant;
  matchPattern(value, m_Constant(&constant));
  return constant;
}

std::optional<SmallVector<double>> numbersOf(Value value, bool isUnsigned) {
  Attribute constant = constantBehind(value);
  if (!constant)
    return std::nullopt;
  if (auto splat = dyn_cast<SplatElementsAttr>(constant))
    constant = splat.getSplatValue<Attribute>();
  if (std::optional<double> number = numberOf(constant, isUnsigned))
    return SmallVector<double>{*number};
  std::optional<ArrayRef<char>> data = graph::rawDataOf(constant);
  if (!data || data->empty() || cast<ElementsAttr>(constant).getNumElements() > kMostNumbers)
    return std::nullopt;
  auto dense =
      DenseElementsAttr::getFromRawBuffer(cast<ElementsAttr>(constant).getShapedType(), *data);
  auto numbers = llvm::map_to_vector(dense.getValues<Attribute>(),
                                     [&](Attribute each) { return *numberOf(each, isUnsigned); });
  if (llvm::all_equal(numbers))
    numbers.truncate(1);
  return SmallVector<double>(numbers.begin(), numbers.end());
}

std::optional<Mapped> mapAcross(ImplicitLocOpBuilder &builder, const Mapped &parameter,
                                Operation *op) {
  auto from = cast<RankedTensorType>(op->getOperand(0).getType());
  auto to = cast<RankedTensorType>(op->getResult(0).getType());
  if (getUnusedDimsBitVector({parameter.map}).all())
    return Mapped{parameter.value,
                  AffineMap::get(to.getRank(), 0, parameter.map.getResults(), op->getContext())};
  if (llvm::any_of(parameter.map.getResults(), llvm::IsaPred<AffineBinaryOpExpr>))
    return std::nullopt;
  if (auto expansion = dyn_cast<tensor::ExpandShapeOp>(op))
    return mapAcrossExpansion(builder, parameter, expansion);
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op))
    return mapAcrossCollapse(parameter, collapse);
  if (isa<tensor::CastOp>(op))
    return parameter;

  // The parameter's dimensions must pass through whole.
  if (from.getRank() != to.getRank())
    return std::nullopt;
  for (int64_t dim = 0; dim < to.getRank(); ++dim) {
    if (!parameter.map.isFunctionOfDim(dim))
      continue;
    auto pad = dyn_cast<tensor::PadOp>(op);
    auto slice = dyn_cast<OffsetSizeAndStrideOpInterface>(op);
    bool inPlace =
        pad ? isZeroInteger(pad.getMixedLowPad()[dim]) : isOneInteger(slice.getMixedStrides()[dim]);
    if (!inPlace || to.isDynamicDim(dim) || to.getDimSize(dim) != from.getDimSize(dim))
      return std::nullopt;
  }
  return parameter;
}

Mapped withoutBroadcast(ImplicitLocOpBuilder &builder, Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (isa_and_nonnull<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(op)) {
    Mapped source = withoutBroadcast(builder, op->getOperand(0));
    if (source.value != op->getOperand(0))
      return mapAcross(builder, source, op).value_or(Mapped::whole(tensor));
  }
  Mapped source = skipMoves(Mapped::whole(tensor));
  return source.map.isPermutation() ? Mapped::whole(tensor) : source;
}

Value buildGeneric(ImplicitLocOpBuilder &builder, ArrayRef<Mapped> inputs,
                   const Mapped &destination, ElementBody body) {
  SmallVector<Value> tensors;
  SmallVector<AffineMap> maps;
  for (const Mapped &input : inputs)
    if (!input.isScalar()) {
      tensors.push_back(input.value);
      maps.push_back(input.map);
    }
  maps.push_back(destination.map);
  auto iterators = llvm::map_to_vector(llvm::seq(destination.map.getNumDims()), [&](unsigned loop) {
    return destination.map.isFunctionOfDim(loop) ? utils::IteratorType::parallel
                                                 : utils::IteratorType::reduction;
  });
  auto buildBody = [&](OpBuilder &nested, Location loc, ValueRange arguments) {
    SmallVector<Value> elements;
    size_t next = 0;
    for (const Mapped &input : inputs)
      elements.push_back(input.isScalar() ? input.value : arguments[next++]);
    elements.push_back(arguments.back());
    ImplicitLocOpBuilder inside(loc, nested);
    linalg::YieldOp::create(inside, body(inside, elements));
  };
  return linalg::GenericOp::create(builder, builder.getLoc(), destination.value.getType(), tensors,
                                   destination.value, maps, iterators, buildBody)
      .getResult(0);
}

Value emptyOfShape(ImplicitLocOpBuilder &builder, Value sample, Type element) {
  auto type = cast<RankedTensorType>(sample.getType());
  SmallVector<Value> sizes;
  for (int64_t dim = 0; dim < type.getRank(); ++dim)
    if (type.isDynamicDim(dim))
      sizes.push_back(builder.createOrFold<tensor::DimOp>(sample, dim));
  return tensor::EmptyOp::create(builder, type.clone(element), sizes);
}

Value filledWith(ImplicitLocOpBuilder &builder, Value empty, Value scalar) {
  return linalg::FillOp::create(builder, scalar, empty).getResult(0);
}

} // namespace rt::qdq
