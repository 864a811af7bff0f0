// Computes small elementwise ops on constants at compile time.
//
//   %v = arith.constant dense<[4.0, 16.0]>
//   %r = linalg.generic ins(%v) { math.rsqrt }    ==>    %r = arith.constant dense<[0.5, 0.25]>

#include "compiler/graph/constant_data.h"
#include "compiler/graph/rewrites.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using linalg::GenericOp;

namespace rt::graph {
namespace {

/// Folding costs a microsecond or so for each op and element.
constexpr int64_t kMaxFoldedOps = int64_t{1} << 17;

/// A constant operand, read by its row-major position.
struct Operand {
  Attribute uniform;
  DenseElementsAttr elements;
  SmallVector<int64_t> strides;
};

std::optional<Operand> constantOperand(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  // A reshape keeps the row-major order.
  while (isa_and_nonnull<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  Attribute constant;
  if (!matchPattern(value, m_Constant(&constant)))
    return std::nullopt;
  if (!type)
    return Operand{constant, {}, {}};
  if (auto splat = dyn_cast<SplatElementsAttr>(constant))
    return Operand{splat.getSplatValue<Attribute>(), {}, {}};
  std::optional<ArrayRef<char>> data = rawDataOf(constant);
  if (!data || !type.hasStaticShape() || type.getNumElements() > kMaxFoldedOps)
    return std::nullopt;
  return Operand{
      {}, DenseElementsAttr::getFromRawBuffer(type, *data), computeStrides(type.getShape())};
}

/// Upstream folds neither a truncation that rounds nor rsqrt, and every batch norm has both.
Attribute foldWhatUpstreamLeaves(Operation &op, ArrayRef<Attribute> operands) {
  auto operand = operands.size() == 1 ? dyn_cast<FloatAttr>(operands[0]) : FloatAttr();
  if (!operand || operand.getType().getIntOrFloatBitWidth() > 64)
    return {};
  Type type = op.getResult(0).getType();
  if (auto truncation = dyn_cast<arith::TruncFOp>(op); truncation && !truncation.getRoundingmode())
    return FloatAttr::get(type, operand.getValueAsDouble());
  if (isa<math::RsqrtOp>(op))
    return FloatAttr::get(type, 1 / std::sqrt(operand.getValueAsDouble()));
  return {};
}

/// The value that the body yields for `known`, or null if an op in it does not fold.
Attribute interpret(Block &body, DenseMap<Value, Attribute> &known) {
  auto valueOf = [&](Value value) {
    Attribute constant = known.lookup(value);
    if (!constant)
      matchPattern(value, m_Constant(&constant));
    return constant;
  };
  for (Operation &op : body.without_terminator()) {
    SmallVector<Attribute> operands = llvm::map_to_vector(op.getOperands(), valueOf);
    if (op.getNumResults() != 1 || op.getNumRegions() != 0 || llvm::is_contained(operands, nullptr))
      return {};
    if (Attribute result = foldWhatUpstreamLeaves(op, operands)) {
      known[op.getResult(0)] = result;
      continue;
    }
    // Folding may change an op in place.
    OwningOpRef<Operation *> copy = op.clone();
    SmallVector<OpFoldResult> folded;
    if (failed(copy.get()->fold(operands, folded)) || folded.empty())
      return {};
    auto forwarded = dyn_cast<Value>(folded[0]);
    known[op.getResult(0)] = forwarded ? valueOf(forwarded) : cast<Attribute>(folded[0]);
  }
  Attribute result = valueOf(body.getTerminator()->getOperand(0));
  return isa_and_nonnull<IntegerAttr, FloatAttr>(result) ? result : Attribute();
}

DenseElementsAttr evaluate(GenericOp op) {
  auto type = cast<RankedTensorType>(op.getResult(0).getType());
  auto bodySize = static_cast<int64_t>(op.getBody()->getOperations().size());
  if (op.getNumResults() != 1 || !isElementwise(op) || !type.hasStaticShape() ||
      type.getNumElements() == 0 || type.getNumElements() > kMaxFoldedOps / bodySize)
    return {};

  SmallVector<std::pair<OpOperand *, Operand>> operands;
  int64_t largestInput = 0;
  for (OpOperand &operand : op->getOpOperands()) {
    if (!op.payloadUsesValueFromOperand(&operand))
      continue;
    std::optional<Operand> constant = constantOperand(operand.get());
    if (!constant || !op.getMatchingIndexingMap(&operand).isProjectedPermutation())
      return {};
    if (constant->elements)
      largestInput = std::max(largestInput, constant->elements.getNumElements());
    operands.emplace_back(&operand, *constant);
  }
  // A fill or a broadcast is cheaper to compute than to load.
  if (largestInput != type.getNumElements() && type.getNumElements() > 1)
    return {};

  AffineMap toLoops = inversePermutation(op.getMatchingIndexingMap(op.getDpsInitOperand(0)));
  SmallVector<int64_t> resultStrides = computeStrides(type.getShape());
  SmallVector<Attribute> results;
  DenseMap<Value, Attribute> known;
  for (int64_t flat = 0; flat < type.getNumElements(); ++flat) {
    SmallVector<int64_t> loops =
        applyPermutationMap<int64_t>(toLoops, delinearize(flat, resultStrides));
    for (auto &[operand, constant] : operands) {
      Attribute element = constant.uniform;
      if (!element) {
        auto indices = applyPermutationMap<int64_t>(op.getMatchingIndexingMap(operand), loops);
        element = constant.elements.getValues<Attribute>()[linearize(indices, constant.strides)];
      }
      known[op.getMatchingBlockArgument(operand)] = element;
    }
    results.push_back(interpret(*op.getBody(), known));
    if (!results.back())
      return {};
  }
  return DenseElementsAttr::get(type, results);
}

struct FoldConstantsPass : PassWrapper<FoldConstantsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(FoldConstantsPass)
  StringRef getArgument() const override { return "rt-fold-constants"; }

  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    for (GenericOp op : rewritableOps(getOperation())) {
      if (op.getNumLoops() == 0)
        continue;
      if (DenseElementsAttr result = evaluate(op)) {
        rewriter.setInsertionPoint(op);
        rewriter.replaceOpWithNewOp<arith::ConstantOp>(op, result);
      }
    }
  }
};

} // namespace

std::unique_ptr<Pass> createFoldConstantsPass() { return std::make_unique<FoldConstantsPass>(); }

} // namespace rt::graph
