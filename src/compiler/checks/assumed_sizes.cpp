#include "compiler/checks/assumed_sizes.h"

#include "compiler/checks/check_builder.h"
#include "compiler/checks/padded_divisions.h"
#include "compiler/settings.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/TransformOps/AffineTransformOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/TransformOps/LinalgTransformOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace rt::checks {
namespace {

using transform::TransformState;

/// The sizes that `op`'s vector sizes stand for, in their order.
SmallVector<Index> vectorizedSizes(CheckBuilder &checks, Operation *op) {
  if (isa<linalg::LinalgOp>(op))
    return checks.loopSizesOf(op);
  if (isa<tensor::PadOp>(op))
    return checks.sizesOf(op->getResult(0));
  if (auto pack = dyn_cast<linalg::PackOp>(op))
    return checks.sizesOf(pack.getDest());
  if (isa<linalg::UnPackOp, tensor::InsertSliceOp>(op))
    return checks.sizesOf(op->getOperand(0));
  return {};
}

/// A size may be a parameter, or a handle to a constant.
std::optional<int64_t> resolve(OpFoldResult size, const TransformState &state) {
  auto handle = dyn_cast<Value>(size);
  if (!handle)
    return getConstantIntValue(size);
  if (isa<transform::TransformParamTypeInterface>(handle.getType())) {
    ArrayRef<Attribute> parameters = state.getParams(handle);
    return parameters.size() == 1 ? getConstantIntValue(parameters.front()) : std::nullopt;
  }
  auto ops = llvm::to_vector(state.getPayloadOps(handle));
  if (ops.size() != 1 || ops.front()->getNumResults() != 1)
    return std::nullopt;
  return getConstantIntValue(ops.front()->getResult(0));
}

void guardVectorSizes(transform::VectorizeOp transform, const TransformState &state) {
  for (Operation *target : state.getPayloadOps(transform.getTarget())) {
    if (!target->getParentOp() || !Settings::of(target).checks)
      continue;
    CheckBuilder checks(target->getContext());
    checks.guard(target);
    SmallVector<Index> sizes = vectorizedSizes(checks, target);
    for (auto [dim, given] : llvm::enumerate(transform.getMixedVectorSizes())) {
      std::optional<int64_t> lanes = resolve(given, state);
      ArrayRef<bool> scalable = transform.getScalableSizes();
      if (!lanes || dim >= sizes.size() || (dim < scalable.size() && scalable[dim]))
        continue;
      bool exact = transform.getAssumeDynamicDimsMatchVecSizes() && !sizes[dim].constant();
      checks.requireOfOp(exact ? equal(sizes[dim], *lanes) : sizes[dim] <= *lanes,
                         "dimension " + Twine(dim) +
                             " has size %d, but the schedule's vector size " + Twine(*lanes) +
                             (exact ? " must equal it" : " is less; tile it first"),
                         sizes[dim]);
    }
  }
}

void guardBounds(transform::SimplifyBoundedAffineOpsOp transform, const TransformState &state) {
  for (auto [handle, low, high] : llvm::zip(transform.getBoundedValues(),
                                            transform.getLowerBounds(), transform.getUpperBounds()))
    for (Operation *op : state.getPayloadOps(handle)) {
      if (op->getNumResults() != 1 || !op->getResult(0).getType().isIndex() ||
          !Settings::of(op).checks)
        continue;
      CheckBuilder checks(op->getContext());
      checks.guard(op);
      checks.setInsertionPointAfter(op);
      Index value = checks.index(op->getResult(0));
      checks.requireOfOp((value >= low) & (value < high),
                         "the schedule assumes a value of at least " + Twine(low) + " and below " +
                             Twine(high) + ", but it is %d",
                         value);
    }
}

} // namespace

void guardAssumedSizes(Operation *transform, const TransformState &state) {
  if (auto vectorize = dyn_cast<transform::VectorizeOp>(transform))
    guardVectorSizes(vectorize, state);
  else if (auto simplify = dyn_cast<transform::SimplifyBoundedAffineOpsOp>(transform))
    guardBounds(simplify, state);
  else if (isa<transform::PadOp, transform::PadTilingInterfaceOp>(transform))
    llvm::for_each(state.getPayloadOps(transform->getOperand(0)), spareDivisionsInPadding);
}

} // namespace rt::checks
