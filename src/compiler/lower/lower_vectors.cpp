// Reduces vector ops to those that convert straight to llvm. Upstream's patterns do most of it;
// ours cover what those get wrong or leave out.
//
//   vector.transfer_read %m[%i] : memref<8xi1>, vector<8xi1>
//     ==>  %bytes = vector.load <%m as memref<8xi8>>[%i]; arith.trunci %bytes

#include "compiler/lower/rewriting.h"
#include "compiler/lower/steps.h"
#include "compiler/lower/vector_patterns.h"
#include "compiler/settings.h"

#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"

using namespace mlir;

namespace rt::lower {
namespace {

void lowerStructuredOps(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  addReductionPatterns(patterns);
  vector::MaskOp::getCanonicalizationPatterns(patterns, module.getContext());
  vector::populateVectorMaskLoweringPatternsForSideEffectingOps(patterns);
  vector::populateVectorMultiReductionLoweringPatterns(
      patterns, vector::VectorMultiReductionLowering::InnerParallel);
  vector::populateVectorScanLoweringPatterns(patterns);
  vector::populateVectorTransferPermutationMapLoweringPatterns(patterns);
  // Outer products are fused multiply-adds; dot products round as the scalar ops would.
  const Settings settings = Settings::of(module);
  if (settings.strictFp || settings.reference)
    vector::populateVectorContractLoweringPatterns(patterns, vector::VectorContractLowering::Dot,
                                                   2);
  vector::populateVectorContractLoweringPatterns(patterns,
                                                 vector::VectorContractLowering::OuterProduct);
  rewriteOps(module, std::move(patterns));
}

void lowerTransfers(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  populateVectorToSCFConversionPatterns(patterns, VectorTransferToSCFOptions().enableFullUnroll());
  vector::populateVectorTransferLoweringPatterns(patterns, /*maxTransferRank=*/1);
  rewriteOps(module, std::move(patterns));
}

void lowerToOneDimension(ModuleOp module) {
  using namespace vector;
  RewritePatternSet patterns(module.getContext());
  addLanePatterns(patterns);
  addAccessPatterns(patterns);
  populateVectorBitCastLoweringPatterns(patterns);
  populateVectorBroadcastLoweringPatterns(patterns);
  populateVectorFromElementsUnrollPatterns(patterns);
  populateVectorGatherLoweringPatterns(patterns);
  populateVectorInsertExtractStridedSliceTransforms(patterns);
  populateVectorInterleaveLoweringPatterns(patterns);
  populateVectorMaskMaterializationPatterns(patterns, /*force32BitVectorIndices=*/false);
  populateVectorMaskOpLoweringPatterns(patterns);
  populateVectorRankReducingFMAPattern(patterns);
  populateVectorShapeCastLoweringPatterns(patterns);
  populateVectorStepLoweringPatterns(patterns);
  populateVectorToElementsUnrollPatterns(patterns);
  populateVectorTransferLoweringPatterns(patterns, /*maxTransferRank=*/1);
  populateVectorTransposeLoweringPatterns(patterns, VectorTransposeLowering::EltWise);
  rewriteOps(module, std::move(patterns));
}

} // namespace

LogicalResult lowerVectors(ModuleOp module) {
  const auto isVectorOp = [](Operation *op) {
    return isa_and_present<vector::VectorDialect>(op->getDialect()) ? WalkResult::interrupt()
                                                                    : WalkResult::advance();
  };
  if (!module.walk(isVectorOp).wasInterrupted())
    return success();
  lowerStructuredOps(module);
  lowerTransfers(module);
  lowerToOneDimension(module);
  return success();
}

} // namespace rt::lower
