// Works around One-Shot Bufferize's faults, just before it runs. Unlike those of
// rt-keep-value-semantics, these rewrites would be undone by other passes, or get in their way.
//
//   scf.index_switch %i -> tensor<2xi32>   =>   scf.if %is_first_case -> tensor<2xi32>
#include "compiler/memory/passes.h"
#include "compiler/memory/tensor_rewrites.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;
using namespace mlir::bufferization;

namespace rt {
namespace {

/// A host function only reads its tensors, unless it may hand one back updated.
void markDeclaredArgumentsRead(func::FuncOp function) {
  bool returnsTensor = llvm::any_of(function.getResultTypes(), isTensor);
  for (auto [position, type] : llvm::enumerate(function.getArgumentTypes()))
    if (isTensor(type) && (!returnsTensor || isa<UnrankedTensorType>(type)) &&
        !function.getArgAttr(position, BufferizationDialect::kBufferAccessAttrName))
      function.setArgAttr(position, BufferizationDialect::kBufferAccessAttrName,
                          StringAttr::get(function.getContext(), "read"));
}

/// With an empty loop that its destination does not span, an op writes nothing at all.
void keepDestinationsOfEmptyLoops(linalg::LinalgOp op) {
  if (!op.hasPureTensorSemantics())
    return;
  for (OpOperand &destination : op.getDpsInitsMutable())
    if (op.getMatchingIndexingMap(&destination).getNumResults() < op.getNumLoops())
      markDestinationRead(op, destination);
}

/// Upstream does not see that a switch's results alias what its cases yield. It does for scf.if.
void turnIntoConditions(scf::IndexSwitchOp op) {
  if (llvm::none_of(op.getResultTypes(), isTensor))
    return;
  IRRewriter rewriter(op);
  Location loc = op.getLoc();
  if (op.getNumCases() == 0) {
    auto only = scf::ExecuteRegionOp::create(rewriter, loc, op.getResultTypes());
    only.getRegion().takeBody(op.getDefaultRegion());
    return rewriter.replaceOp(op, only);
  }
  scf::IfOp first, last;
  for (auto [value, region] : llvm::zip_equal(op.getCases(), op.getCaseRegions())) {
    if (last)
      rewriter.createBlock(&last.getElseRegion());
    Value matches = arith::CmpIOp::create(rewriter, loc, arith::CmpIPredicate::eq, op.getArg(),
                                          arith::ConstantIndexOp::create(rewriter, loc, value));
    last = scf::IfOp::create(rewriter, loc, op.getResultTypes(), matches, /*addThenBlock=*/false,
                             /*addElseBlock=*/false);
    last.getThenRegion().takeBody(region);
    if (first)
      scf::YieldOp::create(rewriter, loc, last.getResults());
    else
      first = last;
  }
  last.getElseRegion().takeBody(op.getDefaultRegion());
  rewriter.replaceOp(op, first);
}

/// Upstream forgets the layout of what the region yields, as after `transform.loop.outline`.
void inlineTensorRegion(scf::ExecuteRegionOp op) {
  if (op.getRegion().hasOneBlock() && llvm::any_of(op.getResultTypes(), isTensor))
    inlineOnlyBlock(op);
}

/// Upstream refuses to materialize in a tensor that it cannot overwrite. Unless that tensor stands
/// for a buffer of the user's, nothing tells where the result lies, so an insertion will do.
void relaxMaterialization(MaterializeInDestinationOp op) {
  if (op->getNumResults() == 0 || !isa<RankedTensorType>(op.getSource().getType()))
    return;
  Value root = startOfUpdates(op.getDest());
  while (isa_and_nonnull<tensor::ExtractSliceOp, tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp>(root.getDefiningOp()))
    root = root.getDefiningOp()->getOperand(0);
  if (auto toTensor = root.getDefiningOp<ToTensorOp>(); toTensor && toTensor.getWritable())
    return;
  IRRewriter rewriter(op);
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(rewriter, op.getLoc(), op.getSource());
  SmallVector<OpFoldResult> zeros(sizes.size(), rewriter.getIndexAttr(0));
  SmallVector<OpFoldResult> ones(sizes.size(), rewriter.getIndexAttr(1));
  rewriter.replaceOpWithNewOp<tensor::InsertSliceOp>(op, op.getSource(), op.getDest(), zeros, sizes,
                                                     ones);
}

/// No copy may go inside a mask. Given a view to write to, upstream copies that instead.
void writeThroughView(vector::MaskOp mask) {
  auto masked = dyn_cast_or_null<DestinationStyleOpInterface>(mask.getMaskableOp());
  if (!masked)
    return;
  OpBuilder builder(mask);
  for (OpOperand &destination : masked.getDpsInitsMutable())
    if (Value tensor = destination.get(); isTensor(tensor.getType()))
      destination.set(tensor::CastOp::create(builder, mask.getLoc(), tensor.getType(), tensor));
}

/// Upstream takes an unranked tensor to be contiguous, and one from a call to be writable, and
/// cannot copy either. So the copy is made on the ranked side of the cast.
void copyAtRankChange(tensor::CastOp op) {
  OpBuilder builder(op);
  Value source = op.getSource();
  if (isa<RankedTensorType>(source.getType()) && isa<UnrankedTensorType>(op.getType())) {
    FailureOr<BufferLikeType> type =
        getBufferType(source, bufferizationOptions(), BufferizationState());
    if (succeeded(type) && !cast<MemRefType>(*type).getLayout().isIdentity())
      op.getSourceMutable().assign(copyTensor(builder, source));
  } else if (isa<UnrankedTensorType>(source.getType()) && isa<RankedTensorType>(op.getType()) &&
             source.getDefiningOp<func::CallOp>()) {
    builder.setInsertionPointAfter(op);
    Value copy = copyTensor(builder, op);
    op.getResult().replaceAllUsesExcept(copy, copy.getDefiningOp());
  }
}

struct GuardBufferizationPass : PassWrapper<GuardBufferizationPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(GuardBufferizationPass)
  StringRef getArgument() const override { return "rt-guard-bufferization"; }

  void runOnOperation() override {
    markOwnCasts(getOperation());
    bufferizeUnrankedLoops(getOperation());
    DenseSet<StringRef> called;
    getOperation().walk([&](func::CallOp call) {
      if (llvm::any_of(call.getResultTypes(), isTensor))
        called.insert(call.getCallee());
    });
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (function.isDeclaration()) {
        markDeclaredArgumentsRead(function);
      } else if (hasTensors(function)) {
        function.walk(keepDestinationsOfEmptyLoops);
        function.walk(relaxMaterialization);
        function.walk(writeThroughView);
        function.walk(copyAtRankChange);
        function.walk(turnIntoConditions);
        function.walk(inlineTensorRegion);
        bufferizeBranches(function);
        cutUpdateChains(function, called.contains(function.getName()));
      }
    }
    if (failed(copySharedTensors(getOperation(), called)))
      signalPassFailure();
  }
};

} // namespace

std::unique_ptr<Pass> createGuardBufferizationPass() {
  return std::make_unique<GuardBufferizationPass>();
}

} // namespace rt
