// The part of RankBuilder that needs no other rank.
#include "compiler/mpi/builder.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace rt::spmd {
namespace {

struct MixedBox {
  MixedBox(Builder &builder, const Box &box) : strides(box.size(), builder.getIndexAttr(1)) {
    for (Range range : box) {
      offsets.push_back(folded(range.offset));
      sizes.push_back(folded(range.size));
    }
  }

  SmallVector<OpFoldResult> offsets, sizes, strides;
};

} // namespace

Box RankBuilder::boxOf(Value shaped) {
  return llvm::map_to_vector(sizesOf(shaped), [&](Index size) { return Range{index(0), size}; });
}

Value RankBuilder::allocate(Type element, const Box &box) {
  return memref::AllocOp::create(*this, MixedBox(*this, box).sizes, element);
}

Value RankBuilder::toTensor(Value buffer) {
  return bufferization::ToTensorOp::create(*this,
                                           memref::getTensorTypeFromMemRefType(buffer.getType()),
                                           buffer, /*restrict=*/true, /*writable=*/true);
}

Value RankBuilder::empty(Type like, const Box &box) {
  auto type = cast<RankedTensorType>(like);
  return tensor::EmptyOp::create(*this, MixedBox(*this, box).sizes, type.getElementType(),
                                 type.getEncoding());
}

Value RankBuilder::slice(Value shaped, const Box &box) {
  const MixedBox mixed(*this, box);
  if (isa<MemRefType>(shaped.getType()))
    return memref::SubViewOp::create(*this, shaped, mixed.offsets, mixed.sizes, mixed.strides);
  return tensor::ExtractSliceOp::create(*this, shaped, mixed.offsets, mixed.sizes, mixed.strides);
}

Value RankBuilder::insertSlice(Value part, Value tensor, const Box &box) {
  MixedBox mixed(*this, box);
  const SmallVector<int64_t> shape = decomposeMixedValues(mixed.sizes).first;
  part = castTo(part, cast<RankedTensorType>(part.getType()).clone(shape));
  return tensor::InsertSliceOp::create(*this, part, tensor, mixed.offsets, mixed.sizes,
                                       mixed.strides);
}

Value RankBuilder::map(Value input, Type element, function_ref<Value(Value)> compute) {
  auto type = cast<ShapedType>(input.getType());
  const bool isTensor = isa<TensorType>(type);
  const Box box = boxOf(input);
  const Value output = isTensor ? empty(type.clone(element), box) : allocate(element, box);
  auto generic = linalg::GenericOp::create(
      *this, isTensor ? TypeRange(ValueRange(output)) : TypeRange(), input, output,
      SmallVector<AffineMap>(2, getMultiDimIdentityMap(type.getRank())),
      SmallVector<utils::IteratorType>(type.getRank(), utils::IteratorType::parallel),
      [&](OpBuilder &, Location, ValueRange elements) {
        linalg::YieldOp::create(*this, compute(elements[0]));
      });
  return isTensor ? generic.getResult(0) : output;
}

Value RankBuilder::castTo(Value shaped, Type type) {
  if (shaped.getType() == type)
    return shaped;
  if (isa<TensorType>(type))
    return tensor::CastOp::create(*this, type, shaped);
  return memref::CastOp::create(*this, type, shaped);
}

} // namespace rt::spmd
