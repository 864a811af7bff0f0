// Computes a dense product only where the sparse tensor that masks it has entries.
//
//   %p = linalg.matmul ins(%a, %b) outs(%zeros)        %p = <the sums, on the pattern of %s>
//   %r = linalg.mul ins(%s, %p)                  ==>   %r = linalg.mul ins(%s, %p)
#include "compiler/import/rewrites.h"
#include "compiler/sparse/plan.h"
#include "compiler/sparse/steps.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace rt::sparse {
namespace {

/// The op that adds a term to a sum of dense values which starts at zero; or null.
Operation *summingOpOf(linalg::LinalgOp producer) {
  if (producer.getNumDpsInits() != 1 || producer.getNumReductionLoops() == 0 ||
      touchesSparse(producer))
    return nullptr;
  auto fill = producer.getDpsInits().front().getDefiningOp<linalg::FillOp>();
  Value running = producer.getRegionOutputArgs().front();
  Operation *sum = producer.getBlock()->getTerminator()->getOperand(0).getDefiningOp();
  bool startsAtZero = fill && (matchPattern(fill.value(), m_Zero()) ||
                               matchPattern(fill.value(), m_AnyZeroFloat()));
  return startsAtZero && running.hasOneUse() && *running.user_begin() == sum &&
                 isa<arith::AddFOp, arith::AddIOp>(sum)
             ? sum
             : nullptr;
}

/// A sparse input without whose entry the op gives nothing.
OpOperand *maskOf(linalg::GenericOp op) {
  for (OpOperand *input : op.getDpsInputOperands()) {
    std::optional<SparseEncoding> encoding = encodingOf(input->get().getType());
    if (!encoding || llvm::none_of(encoding->levels, hasCoordinates) ||
        !op.getMatchingIndexingMap(input).isPermutation())
      continue;
    Case without(op, {op.getMatchingBlockArgument(input)});
    if (without.result().isAbsent() || without.result().source == op.getRegionOutputArgs().front())
      return input;
  }
  return nullptr;
}

void sample(IRRewriter &rewriter, linalg::GenericOp user, OpOperand &product, OpOperand &mask) {
  auto producer = product.get().getDefiningOp<linalg::GenericOp>();
  AffineMap maskMap = user.getMatchingIndexingMap(&mask);
  AffineMap map = maskMap.compose(inversePermutation(user.getMatchingIndexingMap(&product)))
                      .compose(producer.getIndexingMapsArray().back());
  SmallVector<AffineMap> maps = producer.getIndexingMapsArray();
  maps.back() = map;
  maps.push_back(map);
  SmallVector<Value> inputs = producer.getDpsInputs();
  inputs.push_back(mask.get());

  Builder builder(producer.getLoc(), user);
  auto maskType = cast<RankedTensorType>(mask.get().getType());
  auto type = RankedTensorType::get(maskType.getShape(), getElementTypeOrSelf(product.get()),
                                    maskType.getEncoding());
  auto sampled = linalg::GenericOp::create(builder, type, inputs,
                                           emptyLike(builder, builder.getLoc(), type, mask.get()),
                                           maps, producer.getIteratorTypesArray());
  Operation *sum = summingOpOf(producer);
  OpOperand &term = sum->getOpOperand(sum->getOperand(0) == producer.getRegionOutputArgs().front());
  sampled.getRegion().takeBody(producer.getRegion());
  Value entry = sampled.getBody()->insertArgument(inputs.size() - 1, maskType.getElementType(),
                                                  builder.getLoc());
  builder.setInsertionPoint(sum);
  auto unary = sparse_tensor::UnaryOp::create(builder, term.get().getType(), entry);
  builder.createBlock(&unary.getPresentRegion(), {}, entry.getType(), builder.getLoc());
  sparse_tensor::YieldOp::create(builder, term.get());
  term.set(unary);

  maps = user.getIndexingMapsArray();
  maps[product.getOperandNumber()] = maskMap;
  user.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
  product.set(sampled.getResult(0));
  rewriter.eraseOp(producer);
}

} // namespace

void sampleProducts(ModuleOp module) {
  SmallVector<linalg::GenericOp> users;
  module.walk([&](linalg::GenericOp op) {
    if (touchesSparse(op))
      users.push_back(op);
  });
  IRRewriter rewriter(module.getContext());
  for (linalg::GenericOp user : users) {
    OpOperand *mask = maskOf(user);
    for (OpOperand *input : user.getDpsInputOperands()) {
      auto producer = input->get().getDefiningOp<linalg::LinalgOp>();
      if (!mask || !producer || producer->getBlock() != user->getBlock() ||
          !input->get().hasOneUse() || !summingOpOf(producer) ||
          !user.getMatchingIndexingMap(input).isPermutation())
        continue;
      rewriter.setInsertionPoint(producer);
      if (!isa<linalg::GenericOp>(producer) &&
          failed(linalg::generalizeNamedOp(rewriter, producer)))
        continue;
      if (hasKernel(input->get().getDefiningOp<linalg::GenericOp>()))
        sample(rewriter, user, *input, *mask);
    }
  }
}

} // namespace rt::sparse
