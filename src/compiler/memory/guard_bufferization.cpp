// Works around One-Shot Bufferize's faults, just before it runs. Unlike those of
// rt-keep-value-semantics, these rewrites would be undone by other passes, or get in their way.
//
//   func @callee() -> tensor<2xi32>           func @callee() -> tensor<2xi32>
//     return %constant                   =>     %copy = bufferization.alloc_tensor()
//     copy(%constant)
//                                               return %copy
#include "compiler/memory/passes.h"
#include "compiler/memory/tensor_rewrites.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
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

/// Whether `tensor` may live in memory that is neither an argument's nor the function's own.
bool mayBeBorrowed(Value tensor, const OneShotAnalysisState &analysis) {
  bool borrowed = false;
  analysis.applyOnAliases(tensor, [&](Value alias) {
    if (auto toTensor = alias.getDefiningOp<ToTensorOp>()) {
      Value buffer = toTensor.getBuffer();
      bool handedOver = buffer.getDefiningOp<ToBufferOp>() ||
                        (isa<BlockArgument>(buffer) && !buffer.getParentBlock()->isEntryBlock());
      borrowed |=
          !toTensor.getWritable() || !(handedOver || buffer.getDefiningOp<memref::AllocOp>());
    }
    borrowed |= isa_and_nonnull<arith::ConstantOp>(alias.getDefiningOp());
  });
  return borrowed;
}

/// Upstream lets a caller overwrite any result, even a constant or one that is returned twice.
void findSharedResults(func::FuncOp function, const OneShotAnalysisState &analysis,
                       SmallVectorImpl<OpOperand *> &shared) {
  for (auto exit : function.getOps<func::ReturnOp>()) {
    SmallVector<Value> earlier;
    for (OpOperand &result : exit->getOpOperands()) {
      Value tensor = result.get();
      if (!isa<RankedTensorType>(tensor.getType()))
        continue;
      auto aliases = [&](Value other) {
        return analysis.areAliasingBufferizedValues(tensor, other);
      };
      if (mayBeBorrowed(tensor, analysis) || llvm::any_of(earlier, aliases))
        shared.push_back(&result);
      else
        earlier.push_back(tensor);
    }
  }
}

LogicalResult copySharedResults(ModuleOp module) {
  DenseSet<StringRef> called;
  module.walk([&](func::CallOp call) {
    if (llvm::any_of(call.getResultTypes(), isTensor))
      called.insert(call.getCallee());
  });
  if (called.empty())
    return success();

  OneShotBufferizationOptions options = bufferizationOptions();
  OneShotAnalysisState analysis(module, options);
  if (failed(analyzeModuleOp(module, analysis)))
    return failure();
  SmallVector<OpOperand *> shared;
  for (auto function : module.getOps<func::FuncOp>())
    if (called.contains(function.getName()))
      findSharedResults(function, analysis, shared);
  for (OpOperand *result : shared) {
    OpBuilder builder(result->getOwner());
    Value tensor = result->get();
    result->set(AllocTensorOp::create(
        builder, tensor.getLoc(), cast<RankedTensorType>(tensor.getType()), ValueRange(), tensor));
  }
  return success();
}

struct GuardBufferizationPass : PassWrapper<GuardBufferizationPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(GuardBufferizationPass)
  StringRef getArgument() const override { return "rt-guard-bufferization"; }

  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (function.isDeclaration()) {
        markDeclaredArgumentsRead(function);
      } else if (hasTensors(function)) {
        function.walk(keepDestinationsOfEmptyLoops);
        function.walk(turnIntoConditions);
        bufferizeBranches(function);
        cutUpdateChains(function);
      }
    }
    if (failed(copySharedResults(getOperation())))
      signalPassFailure();
  }
};

} // namespace

std::unique_ptr<Pass> createGuardBufferizationPass() {
  return std::make_unique<GuardBufferizationPass>();
}

} // namespace rt
