// Traces the size of a tensor or memref back to arguments and index values.
#include "compiler/checks/check_builder.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::checks {
namespace {

Value earlierOfSameShape(Value shaped);

/// The first value of a loop-carried tensor, if every iteration yields one of the same shape.
Value initialOfSameShape(scf::ForOp loop, unsigned position) {
  Value carried = loop.getRegionIterArg(position);
  for (Value next = loop.getYieldedValues()[position]; next; next = earlierOfSameShape(next)) {
    if (next == carried)
      return loop.getInitArgs()[position];
    if (isa<BlockArgument>(next))
      break;
  }
  return {};
}

/// A ranked value whose shape `shaped` takes over, or null.
Value earlierOfSameShape(Value shaped) {
  if (auto argument = dyn_cast<BlockArgument>(shaped)) {
    Operation *owner = argument.getOwner()->getParentOp();
    if (auto loop = dyn_cast<scf::ForOp>(owner))
      return initialOfSameShape(loop, argument.getArgNumber() - 1);
    if (auto loop = dyn_cast<scf::ForallOp>(owner))
      return loop.getTiedOpOperand(argument)->get();
    return {};
  }
  auto result = cast<OpResult>(shaped);
  Operation *op = result.getOwner();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return initialOfSameShape(loop, result.getResultNumber());
  if (auto update = dyn_cast<DestinationStyleOpInterface>(op);
      update && result.getResultNumber() < update.getNumDpsInits())
    return update.getTiedOpOperand(result)->get();
  if (auto allocation = dyn_cast<bufferization::AllocTensorOp>(op))
    return allocation.getCopy();
  if (!op->hasTrait<OpTrait::Elementwise>() &&
      !isa<tensor::CastOp, tensor::BitcastOp, memref::CastOp, memref::MemorySpaceCastOp,
           memref::AssumeAlignmentOp, bufferization::ToTensorOp, bufferization::ToBufferOp,
           bufferization::CloneOp>(op))
    return {};
  for (Value operand : op->getOperands())
    if (isa<RankedTensorType, MemRefType>(operand.getType()))
      return operand;
  return {};
}

} // namespace

std::optional<Index> CheckBuilder::deriveSize(Value shaped, int64_t dim) {
  if (Value earlier = earlierOfSameShape(shaped))
    return sizeOf(earlier, dim);
  Operation *producer = shaped.getDefiningOp();
  if (!producer)
    return std::nullopt;
  setInsertionPoint(producer);
  return TypeSwitch<Operation *, std::optional<Index>>(producer)
      .Case<tensor::EmptyOp, tensor::GenerateOp, bufferization::AllocTensorOp, memref::AllocOp,
            memref::AllocaOp>([&](auto op) {
        return index(op->getOperand(cast<ShapedType>(shaped.getType()).getDynamicDimIndex(dim)));
      })
      .Case([&](tensor::SplatOp op) {
        return index(op.getDynamicSizes()[op.getType().getDynamicDimIndex(dim)]);
      })
      .Case<tensor::ExtractSliceOp, memref::SubViewOp>([&](auto op) {
        // Only static sizes are dropped.
        return index(op.getSizes()[op.getType().getDynamicDimIndex(dim)]);
      })
      .Case<tensor::ExpandShapeOp, memref::ExpandShapeOp>(
          [&](auto op) { return index(op.getMixedOutputShape()[dim]); })
      .Case<tensor::CollapseShapeOp, memref::CollapseShapeOp>([&](auto op) {
        Index product = index(1);
        ReassociationIndices group = op.getReassociationIndices()[dim];
        for (int64_t part : group)
          product = sizeOf(op.getSrc(), part) * product;
        return product;
      })
      .Case([&](tensor::PadOp op) {
        return sizeOf(op.getSource(), dim) + index(op.getMixedLowPad()[dim]) +
               index(op.getMixedHighPad()[dim]);
      })
      .Case([&](tensor::ConcatOp op) {
        Index total = sizeOf(op.getInputs().front(), dim);
        if (dim == static_cast<int64_t>(op.getDim()))
          for (Value input : op.getInputs().drop_front())
            total = total + sizeOf(input, dim);
        return total;
      })
      .Default([](Operation *) { return std::nullopt; });
}

Index CheckBuilder::sizeOf(Value shaped, int64_t dim) {
  if (auto type = cast<ShapedType>(shaped.getType()); !type.isDynamicDim(dim))
    return index(type.getDimSize(dim));
  if (Value known = sizes.lookup({shaped, dim}))
    return {this, known};
  // A size is computed where its value is defined, so that every later check can use it.
  InsertionGuard restore(*this);
  setInsertionPointAfterValue(shaped);
  Value position = index(dim).value;
  Value size = isa<TensorType>(shaped.getType())
                   ? Value(tensor::DimOp::create(*this, shaped, position))
                   : Value(memref::DimOp::create(*this, shaped, position));
  sizes[{shaped, dim}] = size;
  if (std::optional<Index> derived = deriveSize(shaped, dim))
    size = sizes[{shaped, dim}] = derived->value;
  return {this, size};
}

SmallVector<Index> CheckBuilder::sizesOf(Value shaped) {
  return llvm::map_to_vector(llvm::seq(cast<ShapedType>(shaped.getType()).getRank()),
                             [&](int64_t dim) { return sizeOf(shaped, dim); });
}

SmallVector<Index> CheckBuilder::loopSizesOf(Operation *op) {
  auto structured = cast<linalg::LinalgOp>(op);
  SmallVector<Index> loops;
  for (unsigned loop : llvm::seq(structured.getNumLoops())) {
    Value operand;
    unsigned dim = 0;
    if (failed(structured.mapIterationSpaceDimToOperandDim(loop, operand, dim)))
      return {};
    loops.push_back(sizeOf(operand, dim));
  }
  return loops;
}

Index CheckBuilder::rankOf(Value shaped) {
  if (auto type = cast<ShapedType>(shaped.getType()); type.hasRank())
    return index(type.getRank());
  if (isa<TensorType>(shaped.getType()))
    return {this, tensor::RankOp::create(*this, shaped)};
  return {this, memref::RankOp::create(*this, shaped)};
}

Index CheckBuilder::sizeOf(Value shaped, Index dim) {
  auto type = cast<ShapedType>(shaped.getType());
  if (type.hasRank() && dim.constant())
    return sizeOf(shaped, *dim.constant());
  if (isa<TensorType>(type))
    return {this, tensor::DimOp::create(*this, shaped, dim.value)};
  return {this, memref::DimOp::create(*this, shaped, dim.value)};
}

} // namespace rt::checks
