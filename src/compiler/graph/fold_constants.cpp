// Computes elementwise ops on constants at compile time.
//
//   %v = arith.constant dense<[4.0, 16.0]>
//   %r = linalg.generic ins(%v) { math.rsqrt }    ==>    %r = arith.constant dense<[0.5, 0.25]>

#include "compiler/graph/constant_data.h"
#include "compiler/graph/fold_weights.h"
#include "compiler/graph/rewrites.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using linalg::GenericOp;

namespace rt::graph {
namespace {

/// MLIR's folders cost a microsecond or so for each op and element.
constexpr int64_t kMaxFoldedOps = int64_t{1} << 17;

std::optional<ConstantOperand> constantOperand(GenericOp op, OpOperand &operand) {
  Value value = operand.get();
  auto type = dyn_cast<RankedTensorType>(value.getType());
  // A reshape keeps the row-major order.
  while (isa_and_nonnull<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  AffineMap map = op.getMatchingIndexingMap(&operand);
  ConstantOperand constant{
      op.getMatchingBlockArgument(&operand), {}, !type, SmallVector<int64_t>(op.getNumLoops(), 0)};
  if (!matchPattern(value, m_Constant(&constant.value)) ||
      !map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return std::nullopt;
  if (auto splat = dyn_cast<SplatElementsAttr>(constant.value); splat && type) {
    constant.value = splat.getSplatValue<Attribute>();
    constant.isUniform = true;
  }
  if (constant.isUniform)
    return constant;
  if (!rawDataOf(constant.value) || !type.hasStaticShape() || type.getNumElements() == 0)
    return std::nullopt;
  AffineMap resultMap = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  for (auto [index, stride] : llvm::zip_equal(map.getResults(), computeStrides(type.getShape())))
    if (std::optional<unsigned> dimension = resultMap.getResultPosition(index))
      constant.strides[*dimension] = stride;
  return constant;
}

/// Nothing unless the op is elementwise on constants, and worth storing.
std::optional<SmallVector<ConstantOperand>> foldableOperands(GenericOp op) {
  auto type = cast<RankedTensorType>(op.getResult(0).getType());
  if (op.getNumResults() != 1 || op.getNumLoops() == 0 || !isElementwise(op) ||
      !type.hasStaticShape() || type.getNumElements() == 0)
    return std::nullopt;
  SmallVector<ConstantOperand> operands;
  int64_t largestInput = 1;
  for (OpOperand &operand : op->getOpOperands()) {
    if (!op.payloadUsesValueFromOperand(&operand))
      continue;
    std::optional<ConstantOperand> constant = constantOperand(op, operand);
    if (!constant)
      return std::nullopt;
    if (!constant->isUniform)
      largestInput = std::max(largestInput, cast<ElementsAttr>(constant->value).getNumElements());
    operands.push_back(*constant);
  }
  // A fill or a broadcast is cheaper to compute than to load.
  if (largestInput != type.getNumElements() && type.getNumElements() > 1)
    return std::nullopt;
  return operands;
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

/// For any body that MLIR can fold, an element at a time.
DenseElementsAttr evaluate(GenericOp op, ArrayRef<ConstantOperand> operands) {
  auto type = cast<RankedTensorType>(op.getResult(0).getType());
  auto bodySize = static_cast<int64_t>(op.getBody()->getOperations().size());
  if (type.getNumElements() > kMaxFoldedOps / bodySize ||
      llvm::any_of(operands, [](const ConstantOperand &operand) {
        return !operand.isUniform &&
               cast<ElementsAttr>(operand.value).getNumElements() > kMaxFoldedOps;
      }))
    return {};
  auto tables = llvm::map_to_vector(operands, [](const ConstantOperand &operand) {
    if (operand.isUniform)
      return DenseElementsAttr();
    return DenseElementsAttr::getFromRawBuffer(cast<ElementsAttr>(operand.value).getShapedType(),
                                               *rawDataOf(operand.value));
  });

  SmallVector<int64_t> resultStrides = computeStrides(type.getShape());
  SmallVector<Attribute> results;
  DenseMap<Value, Attribute> known;
  for (int64_t flat = 0; flat < type.getNumElements(); ++flat) {
    SmallVector<int64_t> position = delinearize(flat, resultStrides);
    for (auto [operand, table] : llvm::zip_equal(operands, tables))
      known[operand.argument] =
          table ? table.getValues<Attribute>()[linearize(position, operand.strides)]
                : operand.value;
    results.push_back(interpret(*op.getBody(), known));
    if (!results.back())
      return {};
  }
  return DenseElementsAttr::get(type, results);
}

/// Whether a large result is better stored than computed by each call.
bool isWorthStoring(GenericOp op, ArrayRef<ConstantOperand> operands, size_t bytes) {
  // Narrow weights stay narrow.
  if (llvm::none_of(operands, [&](const ConstantOperand &operand) {
        return !operand.isUniform && rawDataOf(operand.value)->size() >= bytes;
      }))
    return false;
  // A matmul or convolution takes a transpose into its indexing maps, and packs the weight anyway.
  return !op.getBody()->without_terminator().empty() ||
         llvm::any_of(op->getUsers(), [&](Operation *user) {
           auto consumer = dyn_cast<GenericOp>(user);
           return !consumer || consumer.getNumReductionLoops() == 0 ||
                  !isQuietBetween(op, consumer);
         });
}

/// A large result's bytes are left to `derived`. It is too large to be read before that is done.
TypedAttr foldToConstant(GenericOp op, DerivedConstants &derived) {
  std::optional<SmallVector<ConstantOperand>> operands = foldableOperands(op);
  if (!operands)
    return {};
  auto type = cast<RankedTensorType>(op.getResult(0).getType());
  WeightFill fill = planWeightFolding(op, *operands);
  if (!fill)
    return evaluate(op, *operands);
  const size_t size = type.getNumElements() * type.getElementTypeBitWidth() / 8;
  SmallVector<Attribute> sources;
  for (const ConstantOperand &operand : *operands)
    if (!operand.isUniform)
      sources.push_back(operand.value);
  if (llvm::any_of(sources, [](Attribute source) {
        return cast<ElementsAttr>(source).getNumElements() > kMaxFoldedOps;
      }))
    return type.getNumElements() > kMaxFoldedOps && isWorthStoring(op, *operands, size)
               ? derived.make(type, sources, std::move(fill))
               : nullptr;
  std::vector<char> bytes(size);
  fill(bytes);
  return DenseElementsAttr::getFromRawBuffer(type, bytes);
}

struct FoldConstantsPass : PassWrapper<FoldConstantsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(FoldConstantsPass)
  StringRef getArgument() const override { return "rt-fold-constants"; }

  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    DerivedConstants derived;
    bool hasFolded = false;
    for (GenericOp op : rewritableOps(getOperation())) {
      if (TypedAttr result = foldToConstant(op, derived)) {
        rewriter.setInsertionPoint(op);
        rewriter.replaceOpWithNewOp<arith::ConstantOp>(op, result);
        hasFolded = true;
      }
    }
    if (hasFolded)
      eraseDeadOps(getOperation());
    derived.finish(getOperation());
  }
};

} // namespace

std::unique_ptr<Pass> createFoldConstantsPass() { return std::make_unique<FoldConstantsPass>(); }

} // namespace rt::graph
