// What each op on sparse tensors becomes.
#include "compiler/import/rewrites.h"
#include "compiler/sparse/point.h"
#include "compiler/sparse/steps.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace rt::sparse {
namespace {

Value lowerGeneric(Builder &builder, linalg::GenericOp op) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(op);
  Plan plan = makePlan(builder, op);
  transposeInputs(builder, plan);
  if (plan.kind == OutputKind::Dense)
    return computeDense(builder, plan);
  return pack(builder, op.getResult(0).getType(),
              plan.kind == OutputKind::Shared ? computeShared(builder, plan)
                                              : computeListed(builder, plan));
}

Value toDense(Builder &builder, Value source) {
  Sizes sizes = sizesOf(builder, source);
  if (!isUnset(source) && haveSameFormats(encodingOf(source.getType())->levels,
                                          denseEncoding(std::ssize(sizes)).levels))
    return unflatten(builder, unpack(builder, source).values(), sizes);
  Value copy = mapElements(builder, builder.getLoc(), source,
                           tensor::EmptyOp::create(builder, sizes, getElementTypeOrSelf(source)),
                           [](OpBuilder &, ValueRange elements) { return elements[0]; });
  Value dense = lowerGeneric(builder, copy.getDefiningOp<linalg::GenericOp>());
  copy.getDefiningOp()->erase();
  return dense;
}

/// As a value of any type, sparse or dense.
Value deliver(Builder &builder, Type type, const Tensor &tensor) {
  if (isSparse(type))
    return pack(builder, type, tensor);
  Value values = convert(builder, tensor, denseEncoding(std::ssize(tensor.sizes))).values();
  return castTo(builder, unflatten(builder, values, tensor.sizes), type);
}

Value change(Builder &builder, Value source, Type type) {
  if (getElementTypeOrSelf(source) != getElementTypeOrSelf(type)) {
    Location loc = builder.getLoc();
    auto from = cast<RankedTensorType>(source.getType());
    Type element = getElementTypeOrSelf(type);
    auto recast = [&](Value array) {
      auto to = cast<RankedTensorType>(array.getType()).clone(element);
      return mapElements(builder, loc, array, emptyLike(builder, loc, to, array),
                         [&](OpBuilder &body, ValueRange x) {
                           if (!element.isIndex())
                             return convertScalarToDtype(body, loc, x[0], element, false);
                           return getValueOrCreateCastToIndexLike(
                               body, loc, element,
                               convertScalarToDtype(body, loc, x[0], body.getI64Type(), false));
                         });
    };
    if (!isSparse(from))
      return change(builder, recast(source), type);
    Tensor tensor = unpack(builder, source);
    tensor.fields.back() = recast(tensor.values());
    return deliver(builder, type, tensor);
  }
  if (!isSparse(type))
    return castTo(builder, isSparse(source.getType()) ? toDense(builder, source) : source, type);
  if (isSparse(source.getType()))
    return pack(builder, type, unpack(builder, source));
  Sizes sizes = sizesOf(builder, source);
  SparseEncoding encoding = *encodingOf(type);
  Tensor dense{denseEncoding(std::ssize(sizes)), sizes, {flatten(builder, source)}};
  return pack(builder, type,
              convert(builder, dense, encoding, llvm::any_of(encoding.levels, hasCoordinates)));
}

Value pickSize(Builder &builder, const Sizes &sizes, Value position) {
  SmallVector<Value> values = getValueOrCreateConstantIndexOp(builder, builder.getLoc(), sizes);
  Value picked = values.front();
  for (auto [index, value] : llvm::drop_begin(llvm::enumerate(values))) {
    Value isThis = builder.createOrFold<arith::CmpIOp>(
        arith::CmpIPredicate::eq, position,
        arith::ConstantIndexOp::create(builder, static_cast<int64_t>(index)));
    picked = builder.createOrFold<arith::SelectOp>(isThis, value, picked);
  }
  return picked;
}

Sizes levelSizesOf(Builder &builder, const Tensor &tensor) {
  return llvm::map_to_vector(llvm::seq(tensor.encoding.levels.size()),
                             [&](size_t level) { return tensor.levelSize(builder, level); });
}

Value reinterpret(Builder &builder, sparse_tensor::ReinterpretMapOp op) {
  Tensor source = unpack(builder, op.getSource());
  Tensor result{*encodingOf(op.getType()), Sizes(op.getType().getRank()), source.fields};
  for (auto [level, size] : llvm::zip_equal(result.encoding.levels, levelSizesOf(builder, source)))
    if (!isInBlock(level))
      result.sizes[level.dimension] = builder.createOrFold<arith::MulIOp>(
          getValueOrCreateConstantIndexOp(builder, op.getLoc(), size),
          arith::ConstantIndexOp::create(builder, std::max<int64_t>(level.block, 1)));
  return pack(builder, op.getType(), result);
}

/// It gives its first operand in another type, or in the same.
bool changesOnlyType(Operation *op) {
  if (auto load = dyn_cast<sparse_tensor::LoadOp>(op))
    return !load.getHasInserts();
  if (isa<tensor::CastOp>(op))
    return isa<RankedTensorType>(op->getOperand(0).getType()) &&
           isa<RankedTensorType>(op->getResult(0).getType());
  return isa<sparse_tensor::ConvertOp, sparse_tensor::ReorderCOOOp,
             bufferization::MaterializeInDestinationOp>(op) &&
         op->getNumResults() == 1;
}

} // namespace

bool canLower(Operation *op) {
  return changesOnlyType(op) || movesEntries(op) || exposesArrays(op) ||
         isa<tensor::EmptyOp, tensor::DimOp, bufferization::AllocTensorOp,
             bufferization::DeallocTensorOp, sparse_tensor::LvlOp, sparse_tensor::ReinterpretMapOp,
             sparse_tensor::NumberOfEntriesOp, sparse_tensor::HasRuntimeLibraryOp>(op);
}

SmallVector<Value> lowerOp(Builder &builder, Operation *op) {
  if (isa<bufferization::DeallocTensorOp>(op))
    return {};
  if (exposesArrays(op))
    return exposeArrays(builder, op);
  Value result = op->getResult(0);
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return {lowerGeneric(builder, generic)};
  if (movesEntries(op))
    return {deliver(builder, result.getType(), moveEntries(builder, op))};
  if (isUnset(result))
    return {pack(builder, result.getType(),
                 emptyTensor(builder, sizesOf(builder, result), getElementTypeOrSelf(result)))};
  if (auto allocation = dyn_cast<bufferization::AllocTensorOp>(op))
    return {change(builder, allocation.getCopy(), result.getType())};
  if (auto dim = dyn_cast<tensor::DimOp>(op))
    return {pickSize(builder, sizesOf(builder, dim.getSource()), dim.getIndex())};
  if (auto level = dyn_cast<sparse_tensor::LvlOp>(op))
    return {pickSize(builder, levelSizesOf(builder, unpack(builder, level.getSource())),
                     level.getIndex())};
  if (auto reinterpretation = dyn_cast<sparse_tensor::ReinterpretMapOp>(op))
    return {reinterpret(builder, reinterpretation)};
  if (isa<sparse_tensor::NumberOfEntriesOp>(op))
    return {lengthOf(builder, unpack(builder, op->getOperand(0)).values())};
  if (isa<sparse_tensor::HasRuntimeLibraryOp>(op))
    return {arith::ConstantIntOp::create(builder, 0, 1)};
  return {change(builder, op->getOperand(0), result.getType())};
}

} // namespace rt::sparse
