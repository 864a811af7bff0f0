#include "compiler/mpi/loop_space.h"

#include "compiler/lower/parameters.h"
#include "compiler/settings.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::spmd {
namespace {

/// Whether it is a sum of loops and constants with no negative factor, as in a convolution.
bool rises(AffineExpr expr) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue() >= 0;
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return isa<AffineDimExpr>(expr);
  const bool isLinear =
      expr.getKind() == AffineExprKind::Add ||
      (expr.getKind() == AffineExprKind::Mul && isa<AffineConstantExpr>(binary.getRHS()));
  return isLinear && rises(binary.getLHS()) && rises(binary.getRHS());
}

std::optional<Merge> mergeOf(linalg::LinalgOp op, unsigned result) {
  using enum abi::Reduction;
  const Value running = op.getRegionOutputArgs()[result];
  const Value next = op.getBlock()->getTerminator()->getOperand(result);
  Operation *combiner = next.getDefiningOp();
  if (!running.hasOneUse() || *running.user_begin() != combiner || !next.hasOneUse() ||
      sparse_tensor::getSparseTensorEncoding(op->getResult(result).getType()))
    return std::nullopt;
  const auto reduction =
      TypeSwitch<Operation *, std::optional<abi::Reduction>>(combiner)
          .Case<arith::AddFOp, arith::AddIOp>([](auto) { return Sum; })
          .Case<arith::MulFOp, arith::MulIOp>([](auto) { return Product; })
          .Case<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>([](auto) { return Max; })
          .Case<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>([](auto) { return Min; })
          .Case([](arith::MaxNumFOp) { return MaxNumber; })
          .Case([](arith::MinNumFOp) { return MinNumber; })
          .Case([](arith::AndIOp) { return BitAnd; })
          .Case([](arith::OrIOp) { return BitOr; })
          .Case([](arith::XOrIOp) { return BitXor; })
          .Default([](Operation *) { return std::nullopt; });
  Type element = next.getType();
  if (!reduction || element.isIndex() ||
      (element.isInteger(1) && isa<arith::MaxSIOp, arith::MinSIOp>(combiner)) ||
      (isa<FloatType>(element) && *reduction <= Product && Settings::of(op).strictFp))
    return std::nullopt;
  if (isa<arith::MaxUIOp, arith::MinUIOp>(combiner))
    element =
        IntegerType::get(op.getContext(), element.getIntOrFloatBitWidth(), IntegerType::Unsigned);
  const rt_element_type type = lower::elementTypeOf(element);
  const std::optional<TypedAttr> neutral = arith::getNeutralElement(combiner);
  if (type == RT_TYPE_NONE || !neutral)
    return std::nullopt;
  return Merge{*reduction, type, *neutral};
}

LoopSpace spaceOf(linalg::LinalgOp op) {
  LoopSpace space;
  for (OpOperand &operand : op->getOpOperands())
    space.operandMaps.push_back(isa<TensorType>(operand.get().getType())
                                    ? op.getMatchingIndexingMap(&operand)
                                    : AffineMap());
  for (OpResult result : op->getResults()) {
    space.resultMaps.push_back(op.getIndexingMapMatchingResult(result));
    if (std::optional<Merge> merge = mergeOf(op, result.getResultNumber()))
      space.merges.push_back(*merge);
  }
  for (auto [position, iterator] : llvm::enumerate(op.getIteratorTypesArray())) {
    const auto loop = static_cast<unsigned>(position);
    const bool reduces = iterator == utils::IteratorType::reduction;
    const auto uses = [&](AffineExpr expr) { return expr.isFunctionOfDim(loop); };
    bool canSplit = !reduces || space.merges.size() == op->getNumResults();
    for (AffineMap map : op.getIndexingMapsArray())
      canSplit &= llvm::all_of(llvm::make_filter_range(map.getResults(), uses), rises);
    for (AffineMap map : space.resultMaps)
      canSplit &= map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
                  map.isFunctionOfDim(loop) != reduces;
    space.canSplit.push_back(canSplit);
    space.reduces.push_back(reduces);
  }
  return space;
}

} // namespace

std::optional<LoopSpace> LoopSpace::of(Operation *op) {
  auto type =
      op->getNumResults() > 0 ? dyn_cast<RankedTensorType>(op->getResultTypes()[0]) : nullptr;
  if (!type || llvm::any_of(op->getOperandTypes(), llvm::IsaPred<UnrankedTensorType, VectorType>))
    return std::nullopt;
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    // A body with effects must run in full on each rank.
    if (!structured.hasPureTensorSemantics() ||
        !llvm::all_of(*structured.getBlock(), [](Operation &inner) {
          return isMemoryEffectFree(&inner) || isa<cf::AssertOp>(inner);
        }))
      return std::nullopt;
    return spaceOf(structured);
  }
  if (!OpTrait::hasElementwiseMappableTraits(op) &&
      !isa<linalg::SoftmaxOp, sparse_tensor::ConvertOp>(op))
    return std::nullopt;
  const AffineMap identity = AffineMap::getMultiDimIdentityMap(type.getRank(), op->getContext());
  LoopSpace space;
  for (Type operand : op->getOperandTypes())
    space.operandMaps.push_back(isa<TensorType>(operand) ? identity : AffineMap());
  space.resultMaps.assign(op->getNumResults(), identity);
  space.canSplit.assign(type.getRank(), true);
  space.reduces.assign(type.getRank(), false);
  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op))
    space.canSplit[softmax.getDimension()] = false;
  return space;
}

bool LoopSplits::isFree(const Split &split) const {
  return llvm::none_of(loops, [&](const Split &taken) {
    return taken && (taken.grid != split.grid || llvm::any_of(split.axes, [&](int16_t axis) {
                       return llvm::is_contained(taken.axes, axis);
                     }));
  });
}

void LoopSplits::claim(AffineMap map, const Layout &layout) {
  for (auto [expr, split] : llvm::zip_equal(map.getResults(), layout)) {
    const bool isPlain = isa<AffineDimExpr>(expr);
    for (unsigned loop = 0; loop < loops.size(); ++loop)
      if (split && expr.isFunctionOfDim(loop) && space_.canSplit[loop] && !loops[loop] &&
          (isPlain || !space_.reduces[loop]) && isFree(split))
        loops[loop] = isPlain ? split.withoutHalos() : split.evenly();
  }
}

Layout LoopSplits::layoutThrough(AffineMap map) const {
  Layout layout;
  for (AffineExpr expr : map.getResults()) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    layout.push_back(loop ? loops[loop.getPosition()] : Split());
  }
  return layout;
}

} // namespace rt::spmd
