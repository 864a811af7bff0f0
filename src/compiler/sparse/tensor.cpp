#include "compiler/sparse/tensor.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace rt::sparse {
namespace {

rt_level_format formatOf(sparse_tensor::LevelType type) {
  switch (type.getLvlFmt()) {
  case sparse_tensor::LevelFormat::Batch:
    return RT_LEVEL_BATCH;
  case sparse_tensor::LevelFormat::Compressed:
    return RT_LEVEL_COMPRESSED;
  case sparse_tensor::LevelFormat::Singleton:
    return RT_LEVEL_SINGLETON;
  case sparse_tensor::LevelFormat::LooseCompressed:
    return RT_LEVEL_LOOSE_COMPRESSED;
  case sparse_tensor::LevelFormat::NOutOfM:
    return RT_LEVEL_STRUCTURED;
  default:
    return RT_LEVEL_DENSE;
  }
}

std::optional<rt_sparse_level> describeLevel(sparse_tensor::LevelType type, AffineExpr expr) {
  rt_sparse_level level{};
  level.format = formatOf(type);
  if (hasCoordinates(level))
    level.flags = (sparse_tensor::isUniqueLT(type) ? 0 : RT_LEVEL_NONUNIQUE) |
                  (sparse_tensor::isOrderedLT(type) ? 0 : RT_LEVEL_NONORDERED);
  if (level.format == RT_LEVEL_STRUCTURED)
    level.kept = static_cast<int64_t>(type.getN());
  if (expr.getKind() == AffineExprKind::FloorDiv || expr.getKind() == AffineExprKind::Mod) {
    auto part = cast<AffineBinaryOpExpr>(expr);
    auto block = dyn_cast<AffineConstantExpr>(part.getRHS());
    if (!block)
      return std::nullopt;
    level.block = block.getValue();
    if (expr.getKind() == AffineExprKind::Mod)
      level.flags |= RT_LEVEL_IN_BLOCK;
    expr = part.getLHS();
  }
  auto dimension = dyn_cast<AffineDimExpr>(expr);
  if (!dimension)
    return std::nullopt;
  level.dimension = dimension.getPosition();
  return level;
}

RankedTensorType arrayTypeOf(Type element) {
  return RankedTensorType::get(ShapedType::kDynamic, element);
}

Sizes mixedSizesOf(Builder &builder, Type type, ValueRange dynamicSizes) {
  return getMixedValues(cast<ShapedType>(type).getShape(), dynamicSizes, builder);
}

} // namespace

bool isSparse(Type type) {
  // A storage specifier has an encoding too.
  return isa<RankedTensorType>(type) && sparse_tensor::getSparseTensorEncoding(type);
}

rt_element_type elementCodeOf(Type element) {
  auto complex = dyn_cast<ComplexType>(element);
  if (complex && complex.getElementType().isF32())
    return RT_COMPLEX_F32;
  if (complex)
    return complex.getElementType().isF64() ? RT_COMPLEX_F64 : RT_TYPE_NONE;
  const std::pair<bool, rt_element_type> codes[] = {{element.isSignlessInteger(1), RT_BOOL},
                                                    {element.isSignlessInteger(8), RT_I8},
                                                    {element.isSignlessInteger(16), RT_I16},
                                                    {element.isSignlessInteger(32), RT_I32},
                                                    {element.isSignlessInteger(64), RT_I64},
                                                    {element.isIndex(), RT_INDEX},
                                                    {element.isF16(), RT_F16},
                                                    {element.isBF16(), RT_BF16},
                                                    {element.isF32(), RT_F32},
                                                    {element.isF64(), RT_F64}};
  for (auto [matches, code] : codes)
    if (matches)
      return code;
  return RT_TYPE_NONE;
}

