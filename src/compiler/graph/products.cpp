#include "compiler/graph/products.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using linalg::GenericOp;

namespace rt::graph {
namespace {

Value beforeWidening(Value value) {
  Operation *cast = value.getDefiningOp();
  return isa_and_nonnull<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(cast) ? cast->getOperand(0)
                                                                              : value;
}

/// Null unless `value` is the element of a shaped input.
OpOperand *shapedInputBehind(GenericOp op, Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != op.getBody())
    return nullptr;
  OpOperand *operand = op.getMatchingOpOperand(argument);
  return op.isDpsInput(operand) && isa<ShapedType>(operand->get().getType()) ? operand : nullptr;
}

bool isSameOnEachStep(GenericOp op, Value value) {
  if (value.getParentBlock() != op.getBody() || value.getDefiningOp<arith::ConstantOp>())
    return true;
  auto argument = dyn_cast<BlockArgument>(value);
  return argument && op.isScalar(op.getMatchingOpOperand(argument));
}

ProductFactor factorBehind(GenericOp op, Value value) {
  auto difference = value.getDefiningOp<arith::SubIOp>();
  if (difference && !isSameOnEachStep(op, beforeWidening(difference.getRhs())))
    return {};
  if (difference)
    value = difference.getLhs();
  return {shapedInputBehind(op, beforeWidening(value)),
          isa_and_nonnull<arith::ExtUIOp>(value.getDefiningOp()), difference != nullptr};
}

} // namespace

std::pair<Operation *, Value> foldOf(GenericOp op) {
  if (op.getNumDpsInits() != 1)
    return {};
  Value running = op.getRegionOutputArgs().front();
  Operation *fold = op.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  if (!fold || fold->getNumOperands() != 2 || !fold->hasOneUse() || !running.hasOneUse() ||
      *running.user_begin() != fold)
    return {};
  return {fold, fold->getOperand(fold->getOperand(0) == running ? 1 : 0)};
}

std::optional<std::array<ProductFactor, 2>> factorsOf(GenericOp op) {
  auto [sum, term] = foldOf(op);
  if (!isa_and_nonnull<arith::AddFOp, arith::AddIOp>(sum))
    return std::nullopt;
  Operation *product = term.getDefiningOp();
  if (!isa_and_nonnull<arith::MulFOp, arith::MulIOp>(product))
    return std::nullopt;
  const std::array factors{factorBehind(op, product->getOperand(0)),
                           factorBehind(op, product->getOperand(1))};
  if (!factors[0].operand || !factors[1].operand || factors[0].operand == factors[1].operand)
    return std::nullopt;
  return factors;
}

} // namespace rt::graph
