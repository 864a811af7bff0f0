// Ops that only move entries work on a list of coordinates, which is then sorted into the result's
// encoding.
#include "compiler/import/rewrites.h"
#include "compiler/sparse/steps.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace rt::sparse {
namespace {

/// An array of coordinates for each dimension, and then the values.
using Columns = SmallVector<Value>;

Value asValue(Builder &builder, OpFoldResult size) {
  return getValueOrCreateConstantIndexOp(builder, builder.getLoc(), size);
}

Value asWord(Builder &builder, OpFoldResult size) {
  return builder.createOrFold<arith::IndexCastOp>(builder.getI64Type(), asValue(builder, size));
}

Columns columnsOf(Builder &builder, const Tensor &tensor) {
  Tensor list =
      convert(builder, tensor, listEncoding(std::ssize(tensor.sizes), RT_LEVEL_NONORDERED));
  return {list.fields.begin() + 1, list.fields.end()};
}

Tensor listOf(Builder &builder, const Sizes &sizes, const Columns &columns) {
  Value bounds[] = {asWord(builder, builder.getIndexAttr(0)),
                    asWord(builder, lengthOf(builder, columns.back()))};
  Tensor list{listEncoding(std::ssize(sizes), RT_LEVEL_NONORDERED | RT_LEVEL_NONUNIQUE),
              sizes,
              {flatten(builder, tensor::FromElementsOp::create(builder, ValueRange(bounds)))}};
  llvm::append_range(list.fields, columns);
  return list;
}

/// `Op(column[i], scalar)`
template <typename Op>
Value applyToColumn(Builder &builder, Value column, OpFoldResult scalar) {
  Value word = asWord(builder, scalar);
  Location loc = builder.getLoc();
  return mapElements(
      builder, loc, column,
      emptyLike(builder, loc, cast<RankedTensorType>(column.getType()), column),
      [&](OpBuilder &body, ValueRange x) { return Op::create(body, loc, x[0], word); });
}

Sizes reshapedSizesOf(Builder &builder, Operation *op, const Sizes &before) {
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op))
    return expand.getMixedOutputShape();
  Sizes sizes;
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op)) {
    for (const ReassociationIndices &group : collapse.getReassociationIndices()) {
      Value size = asValue(builder, builder.getIndexAttr(1));
      for (int64_t dimension : group)
        size = builder.createOrFold<arith::MulIOp>(size, asValue(builder, before[dimension]));
      sizes.push_back(getAsOpFoldResult(size));
    }
    return sizes;
  }
  for (int64_t dimension : llvm::seq(cast<ShapedType>(op->getResult(0).getType()).getRank())) {
    Value size = builder.createOrFold<tensor::ExtractOp>(
        op->getOperand(1), asValue(builder, builder.getIndexAttr(dimension)));
    sizes.push_back(getAsOpFoldResult(
        getValueOrCreateCastToIndexLike(builder, builder.getLoc(), builder.getIndexType(), size)));
  }
  return sizes;
}

Tensor reshape(Builder &builder, Operation *op) {
  Tensor source = entriesOf(builder, op->getOperand(0));
  Sizes sizes = reshapedSizesOf(builder, op, source.sizes);
  Columns before = columnsOf(builder, source), after(sizes.size());
  Location loc = builder.getLoc();
  Value linear = before.front();
  for (size_t dimension = 1; dimension < source.sizes.size(); ++dimension) {
    linear = applyToColumn<arith::MulIOp>(builder, linear, source.sizes[dimension]);
    linear = mapElements(builder, loc, {linear, before[dimension]}, linear,
                         [&](OpBuilder &body, ValueRange terms) {
                           return arith::AddIOp::create(body, loc, terms[0], terms[1]);
                         });
  }
  for (size_t dimension = sizes.size() - 1; dimension > 0; --dimension) {
    after[dimension] = applyToColumn<arith::RemUIOp>(builder, linear, sizes[dimension]);
    linear = applyToColumn<arith::DivUIOp>(builder, linear, sizes[dimension]);
  }
  after.front() = linear;
  after.push_back(before.back());
  return listOf(builder, sizes, after);
}

Tensor concatenate(Builder &builder, ValueRange inputs, uint64_t dimension) {
  Sizes sizes = sizesOf(builder, inputs.front());
  SmallVector<SmallVector<Value>> parts(sizes.size() + 1);
  Value offset = asValue(builder, builder.getIndexAttr(0));
  for (Value input : inputs) {
    Tensor tensor = entriesOf(builder, input);
    Columns columns = columnsOf(builder, tensor);
    columns[dimension] = applyToColumn<arith::AddIOp>(builder, columns[dimension], offset);
    for (auto [part, column] : llvm::zip_equal(parts, columns))
      part.push_back(column);
    offset = builder.createOrFold<arith::AddIOp>(offset, asValue(builder, tensor.sizes[dimension]));
  }
  sizes[dimension] = getAsOpFoldResult(offset);
  return listOf(builder, sizes, llvm::map_to_vector(parts, [&](ValueRange part) -> Value {
                  return tensor::ConcatOp::create(builder, 0, part);
                }));
}

