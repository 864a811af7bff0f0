// Leaves only ops that bufferize and lower to loops: structured linalg ops, slices, reshapes, pads
// and scalar arithmetic in scf.
//
//   %y = arith.addf %a, %b : tensor<8xf32>   =>   %y = linalg.generic ins(%a, %b) outs(%empty)
//   %z = arith.constant dense<0.0> : ...     =>   %z = linalg.fill ins(%zero) outs(%empty)
#include "compiler/import/empty_insertions.h"
#include "compiler/import/passes.h"
#include "compiler/import/rewrites.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt {
namespace {

/// A smaller splat stays a constant, which can be folded and packed at compile time.
constexpr int64_t kMaxSplatElements = 1 << 16;

bool carriesTensors(Operation *op) {
  return llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
}

bool isElementwiseOnTensors(Operation *op) {
  // A choice between whole tensors needs no copy.
  if (auto select = dyn_cast<arith::SelectOp>(op))
    return isa<TensorType>(select.getCondition().getType());
  return OpTrait::hasElementwiseMappableTraits(op) && op->getNumResults() > 0 &&
         llvm::all_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
}

Value filled(OpBuilder &builder, Location loc, RankedTensorType type, ValueRange sizes,
             Value scalar) {
  Value empty = tensor::EmptyOp::create(builder, loc, type, sizes);
  return linalg::FillOp::create(builder, loc, scalar, empty).getResult(0);
}

void expandSplatConstant(RewriterBase &rewriter, arith::ConstantOp op) {
  auto type = dyn_cast<RankedTensorType>(op.getType());
  auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
  if (!type || !splat || type.getNumElements() <= 1)
    return;
  auto fill = [&]() -> Value {
    Location loc = op.getLoc();
    Type element = type.getElementType();
    auto value = splat.getSplatValue<Attribute>();
    if (auto parts = dyn_cast<ArrayAttr>(value))
      return filled(rewriter, loc, type, {},
                    complex::ConstantOp::create(rewriter, loc, element, parts));
    auto integer = dyn_cast<IntegerAttr>(value);
    if (!integer || element.isSignlessIntOrIndex())
      return filled(rewriter, loc, type, {},
                    arith::ConstantOp::create(rewriter, loc, cast<TypedAttr>(value)));
    Value bits = arith::ConstantIntOp::create(
        rewriter, loc, rewriter.getIntegerType(element.getIntOrFloatBitWidth()),
        integer.getValue());
    return filled(rewriter, loc, type, {},
                  UnrealizedConversionCastOp::create(rewriter, loc, element, bits).getResult(0));
  };

  // What starts from a splat is better filled, right there, than copied.
  for (OpOperand &use : llvm::make_early_inc_range(op->getUses()))
    if (auto user = dyn_cast<linalg::LinalgOp>(use.getOwner()); user && user.isDpsInit(&use)) {
      rewriter.setInsertionPoint(user);
      use.set(fill());
    }
  rewriter.setInsertionPoint(op);
  if (op->use_empty())
    rewriter.eraseOp(op);
  else if (type.getNumElements() > kMaxSplatElements)
    rewriter.replaceOp(op, fill());
}

void expandPoison(RewriterBase &rewriter, ub::PoisonOp op) {
  auto type = dyn_cast<RankedTensorType>(op.getType());
  if (!type)
    return;
  SmallVector<Value> sizes(type.getNumDynamicDims(),
                           arith::ConstantIndexOp::create(rewriter, op.getLoc(), 0));
  rewriter.replaceOpWithNewOp<tensor::EmptyOp>(op, type, sizes);
}

bool allocatesTiledLayout(Operation *op) {
  return isa<memref::AllocOp, memref::AllocaOp>(op) &&
         !cast<MemRefType>(op->getResult(0).getType()).isStrided();
}

LogicalResult expand(RewriterBase &rewriter, Operation *root) {
  auto with = [&](auto rewrite) {
    return [&rewriter, rewrite](auto op) {
      rewrite(rewriter, op);
      return success();
    };
  };
  auto orReport = [&](auto rewrite) {
    return [&rewriter, rewrite](auto op) -> LogicalResult {
      if (succeeded(rewrite(rewriter, op)))
        return success();
      return op.emitOpError("cannot be decomposed with these shapes");
    };
  };
  rewriter.setInsertionPoint(root);
  return llvm::TypeSwitch<Operation *, LogicalResult>(root)
      .Case<arith::ConstantOp>(with(expandSplatConstant))
      .Case<ub::PoisonOp>(with(expandPoison))
      .Case<memref::AllocOp, memref::AllocaOp>([](auto op) {
        // Where this fails, rt-lower names the layout.
        (void)affine::normalizeMemRef(op);
        return success();
      })
      .Case<linalg::PackOp>(with(expandPack))
      .Case<linalg::UnPackOp>(with(expandUnpack))
      .Case<linalg::WinogradFilterTransformOp>(orReport(linalg::decomposeWinogradFilterTransformOp))
      .Case<linalg::WinogradInputTransformOp>(orReport(linalg::decomposeWinogradInputTransformOp))
      .Case<linalg::WinogradOutputTransformOp>(orReport(linalg::decomposeWinogradOutputTransformOp))
      .Case<tensor::BitcastOp>(with(expandBitcast))
      .Case<tensor::GatherOp>(with(expandGather))
      .Case<tensor::GenerateOp>(with(expandGenerate))
      .Case<tensor::ReshapeOp>(with(expandReshape))
      .Case<tensor::ScatterOp>(with(expandScatter))
      .Case([&](linalg::SoftmaxOp op) -> LogicalResult {
        if (!isa<FloatType>(getElementTypeOrSelf(op.getInput())) ||
            !isa<FloatType>(getElementTypeOrSelf(op.getOutput())))
          return op.emitOpError("needs floating-point elements");
        return with(expandSoftmax)(op);
      })
      .Case([&](tensor::ConcatOp op) {
        FailureOr<SmallVector<Value>> inserted = op.decomposeOperation(rewriter);
        if (failed(inserted))
          return success();
        Value last = inserted->front();
        rewriter.replaceOp(op, last);
        dropEmptyInsertions(last);
        return success();
      })
      .Case([&](tensor::SplatOp op) {
        rewriter.replaceOp(
            op, filled(rewriter, op.getLoc(), op.getType(), op.getDynamicSizes(), op.getInput()));
        return success();
      })
      .Default([&](Operation *op) {
        if (isElementwiseOnTensors(op))
          expandElementwise(rewriter, op);
        return success();
      });
}

LogicalResult lowerAffine(Operation *function) {
  MLIRContext *context = function->getContext();
  RewritePatternSet patterns(context);
  populateAffineToStdConversionPatterns(patterns);
  populateAffineToVectorConversionPatterns(patterns);
  ConversionTarget target(*context);
  target.markUnknownOpDynamicallyLegal([](Operation *op) {
    return !isa_and_nonnull<affine::AffineDialect>(op->getDialect()) ||
           isa<affine::AffineDelinearizeIndexOp, affine::AffineLinearizeIndexOp>(op);
  });
  return applyPartialConversion(function, target, std::move(patterns));
}

struct ReduceToCorePass : PassWrapper<ReduceToCorePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ReduceToCorePass)
  explicit ReduceToCorePass(bool onlyUnbufferizable) : onlyUnbufferizable(onlyUnbufferizable) {}
  StringRef getArgument() const override { return "rt-reduce-to-core"; }

  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    for (auto function : getOperation().getOps<FunctionOpInterface>()) {
      SmallVector<Operation *> ops, allocations;
      // Affine loops do not bufferize, and the affine ops in them cannot stay without them.
      bool hasAffineTensors = false;
      function.walk([&](Operation *op) {
        if (onlyUnbufferizable && isa<bufferization::BufferizableOpInterface>(op) &&
            !isElementwiseOnTensors(op))
          return;
        if (isa<affine::AffineForOp, affine::AffineIfOp>(op))
          hasAffineTensors |= carriesTensors(op);
        else if (carriesTensors(op) || isa<linalg::SoftmaxOp>(op))
          ops.push_back(op);
        else if (allocatesTiledLayout(op))
          allocations.push_back(op);
      });
      for (Operation *op : llvm::concat<Operation *>(ops, allocations))
        if (failed(expand(rewriter, op)))
          return signalPassFailure();
      if (hasAffineTensors && failed(lowerAffine(function)))
        return signalPassFailure();
    }
  }

  bool onlyUnbufferizable;
};

} // namespace

std::unique_ptr<Pass> createReduceToCorePass(bool onlyUnbufferizable) {
  return std::make_unique<ReduceToCorePass>(onlyUnbufferizable);
}

} // namespace rt