std::optional<SparseEncoding> encodingOf(Type type) {
  sparse_tensor::SparseTensorEncodingAttr attribute = sparse_tensor::getSparseTensorEncoding(type);
  if (!isSparse(type) || attribute.isSlice())
    return std::nullopt;
  SparseEncoding encoding;
  encoding.positionBits = attribute.getPosWidth() == 0 ? 64 : attribute.getPosWidth();
  encoding.coordinateBits = attribute.getCrdWidth() == 0 ? 64 : attribute.getCrdWidth();
  for (auto [index, levelType] : llvm::enumerate(attribute.getLvlTypes())) {
    AffineMap map = attribute.getDimToLvl();
    std::optional<rt_sparse_level> level = describeLevel(
        levelType, map ? map.getResult(index) : getAffineDimExpr(index, type.getContext()));
    if (!level)
      return std::nullopt;
    encoding.levels.push_back(*level);
  }
  for (const sparse_tensor::COOSegment &segment : attribute.getCOOSegments()) {
    auto [begin, end] = segment.lvlRange;
    for (size_t level = begin; level < end && !segment.isSoA && end - begin > 1; ++level)
      encoding.levels[level].coordinate_stride = static_cast<int64_t>(end - begin);
  }
  if (!problemWithLayout(descriptorOf(encoding, cast<ShapedType>(type).getRank())).empty())
    return std::nullopt;
  return encoding;
}

RankedTensorType fieldTypeOf(const SparseEncoding &encoding, SparseField field, Type element) {
  if (field.kind == SparseField::Kind::Values)
    return arrayTypeOf(element);
  return arrayTypeOf(IntegerType::get(
      element.getContext(), field.kind == SparseField::Kind::Positions ? encoding.positionBits
                                                                       : encoding.coordinateBits));
}

SmallVector<Type> flatTypesOf(Type type) {
  std::optional<SparseEncoding> encoding = encodingOf(type);
  if (!encoding)
    return {type};
  auto tensor = cast<RankedTensorType>(type);
  SmallVector<Type> types(tensor.getNumDynamicDims(), IndexType::get(type.getContext()));
  for (SparseField field : fieldsOf(encoding->levels))
    types.push_back(fieldTypeOf(*encoding, field, tensor.getElementType()));
  return types;
}

FunctionType flatTypeOf(FunctionType type) {
  SmallVector<Type> inputs, results;
  for (Type input : type.getInputs())
    llvm::append_range(inputs, flatTypesOf(input));
  for (Type result : type.getResults())
    llvm::append_range(results, flatTypesOf(result));
  return type.clone(inputs, results);
}

Type Tensor::element() const { return getElementTypeOrSelf(values()); }

Value Tensor::positions(size_t level) const {
  for (auto [field, array] : llvm::zip_equal(fieldsOf(encoding.levels), fields))
    if (field.kind == SparseField::Kind::Positions && field.level == level)
      return array;
  return {};
}

std::pair<Value, int64_t> Tensor::coordinates(size_t level) const {
  std::pair<Value, int64_t> found;
  for (auto [field, array] : llvm::zip_equal(fieldsOf(encoding.levels), fields))
    if (field.kind == SparseField::Kind::Coordinates && field.level <= level)
      found = {array, level - field.level};
  return found;
}

OpFoldResult Tensor::levelSize(Builder &builder, size_t index) const {
  const rt_sparse_level &level = encoding.levels[index];
  if (level.block == 0)
    return sizes[level.dimension];
  if (isInBlock(level))
    return builder.getIndexAttr(level.block);
  Value whole = getValueOrCreateConstantIndexOp(builder, builder.getLoc(), sizes[level.dimension]);
  return getAsOpFoldResult(builder.createOrFold<arith::DivUIOp>(
      whole, arith::ConstantIndexOp::create(builder, level.block)));
}

rt_sparse_level levelOf(rt_level_format format, int64_t dimension, uint32_t flags) {
  rt_sparse_level level{};
  level.format = format;
  level.flags = flags;
  level.dimension = dimension;
  return level;
}

SparseEncoding denseEncoding(int64_t rank) {
  SparseEncoding encoding;
  for (int64_t dimension : llvm::seq(rank))
    encoding.levels.push_back(levelOf(RT_LEVEL_DENSE, dimension));
  return encoding;
}

SparseEncoding listEncoding(int64_t rank, uint32_t flags) {
  SparseEncoding encoding;
  for (int64_t dimension : llvm::seq(rank))
    encoding.levels.push_back(levelOf(dimension == 0 ? RT_LEVEL_COMPRESSED : RT_LEVEL_SINGLETON,
                                      dimension,
                                      flags | (dimension + 1 < rank ? RT_LEVEL_NONUNIQUE : 0)));
  return encoding;
}

