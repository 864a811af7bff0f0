// rt-sparsify: takes each sparse tensor apart into dense arrays, and gives each op on it a kernel.
// The rest of the compiler then sees a dense program.
//
//   %y = linalg.matvec ins(%a, %x : tensor<?x?xf32, #csr>, tensor<?xf32>) outs(%zeros)
//     ==>  %y = rt.call_on_buffers @rt.sparse.reduction(%positions, %coordinates, %values, %x, ...)
#include "compiler/device/target.h"
#include "compiler/sparse/call_op.h"
#include "compiler/sparse/plan.h"
#include "compiler/sparse/steps.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/SparseTensor/Transforms/Passes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

namespace rt::sparse {
namespace {

bool anyType(Operation *op, function_ref<bool(Type)> holds) {
  if (auto function = dyn_cast<FunctionOpInterface>(op))
    return llvm::any_of(function.getArgumentTypes(), holds) ||
           llvm::any_of(function.getResultTypes(), holds);
  return llvm::any_of(op->getOperandTypes(), holds) || llvm::any_of(op->getResultTypes(), holds);
}

bool isOfSparseDialect(Operation *op) {
  return isa_and_present<sparse_tensor::SparseTensorDialect>(op->getDialect());
}

bool isPartOfBody(Operation *op) {
  return isa<sparse_tensor::UnaryOp, sparse_tensor::BinaryOp, sparse_tensor::ReduceOp,
             sparse_tensor::SelectOp, sparse_tensor::YieldOp>(op) &&
         op->getParentOfType<linalg::GenericOp>();
}

/// Whether the op is ours to lower, as it is or on dense copies.
bool isOurs(Operation *op) {
  auto isStrange = [](Type type) {
    return isSparse(type) &&
           (!encodingOf(type) || elementCodeOf(getElementTypeOrSelf(type)) == RT_TYPE_NONE);
  };
  if (anyType(op, isStrange) || (touchesSparse(op) && op->getParentOfType<linalg::LinalgOp>()))
    return false;
  if (isPartOfBody(op))
    return hasKernel(op->getParentOfType<linalg::GenericOp>());
  if (passesOn(op) || canLower(op) || isa<linalg::LinalgOp>(op) ||
      OpTrait::hasElementwiseMappableTraits(op))
    return true;
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return isa<DenseElementsAttr, SparseElementsAttr>(constant.getValue());
  return isa<tensor::TensorDialect, linalg::LinalgDialect>(op->getDialect()) &&
         !isa<tensor::InsertOp, tensor::ParallelInsertSliceOp>(op);
}

struct SparseSurvey {
  Operation *first = nullptr;
  /// Only upstream's sparsifier lowers it.
  Operation *foreign = nullptr;
  /// Upstream's sparsifier has been at work.
  bool hasSpecifiers = false;

  explicit SparseSurvey(ModuleOp module) {
    module.walk<WalkOrder::PreOrder>([&](Operation *op) {
      hasSpecifiers |=
          anyType(op, llvm::IsaPred<sparse_tensor::StorageSpecifierType>) ||
          (op->hasAttr(kSignatureAttr) && anyType(op, llvm::IsaPred<LLVM::LLVMStructType>));
      if (!touchesSparse(op) && !isOfSparseDialect(op))
        return;
      first = first ? first : op;
      bool needsLibrary = isa<sparse_tensor::NewOp, sparse_tensor::OutOp>(op);
      if (needsLibrary || (!foreign && !isOurs(op)))
        foreign = op;
    });
  }
};

void lowerOps(ModuleOp module) {
  SetVector<Operation *> ops, unset;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isPartOfBody(op))
      ops.insert(op->getParentOfType<linalg::GenericOp>());
    else if ((touchesSparse(op) || isOfSparseDialect(op)) && !isa<UnrealizedConversionCastOp>(op))
      (op->getNumResults() == 1 && isUnset(op->getResult(0)) ? unset : ops).insert(op);
  });
  // Most of those that are unset only give an output its shape, and are never made.
  for (Operation *op : llvm::concat<Operation *const>(ops, unset)) {
    Builder builder(op->getLoc(), op);
    if (!unset.contains(op) || !op->use_empty())
      op->replaceAllUsesWith(lowerOp(builder, op));
    op->erase();
  }

  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp cast) {
    if (touchesSparse(cast))
      casts.push_back(cast);
  });
  reconcileUnrealizedCasts(casts);
}

struct SparsifyPass : PassWrapper<SparsifyPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SparsifyPass)
  StringRef getArgument() const override { return "rt-sparsify"; }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    SparseSurvey survey(module);
    if (!survey.first && !survey.hasSpecifiers)
      return markAllAnalysesPreserved();
    if (survey.first && device::targetOf(module))
      emitWarning(survey.first->getLoc(), "the ops on sparse tensors run on the host's CPU");
    if (survey.foreign || survey.hasSpecifiers) {
      if (failed(runUpstream(survey)))
        signalPassFailure();
      return;
    }
    normalizeOps(module);
    if (!Settings::of(module).reference)
      sampleProducts(module);
    flattenControlFlow(module);
    lowerOps(module);
  }

  LogicalResult runUpstream(const SparseSurvey &survey) {
    if (isa_and_present<sparse_tensor::NewOp, sparse_tensor::OutOp>(survey.foreign))
      return survey.foreign->emitOpError(
          "needs files: take the tensor as an argument, or give it as a result");
    ModuleOp module = getOperation();
    OpPassManager passes(ModuleOp::getOperationName(), OpPassManager::Nesting::Implicit);
    if (survey.hasSpecifiers) {
      passes.addPass(createSparseBufferRewritePass());
    } else {
      module.walk([](bufferization::DeallocTensorOp op) { op.erase(); });
      addUpstreamSparsifier(passes);
    }
    passes.addPass(createStorageSpecifierToLLVMPass());
    if (failed(runPipeline(passes, module)))
      return failure();
    adaptUpstreamSignatures(module);
    if (Operation *left = SparseSurvey(module).first)
      return left->emitOpError("cannot be sparsified");
    return success();
  }
};

} // namespace

bool touchesSparse(Operation *op) { return anyType(op, isSparse); }

std::unique_ptr<Pass> createSparsifyPass() { return std::make_unique<SparsifyPass>(); }

} // namespace rt::sparse
