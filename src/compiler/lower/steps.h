// The passes of rt-lower, in the order in which stage.cpp runs them. Each has a file of its own.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace rt::lower {

mlir::LogicalResult flattenModules(mlir::ModuleOp module);
mlir::LogicalResult runSynchronously(mlir::ModuleOp module);
mlir::LogicalResult lowerOpenMp(mlir::ModuleOp module);
mlir::LogicalResult moveToHost(mlir::ModuleOp module);
mlir::LogicalResult exportFunctions(mlir::ModuleOp module);
mlir::LogicalResult lowerPrints(mlir::ModuleOp module);
/// Computes the vectors of more than `mostLanes` elements in loops.
void rollVectors(mlir::ModuleOp module, int64_t mostLanes);
mlir::LogicalResult lowerVectors(mlir::ModuleOp module);
/// The driver also runs this before a user's expand-strided-metadata.
mlir::LogicalResult resolveReshapes(mlir::ModuleOp module);
mlir::LogicalResult lowerAtomics(mlir::ModuleOp module);
mlir::LogicalResult lowerCopies(mlir::ModuleOp module);
mlir::LogicalResult lowerAllocations(mlir::ModuleOp module);
mlir::LogicalResult lowerGlobals(mlir::ModuleOp module);
mlir::LogicalResult outlineParallelLoops(mlir::ModuleOp module);
mlir::LogicalResult lowerChecks(mlir::ModuleOp module);
mlir::LogicalResult bindImports(mlir::ModuleOp module);

mlir::LogicalResult convertToLlvm(mlir::ModuleOp module);
mlir::LogicalResult boundStack(mlir::ModuleOp module);
mlir::LogicalResult threadFrame(mlir::ModuleOp module);
mlir::LogicalResult finishModule(mlir::ModuleOp module);

} // namespace rt::lower
