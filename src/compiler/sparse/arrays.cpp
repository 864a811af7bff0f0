// The ops through which a program sees a sparse tensor's arrays, or makes a tensor of its own.
#include "compiler/import/rewrites.h"
#include "compiler/sparse/call_op.h"
#include "compiler/sparse/steps.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace rt::sparse {
namespace {

Value indexConstant(Builder &builder, int64_t value) {
  return arith::ConstantIndexOp::create(builder, value);
}

/// Between `index` and the integers that arrays are held in.
Value withElement(Builder &builder, Value array, Type element) {
  if (getElementTypeOrSelf(array) == element)
    return array;
  Location loc = builder.getLoc();
  auto type = cast<RankedTensorType>(array.getType()).clone(element);
  return mapElements(builder, loc, array, emptyLike(builder, loc, type, array),
                     [&](OpBuilder &body, ValueRange index) {
                       return arith::IndexCastUIOp::create(body, loc, element, index[0]);
                     });
}

Value prefixOf(Builder &builder, Value array, Value count) {
  count = arith::MinUIOp::create(builder, count, lengthOf(builder, array));
  return tensor::ExtractSliceOp::create(builder, array, Sizes{builder.getIndexAttr(0)},
                                        Sizes{count}, Sizes{builder.getIndexAttr(1)});
}

/// The given arrays may be longer than the tensor needs.
Value assemble(Builder &builder, sparse_tensor::AssembleOp op) {
  RankedTensorType type = op.getResult().getType();
  Tensor tensor{*encodingOf(type), getAsIndexOpFoldResult(op.getContext(), type.getShape()), {}};
  std::vector<SparseField> fields = fieldsOf(tensor.encoding.levels);
  auto takeNext = [&](Value needed) {
    size_t next = tensor.fields.size();
    Type element =
        fieldTypeOf(tensor.encoding, fields[next], type.getElementType()).getElementType();
    Value array = withElement(builder, flatten(builder, op->getOperand(next)), element);
    return tensor.fields.emplace_back(needed ? prefixOf(builder, array, needed) : array);
  };
  auto times = [&](Value a, OpFoldResult b) {
    return builder.createOrFold<arith::MulIOp>(
        a, getValueOrCreateConstantIndexOp(builder, builder.getLoc(), b));
  };

  Value count = indexConstant(builder, 1);
  const std::vector<rt_sparse_level> &levels = tensor.encoding.levels;
  for (size_t index = 0; index < levels.size(); index += strideOf(levels[index])) {
    const rt_sparse_level &level = levels[index];
    Value stride = indexConstant(builder, strideOf(level));
    if (level.format == RT_LEVEL_LOOSE_COMPRESSED) {
      takeNext(times(count, builder.getIndexAttr(2)));
      count = arith::DivUIOp::create(builder, lengthOf(builder, takeNext({})), stride);
      continue;
    }
    if (level.format == RT_LEVEL_COMPRESSED) {
      Value positions = takeNext(arith::AddIOp::create(builder, count, indexConstant(builder, 1)));
      count = arith::IndexCastUIOp::create(builder, builder.getIndexType(),
                                           tensor::ExtractOp::create(builder, positions, count));
    } else if (level.format != RT_LEVEL_SINGLETON) {
      count = times(count, hasCoordinates(level) ? builder.getIndexAttr(level.kept)
                                                 : tensor.levelSize(builder, index));
    }
    if (hasCoordinates(level))
      takeNext(times(count, stride));
  }
  takeNext(count);
  validate(builder, tensor);
  return pack(builder, type, tensor);
}

SmallVector<Value> disassemble(Builder &builder, sparse_tensor::DisassembleOp op) {
  Tensor tensor = unpack(builder, op.getTensor());
  SmallVector<Value> arrays, lengths;
  for (auto [index, field] : llvm::enumerate(tensor.fields)) {
    Value room = op->getOperand(index + 1), length = lengthOf(builder, field);
    Value copied = tensor::InsertSliceOp::create(
        builder, withElement(builder, field, getElementTypeOrSelf(room)), flatten(builder, room),
        Sizes{builder.getIndexAttr(0)}, Sizes{length}, Sizes{builder.getIndexAttr(1)});
    arrays.push_back(castTo(builder, unflatten(builder, copied, sizesOf(builder, room)),
                            op->getResult(index).getType()));
    Type type = op->getResult(tensor.fields.size() + index).getType();
    length =
        getValueOrCreateCastToIndexLike(builder, op.getLoc(), getElementTypeOrSelf(type), length);
    lengths.push_back(isa<TensorType>(type) ? tensor::FromElementsOp::create(builder, type, length)
                                            : length);
  }
  arrays.append(lengths);
  return arrays;
}

Value arrayFor(Builder &builder, Operation *op) {
  Tensor tensor = unpack(builder, op->getOperand(0));
  if (auto positions = dyn_cast<sparse_tensor::ToPositionsOp>(op))
    return tensor.positions(positions.getLevel());
  if (isa<sparse_tensor::ToValuesOp>(op))
    return tensor.values();
  auto one = dyn_cast<sparse_tensor::ToCoordinatesOp>(op);
  if (!one)
    return tensor.coordinates(tensor.encoding.levels.size() - 1).first;
  auto [array, first] = tensor.coordinates(one.getLevel());
  int64_t stride = strideOf(tensor.encoding.levels[one.getLevel()]);
  if (stride == 1)
    return array;
  Value count =
      arith::DivUIOp::create(builder, lengthOf(builder, array), indexConstant(builder, stride));
  return tensor::ExtractSliceOp::create(
      builder, RankedTensorType::get(ShapedType::kDynamic, getElementTypeOrSelf(array)),
      unflatten(builder, array, {count, builder.getIndexAttr(stride)}),
      Sizes{builder.getIndexAttr(0), builder.getIndexAttr(first)},
      Sizes{count, builder.getIndexAttr(1)}, Sizes(2, builder.getIndexAttr(1)));
}

} // namespace