Tensor pad(Builder &builder, tensor::PadOp op) {
  Tensor source = entriesOf(builder, op.getSource());
  Columns columns = columnsOf(builder, source);
  for (auto [size, column, low, high] :
       llvm::zip(source.sizes, columns, op.getMixedLowPad(), op.getMixedHighPad())) {
    column = applyToColumn<arith::AddIOp>(builder, column, low);
    Value padding =
        builder.createOrFold<arith::AddIOp>(asValue(builder, low), asValue(builder, high));
    size = getAsOpFoldResult(builder.createOrFold<arith::AddIOp>(asValue(builder, size), padding));
  }
  return listOf(builder, source.sizes, columns);
}

/// Each entry is written to the next free place, which it keeps only if it is inside the slice.
Tensor cut(Builder &builder, tensor::ExtractSliceOp op) {
  const Columns columns = columnsOf(builder, entriesOf(builder, op.getSource()));
  const Location loc = builder.getLoc();
  const Value zero = asValue(builder, builder.getIndexAttr(0));
  const Value length = asValue(builder, lengthOf(builder, columns.back()));
  SmallVector<Value> offsets, sizes, start;
  for (auto [offset, size] : llvm::zip_equal(op.getMixedOffsets(), op.getMixedSizes())) {
    offsets.push_back(asWord(builder, offset));
    sizes.push_back(asWord(builder, size));
  }
  for (Value column : columns)
    start.push_back(tensor::EmptyOp::create(builder, Sizes{length}, getElementTypeOrSelf(column)));
  start.push_back(zero);

  auto keepIfInside = [&](OpBuilder &body, Location, Value entry, ValueRange kept) {
    Value isInside = arith::ConstantOp::create(body, loc, body.getBoolAttr(true));
    SmallVector<Value> next;
    for (auto [position, column] : llvm::enumerate(columns)) {
      Value element = tensor::ExtractOp::create(body, loc, column, entry);
      if (position < offsets.size()) {
        element = arith::SubIOp::create(body, loc, element, offsets[position]);
        isInside = arith::AndIOp::create(
            body, loc, isInside,
            arith::CmpIOp::create(body, loc, arith::CmpIPredicate::ult, element, sizes[position]));
      }
      next.push_back(tensor::InsertOp::create(body, loc, element, kept[position], kept.back()));
    }
    Value step = arith::IndexCastUIOp::create(body, loc, body.getIndexType(), isInside);
    next.push_back(arith::AddIOp::create(body, loc, kept.back(), step));
    scf::YieldOp::create(body, loc, next);
  };
  const OpFoldResult one = builder.getIndexAttr(1);
  auto loop = scf::ForOp::create(builder, zero, length, asValue(builder, one), start, keepIfInside);
  Columns inside;
  for (Value column : loop.getResults().drop_back())
    inside.push_back(tensor::ExtractSliceOp::create(builder, column, Sizes{builder.getIndexAttr(0)},
                                                    Sizes{Value(loop.getResults().back())},
                                                    Sizes{one}));
  return listOf(builder, op.getMixedSizes(), inside);
}

} // namespace

bool movesEntries(Operation *op) {
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    return isSparse(slice.getSourceType()) && slice.hasUnitStride() &&
           slice.getType().getRank() == slice.getSourceType().getRank();
  if (auto padding = dyn_cast<tensor::PadOp>(op)) {
    Value value = padding.getConstantPaddingValue();
    return value && (matchPattern(value, m_Zero()) || matchPattern(value, m_AnyZeroFloat()));
  }
  auto hasDimensions = [](Value value) {
    auto type = dyn_cast<RankedTensorType>(value.getType());
    return type && type.getRank() > 0;
  };
  return isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp, tensor::ReshapeOp, tensor::ConcatOp,
             sparse_tensor::ConcatenateOp>(op) &&
         hasDimensions(op->getOperand(0)) && hasDimensions(op->getResult(0));
}

Tensor moveEntries(Builder &builder, Operation *op) {
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    return cut(builder, slice);
  if (auto padding = dyn_cast<tensor::PadOp>(op))
    return pad(builder, padding);
  if (auto concat = dyn_cast<tensor::ConcatOp>(op))
    return concatenate(builder, concat.getInputs(), concat.getDim());
  if (auto concat = dyn_cast<sparse_tensor::ConcatenateOp>(op))
    return concatenate(builder, concat.getInputs(), concat.getDimension());
  return reshape(builder, op);
}

Tensor emptyTensor(Builder &builder, const Sizes &sizes, Type element) {
  auto none = [&](Type type) {
    return flatten(builder, tensor::EmptyOp::create(builder, ArrayRef<int64_t>{0}, type));
  };
  Columns columns(sizes.size(), none(builder.getI64Type()));
  columns.push_back(none(element));
  return listOf(builder, sizes, columns);
}

Tensor entriesOf(Builder &builder, Value value) {
  if (isSparse(value.getType()))
    return unpack(builder, value);
  Sizes sizes = sizesOf(builder, value);
  return convert(builder, {denseEncoding(std::ssize(sizes)), sizes, {flatten(builder, value)}},
                 listEncoding(std::ssize(sizes), 0), /*dropsZeros=*/true);
}

} // namespace rt::sparse
