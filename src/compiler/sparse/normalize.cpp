// Brings the ops on sparse tensors into the few forms that have kernels.
//
//   arith.mulf %a, %b : tensor<?xf32, #sparse>    ==>  linalg.generic ins(%a, %b)
//   linalg.matmul ins(%a, %b) outs(%sparse)       ==>  %sparse + linalg.generic outs(%empty)
//   any other op on tensors                       ==>  the same op, between conversions to dense
#include "compiler/import/rewrites.h"
#include "compiler/sparse/plan.h"
#include "compiler/sparse/steps.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace rt::sparse {
namespace {

RankedTensorType denseTypeOf(Type type) { return cast<RankedTensorType>(type).dropEncoding(); }

Value emptyOf(Builder &builder, Value like, RankedTensorType type) {
  return emptyLike(builder, builder.getLoc(), type, like);
}

void makeOperandDense(OpOperand &operand) {
  Builder builder(operand.getOwner()->getLoc(), operand.getOwner());
  RankedTensorType type = denseTypeOf(operand.get().getType());
  operand.set(sparse_tensor::ConvertOp::create(builder, type, operand.get()));
}

void makeResultDense(OpResult result) {
  Builder builder(result.getLoc(), result.getContext());
  builder.setInsertionPointAfter(result.getOwner());
  Type type = result.getType();
  result.setType(denseTypeOf(type));
  auto conversion = sparse_tensor::ConvertOp::create(builder, type, result);
  result.replaceAllUsesExcept(conversion, conversion);
}

void makeDense(Operation *op) {
  emitWarning(op->getLoc()) << "this " << op->getName().getStringRef()
                            << " has no sparse form, so it works on dense copies";
  for (OpOperand &operand : op->getOpOperands())
    if (isSparse(operand.get().getType()))
      makeOperandDense(operand);
  for (OpResult result : op->getResults())
    if (isSparse(result.getType()))
      makeResultDense(result);
}

/// A sum that starts from a sparse tensor is the sum from nothing, and then a merge.
void addFirstValueLast(linalg::GenericOp op) {
  Value init = op.getDpsInits().front(), running = op.getRegionOutputArgs().front();
  Operation *sum = op.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  if (op.getNumReductionLoops() == 0 || isUnset(init) || !running.hasOneUse() ||
      *running.user_begin() != sum || !isa<arith::AddFOp, arith::AddIOp, complex::AddOp>(sum))
    return;
  Builder builder(op.getLoc(), op);
  auto type = cast<RankedTensorType>(init.getType());
  op.setDpsInitOperand(0, emptyOf(builder, init, type));
  builder.setInsertionPointAfter(op);
  Value total = mapElements(builder, op.getLoc(), {init, op.getResult(0)},
                            emptyOf(builder, init, type), [&](OpBuilder &body, ValueRange terms) {
                              Operation *copy = body.clone(*sum);
                              copy->setOperands(terms);
                              return copy->getResult(0);
                            });
  op.getResult(0).replaceAllUsesExcept(total, total.getDefiningOp());
}

void normalizeLinalgOp(IRRewriter &rewriter, linalg::LinalgOp named) {
  if (auto fill = dyn_cast<linalg::FillOp>(*named);
      fill &&
      (matchPattern(fill.value(), m_Zero()) || matchPattern(fill.value(), m_AnyZeroFloat()))) {
    Builder builder(fill.getLoc(), fill);
    return rewriter.replaceOp(
        fill, emptyOf(builder, fill.output(), cast<RankedTensorType>(fill.output().getType())));
  }
  auto op = dyn_cast<linalg::GenericOp>(*named);
  if (!op) {
    FailureOr<linalg::GenericOp> general = linalg::generalizeNamedOp(rewriter, named);
    if (failed(general))
      return makeDense(named);
    op = *general;
  }
  if (!hasKernel(op))
    return makeDense(op);
  std::optional<SparseEncoding> encoding = encodingOf(op.getResult(0).getType());
  if (encoding && llvm::any_of(encoding->levels, hasCoordinates))
    return addFirstValueLast(op);
  if (encoding) {
    OpOperand &init = *op.getDpsInitOperand(0);
    Builder builder(op.getLoc(), op);
    if (isUnset(init.get()))
      init.set(emptyOf(builder, init.get(), denseTypeOf(init.get().getType())));
    else
      makeOperandDense(init);
    makeResultDense(op->getResult(0));
  }
}

void normalizeConstant(arith::ConstantOp op) {
  RankedTensorType type = denseTypeOf(op.getType());
  if (auto listed = dyn_cast<SparseElementsAttr>(op.getValue()))
    op.setValueAttr(SparseElementsAttr::get(type, listed.getIndices(), listed.getValues()));
  else
    op.setValueAttr(cast<DenseElementsAttr>(op.getValue()).reshape(type));
  makeResultDense(op->getResult(0));
}

SmallVector<Operation *> sparseOpsIn(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (touchesSparse(op) && !passesOn(op))
      ops.push_back(op);
  });
  return ops;
}

} // namespace

void normalizeOps(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  for (Operation *op : sparseOpsIn(module)) {
    rewriter.setInsertionPoint(op);
    if (OpTrait::hasElementwiseMappableTraits(op))
      expandElementwise(rewriter, op);
  }
  for (Operation *op : sparseOpsIn(module)) {
    rewriter.setInsertionPoint(op);
    if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
      normalizeLinalgOp(rewriter, linalgOp);
    else if (auto constant = dyn_cast<arith::ConstantOp>(op))
      normalizeConstant(constant);
    else if (!canLower(op))
      makeDense(op);
  }
}

} // namespace rt::sparse