bool isUnset(Value tensor) {
  auto allocation = tensor.getDefiningOp<bufferization::AllocTensorOp>();
  return tensor.getDefiningOp<tensor::EmptyOp>() || (allocation && !allocation.getCopy());
}

Sizes sizesOf(Builder &builder, Value tensor) {
  // Asking a fill for its size would keep it alive where a kernel has taken its place.
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    return sizesOf(builder, fill.output());
  if (auto empty = tensor.getDefiningOp<tensor::EmptyOp>())
    return mixedSizesOf(builder, tensor.getType(), empty.getDynamicSizes());
  if (isUnset(tensor))
    return mixedSizesOf(builder, tensor.getType(),
                        tensor.getDefiningOp<bufferization::AllocTensorOp>().getDynamicSizes());
  if (isSparse(tensor.getType()))
    return unpack(builder, tensor).sizes;
  return tensor::getMixedSizes(builder, builder.getLoc(), tensor);
}

Value lengthOf(Builder &builder, Value array) {
  return builder.createOrFold<tensor::DimOp>(array, 0);
}

Value castTo(Builder &builder, Value tensor, Type type) {
  return tensor.getType() == type ? tensor : tensor::CastOp::create(builder, type, tensor);
}

Value flatten(Builder &builder, Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  if (type.getRank() > 1)
    tensor = tensor::CollapseShapeOp::create(
        builder, tensor, ReassociationIndices(llvm::to_vector(llvm::seq(type.getRank()))));
  return castTo(builder, tensor, arrayTypeOf(type.getElementType()));
}

Value unflatten(Builder &builder, Value array, const Sizes &sizes) {
  auto type = RankedTensorType::get(decomposeMixedValues(sizes).first, getElementTypeOrSelf(array));
  if (type.hasStaticShape())
    array = castTo(builder, array, type.clone({type.getNumElements()}));
  if (type.getRank() == 1)
    return array;
  return tensor::ExpandShapeOp::create(
      builder, type, array, ReassociationIndices(llvm::to_vector(llvm::seq(type.getRank()))),
      sizes);
}

Value filled(Builder &builder, const Sizes &sizes, Value scalar) {
  Value empty = tensor::EmptyOp::create(builder, sizes, scalar.getType());
  return linalg::FillOp::create(builder, scalar, empty).getResult(0);
}

Value zeroOf(Builder &builder, Type element) {
  auto complex = dyn_cast<ComplexType>(element);
  if (!complex)
    return arith::ConstantOp::create(builder, builder.getZeroAttr(element));
  Attribute part = builder.getZeroAttr(complex.getElementType());
  return complex::ConstantOp::create(builder, element, builder.getArrayAttr({part, part}));
}

SmallVector<Value> flatValuesOf(Builder &builder, Value value) {
  if (!isSparse(value.getType()))
    return {value};
  if (auto packed = value.getDefiningOp<UnrealizedConversionCastOp>())
    return packed.getOperands();
  return UnrealizedConversionCastOp::create(builder, flatTypesOf(value.getType()), value)
      .getResults();
}

Value fromFlatValues(Builder &builder, Type type, ValueRange flat) {
  if (!isSparse(type))
    return flat.front();
  return UnrealizedConversionCastOp::create(builder, type, flat).getResult(0);
}

Tensor unpack(Builder &builder, Value value) {
  SmallVector<Value> flat = flatValuesOf(builder, value);
  size_t dynamic = cast<ShapedType>(value.getType()).getNumDynamicDims();
  return {*encodingOf(value.getType()),
          mixedSizesOf(builder, value.getType(), ArrayRef(flat).take_front(dynamic)),
          {flat.begin() + dynamic, flat.end()}};
}

Value pack(Builder &builder, Type type, const Tensor &tensor) {
  SmallVector<Value> flat;
  for (auto [size, known] : llvm::zip_equal(tensor.sizes, cast<ShapedType>(type).getShape()))
    if (ShapedType::isDynamic(known))
      flat.push_back(getValueOrCreateConstantIndexOp(builder, builder.getLoc(), size));
  llvm::append_range(flat, convert(builder, tensor, *encodingOf(type)).fields);
  return fromFlatValues(builder, type, flat);
}

} // namespace rt::sparse
