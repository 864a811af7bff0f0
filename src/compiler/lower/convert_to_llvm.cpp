// Converts all that is left to the llvm dialect, but for our own ops, or names what cannot be.

#include "compiler/dialect/rt_dialect.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/rewriting.h"
#include "compiler/lower/steps.h"
#include "compiler/math/libm.h"
#include "compiler/per_context.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ComplexToLLVM/ComplexToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/X86Vector/Transforms.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace rt::lower {
namespace {

void expandViews(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  memref::populateExpandStridedMetadataPatterns(patterns);
  affine::populateAffineExpandIndexOpsPatterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  populateAffineToStdConversionPatterns(patterns);
  rewriteOps(module, std::move(patterns));
}

/// Upstream switches on the low 32 bits of the index, so the cases become 0, 1, 2, ...
void numberCases(scf::IndexSwitchOp choice) {
  Emitter emit(choice);
  const auto constant = [&](int64_t value) { return arith::ConstantIndexOp::create(emit, value); };
  Value number = constant(-1);
  for (auto [position, value] : llvm::enumerate(choice.getCases())) {
    Value matches =
        arith::CmpIOp::create(emit, arith::CmpIPredicate::eq, choice.getArg(), constant(value));
    number = arith::SelectOp::create(emit, matches, constant(position), number);
  }
  choice.getArgMutable().set(number);
  choice.setCases(llvm::to_vector(llvm::seq<int64_t>(choice.getNumCases())));
}

/// Nothing is tried and taken back, so no record of the changes is needed.
ConversionConfig withoutRollback() {
  ConversionConfig config;
  config.allowPatternRollback = false;
  return config;
}

LogicalResult lowerLoops(ModuleOp module) {
  llvm::for_each(collect<scf::IndexSwitchOp>(module), numberCases);
  SmallVector<Operation *> outermost;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa_and_present<scf::SCFDialect>(op->getDialect()))
      return WalkResult::advance();
    outermost.push_back(op);
    return WalkResult::skip();
  });
  if (outermost.empty())
    return success();
  // Each splits its block. From the front, that would move the same ops again and again.
  std::ranges::reverse(outermost);

  RewritePatternSet patterns(module.getContext());
  populateSCFToControlFlowConversionPatterns(patterns);
  ConversionTarget target(*module.getContext());
  target.addIllegalOp<scf::ForOp, scf::IfOp, scf::WhileOp, scf::IndexSwitchOp, scf::ParallelOp,
                      scf::ExecuteRegionOp>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  return applyPartialConversion(outermost, target, std::move(patterns));
}

struct ConversionPatterns {
  explicit ConversionPatterns(MLIRContext *context) : converter(context) {
    RewritePatternSet patterns(context);
    arith::populateArithToLLVMConversionPatterns(converter, patterns);
    cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
    index::populateIndexToLLVMConversionPatterns(converter, patterns);
    ub::populateUBToLLVMConversionPatterns(converter, patterns);
    populateComplexToLLVMConversionPatterns(converter, patterns);
    populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns, &symbols);
    populateFuncToLLVMConversionPatterns(converter, patterns, &symbols);
    populateMathToLLVMConversionPatterns(converter, patterns);
    populateVectorToLLVMConversionPatterns(converter, patterns);
    populateX86VectorLegalizeForLLVMExportPatterns(converter, patterns);
    frozen = std::move(patterns);
  }
  LLVMTypeConverter converter;
  SymbolTableCollection symbols;
  FrozenRewritePatternSet frozen;
};

LogicalResult convertOps(ModuleOp module) {
  auto &patterns = perContext<ConversionPatterns>(module.getContext());
  LLVMConversionTarget target(*module.getContext());
  const LogicalResult converted =
      applyPartialConversion(module, target, patterns.frozen, withoutRollback());
  module.walk([&](Operation *op) {
    if (op->hasTrait<OpTrait::SymbolTable>())
      patterns.symbols.invalidateSymbolTable(op);
  });
  if (failed(converted))
    return failure();
  reconcileUnrealizedCasts(collect<UnrealizedConversionCastOp>(module));
  return success();
}

/// Upstream returns an unranked buffer's descriptor through malloc and free. The user's own
/// declarations of these have other names by now.
void redirectMalloc(ModuleOp module) {
  for (auto call : collect<LLVM::CallOp>(module)) {
    Emitter emit(call);
    if (call.getCallee() == "malloc" || call.getCallee() == "_mlir_memref_to_llvm_alloc") {
      replace(call,
              ir::AllocateOp::create(emit, emit.pointerType(), call.getOperand(0), 0, IntegerAttr())
                  .getBlock());
    } else if (call.getCallee() == "free" || call.getCallee() == "_mlir_memref_to_llvm_free") {
      ir::ReleaseOp::create(emit, call.getOperand(0));
      call.erase();
    }
  }
}

/// LLVM may drop a check of a poison value, and then follow that value into memory. These ops give
/// poison for ordinary numbers: a long shift, NaN as an integer, a lane that does not exist.
void freezePoison(ModuleOp module) {
  module.walk([](Operation *op) {
    if (!isa<LLVM::ShlOp, LLVM::LShrOp, LLVM::AShrOp, LLVM::FPToSIOp, LLVM::FPToUIOp,
             LLVM::ExtractElementOp, LLVM::PoisonOp>(op))
      return;
    Value result = op->getResult(0);
    auto type = dyn_cast<IntegerType>(result.getType());
    APInt amount;
    if (!type ||
        (op->getNumOperands() == 2 && matchPattern(op->getOperand(1), m_ConstantInt(&amount)) &&
         amount.ult(type.getWidth())))
      return;
    OpBuilder builder(op->getNextNode());
    auto frozen = LLVM::FreezeOp::create(builder, op->getLoc(), result);
    result.replaceAllUsesExcept(frozen, frozen);
  });
}

bool isThreadCount(UnrealizedConversionCastOp cast) {
  return cast.getNumOperands() == 1 && cast.getOperand(0).getDefiningOp<ir::ThreadCountOp>();
}

LogicalResult reportLeftovers(ModuleOp module) {
  // A cast is only the sign of some other op that is left, if there is one.
  Operation *left = nullptr;
  module.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa_and_present<LLVM::LLVMDialect, ir::RtDialect>(op->getDialect()))
      return WalkResult::advance();
    auto cast = dyn_cast<UnrealizedConversionCastOp>(op);
    if (!cast || (!left && !isThreadCount(cast)))
      left = op;
    return cast ? WalkResult::advance() : WalkResult::interrupt();
  });
  if (!left)
    return success();
  auto error = emitError(left->getLoc())
               << "'" << left->getName() << "' cannot be lowered for the "
               << (module->hasAttr(numerics::kWithoutLibmAttr) ? "GPU" : "CPU");
  if (left->getNumOperands() + left->getNumResults() != 0)
    error << " with the types "
          << FunctionType::get(left->getContext(), left->getOperandTypes(), left->getResultTypes());
  if (isa<UnrealizedConversionCastOp>(left))
    error << "; a pass may have converted types in a way of its own, as index-bitwidth does";
  return error;
}

} // namespace

LogicalResult convertToLlvm(ModuleOp module) {
  expandViews(module);
  if (failed(lowerLoops(module)) || failed(convertOps(module)) || failed(reportLeftovers(module)))
    return failure();
  redirectMalloc(module);
  freezePoison(module);
  return success();
}

} // namespace rt::lower
