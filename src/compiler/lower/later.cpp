#include "compiler/lower/steps.h"
namespace rt::lower {
mlir::LogicalResult lowerOpenMp(mlir::ModuleOp) { return mlir::success(); }
mlir::LogicalResult lowerVectors(mlir::ModuleOp) { return mlir::success(); }
mlir::LogicalResult lowerPrints(mlir::ModuleOp) { return mlir::success(); }
mlir::LogicalResult outlineParallelLoops(mlir::ModuleOp) { return mlir::success(); }
}