bool exposesArrays(Operation *op) {
  if (!isa<sparse_tensor::AssembleOp, sparse_tensor::DisassembleOp, sparse_tensor::ToPositionsOp,
           sparse_tensor::ToCoordinatesOp, sparse_tensor::ToCoordinatesBufferOp,
           sparse_tensor::ToValuesOp>(op))
    return false;
  Value tensor = isa<sparse_tensor::AssembleOp>(op) ? Value(op->getResult(0)) : op->getOperand(0);
  std::optional<SparseEncoding> encoding = encodingOf(tensor.getType());
  if (!encoding || encoding->levels.front().format == RT_LEVEL_BATCH)
    return false;
  if (auto positions = dyn_cast<sparse_tensor::ToPositionsOp>(op))
    return hasPositions(encoding->levels[positions.getLevel()]);
  auto coordinates = dyn_cast<sparse_tensor::ToCoordinatesOp>(op);
  return !coordinates || hasCoordinates(encoding->levels[coordinates.getLevel()]);
}

SmallVector<Value> exposeArrays(Builder &builder, Operation *op) {
  if (auto whole = dyn_cast<sparse_tensor::AssembleOp>(op))
    return {assemble(builder, whole)};
  if (auto parts = dyn_cast<sparse_tensor::DisassembleOp>(op))
    return disassemble(builder, parts);
  auto type = cast<MemRefType>(op->getResult(0).getType());
  Value array = withElement(builder, arrayFor(builder, op), type.getElementType());
  Value buffer = bufferization::ToBufferOp::create(builder, bufferTypeOf(array.getType()), array,
                                                   /*read_only=*/true);
  return {builder.createOrFold<memref::CastOp>(type, buffer)};
}

} // namespace rt::sparse
