#pragma once

#include "llvm/ADT/StringRef.h"

#include <memory>

namespace mlir {
class OpPassManager;
class Operation;
class Pass;
} // namespace mlir

namespace rt {

/// Rewrites what One-Shot Bufferize would get wrong or refuse, in ways that a schedule does not
/// notice. It comes before the user's passes, which may bufferize.
void addValueSemanticsStep(mlir::OpPassManager &passes);
/// The rest of those rewrites, which come right before any run of One-Shot Bufferize.
void addBufferizationGuardStep(mlir::OpPassManager &passes);
/// Adds what must come right before the user's pass `name`, if upstream's needs help with buffers.
void addGuardFor(llvm::StringRef name, mlir::OpPassManager &passes);
/// Adds what must come right after it.
void addRepairFor(llvm::StringRef name, mlir::OpPassManager &passes);
/// Keeps the casts that are there before bufferization from rt-copy-strided-casts.
void markOwnCasts(mlir::Operation *scope);

/// Replaces an op that only runs its one block with that block's ops.
void inlineOnlyBlock(mlir::Operation *op);

std::unique_ptr<mlir::Pass> createResolveIndirectCallsPass();
std::unique_ptr<mlir::Pass> createKeepValueSemanticsPass();
std::unique_ptr<mlir::Pass> createGuardBufferizationPass();
std::unique_ptr<mlir::Pass> createYieldInPlacePass();
std::unique_ptr<mlir::Pass> createInlineEmptyScopesPass();
std::unique_ptr<mlir::Pass> createBufferizeIfDensePass();
std::unique_ptr<mlir::Pass> createBufferizePass();
std::unique_ptr<mlir::Pass> createMendRankReductionPass();
std::unique_ptr<mlir::Pass> createCopyStridedCastsPass();
std::unique_ptr<mlir::Pass> createNormalizeBuffersPass();
std::unique_ptr<mlir::Pass> createPlanMemoryPass();

} // namespace rt
