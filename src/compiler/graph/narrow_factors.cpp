//   %w = generic ins(%k) { extf }             %r = tensor.collapse_shape %k
//   %r = tensor.collapse_shape %w      ==>    %y = generic ins(%q, %r) { extf, mulf, addf }
//   %y = generic ins(%q, %r) { mulf, addf }

#include "compiler/graph/narrow_factors.h"

#include "compiler/graph/kernels.h"
#include "compiler/graph/products.h"
#include "compiler/graph/rewrites.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"

using namespace mlir;
using linalg::GenericOp;

namespace rt::graph {
namespace {

/// The one input of an op that copies its elements, or widens them; null for any other op.
Value copiedInput(GenericOp op) {
  if (!isRewritable(op) || !isElementwise(op) || op.getNumDpsInputs() != 1 ||
      op.getNumResults() != 1 || !isa<RankedTensorType>(op.getDpsInputs().front().getType()))
    return {};
  Block &body = *op.getBody();
  Value element = body.getTerminator()->getOperand(0);
  auto cast = element.getDefiningOp<arith::ExtFOp>();
  const bool isAlone = body.getOperations().size() == (cast ? 2 : 1);
  return isAlone && (cast ? cast.getIn() : element) == body.getArgument(0)
             ? op.getDpsInputs().front()
             : Value();
}

/// A tensor of narrow floats that are equal to those of `wide`; null if none is at hand.
Value narrowTwinOf(Value wide) {
  if (isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(wide)))
    return wide;
  Operation *op = wide.getDefiningOp();
  auto copy = dyn_cast_if_present<GenericOp>(op);
  Value source = copy ? copiedInput(copy) : Value();
  if (isa_and_nonnull<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
    source = op->getOperand(0);
  source = source ? narrowTwinOf(source) : Value();
  if (!source)
    return {};

  ImplicitLocOpBuilder builder(op->getLoc(), op);
  const Type narrow = getElementTypeOrSelf(source);
  const RankedTensorType type = cast<RankedTensorType>(wide.getType()).clone(narrow);
  if (!copy) {
    Operation *reshape = builder.clone(*op);
    reshape->setOperand(0, source);
    reshape->getResult(0).setType(type);
    return reshape->getResult(0);
  }
  Value room = tensor::EmptyOp::create(
      builder, type,
      tensor::createDynamicDimValues(builder, op->getLoc(), copy.getDpsInits().front()));
  return GenericOp::create(builder, type, source, room, copy.getIndexingMapsArray(),
                           copy.getIteratorTypesArray(),
                           [](OpBuilder &body, Location loc, ValueRange elements) {
                             linalg::YieldOp::create(body, loc, elements.front());
                           })
      .getResult(0);
}

} // namespace

void narrowFactors(GenericOp product) {
  const auto factors = reusesInputs(product) ? factorsOf(product) : std::nullopt;
  if (!factors || !getElementTypeOrSelf(product.getDpsInits().front()).isF32())
    return;
  for (const ProductFactor &factor : *factors) {
    BlockArgument element = product.getMatchingBlockArgument(factor.operand);
    const Type wide = element.getType();
    Value twin = wide.isF32() ? narrowTwinOf(factor.operand->get()) : Value();
    if (!twin)
      continue;
    factor.operand->set(twin);
    element.setType(getElementTypeOrSelf(twin));
    auto builder = OpBuilder::atBlockBegin(product.getBody());
    auto widened = arith::ExtFOp::create(builder, product.getLoc(), wide, element);
    element.replaceAllUsesExcept(widened, widened);
  }
}

} // namespace rt::graph
