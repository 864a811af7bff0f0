#include "xegpu.h"

#include "mlir/Dialect/XeGPU/IR/XeGPU.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

namespace rt::backends::level_zero {
namespace {

constexpr llvm::StringLiteral kDistributeToSubgroups =
    "xegpu-wg-to-sg-distribute,cse,lower-affine,";
constexpr llvm::StringLiteral kCutIntoInstructions =
    "xegpu-propagate-layout{layout-kind=inst},xegpu-blocking,canonicalize,cse,";
constexpr llvm::StringLiteral kDistributeToLanes =
    "xegpu-propagate-layout,xegpu-subgroup-distribute,canonicalize,cse,xegpu-vector-linearize,";

/// A lane's share of a tile has one dimension.
bool takesWholeTile(mlir::Operation *op) {
  const auto isTile = [](mlir::Type type) {
    auto vector = mlir::dyn_cast<mlir::VectorType>(type);
    return vector && vector.getRank() > 1;
  };
  return isXeGpuOp(op) && (llvm::any_of(op->getOperandTypes(), isTile) ||
                           llvm::any_of(op->getResultTypes(), isTile));
}

/// Whether a layout in the op's attributes or types has this field.
bool hasLayoutWith(mlir::Operation *op,
                   mlir::DenseI32ArrayAttr (mlir::xegpu::LayoutAttr::*field)() const) {
  bool found = false;
  mlir::AttrTypeWalker walker;
  walker.addWalk([&](mlir::xegpu::LayoutAttr layout) { found |= (layout.*field)() != nullptr; });
  walker.walk(op->getAttrDictionary());
  for (mlir::Type type : op->getResultTypes())
    walker.walk(type);
  return found;
}

bool takesWorkgroupTile(mlir::Operation *op) {
  return hasLayoutWith(op, &mlir::xegpu::LayoutAttr::getSgLayout);
}

bool takesSeveralInstructions(mlir::Operation *op) {
  return takesWorkgroupTile(op) || hasLayoutWith(op, &mlir::xegpu::LayoutAttr::getInstData);
}

bool holds(mlir::Operation *root, bool (*isWanted)(mlir::Operation *)) {
  bool found = false;
  root->walk([&](mlir::Operation *op) { found |= isWanted(op); });
  return found;
}

/// Upstream leaves to the first lane what it cannot distribute, such as the making of a buffer's
/// descriptor. What has no side effects and is the same for all, each lane can compute for itself.
void computeInEachLane(mlir::gpu::WarpExecuteOnLane0Op firstLane) {
  mlir::Block *body = firstLane.getBody();
  mlir::Operation *yield = body->getTerminator();
  if (!mlir::isMemoryEffectFree(firstLane) ||
      !llvm::equal(yield->getOperandTypes(), firstLane.getResultTypes()) ||
      !llvm::equal(body->getArgumentTypes(), firstLane.getArgs().getTypes()))
    return;
  mlir::IRRewriter rewriter(firstLane);
  rewriter.inlineBlockBefore(body, firstLane, firstLane.getArgs());
  rewriter.replaceOp(firstLane, yield->getOperands());
  yield->erase();
}

/// Upstream's passes take every kernel of a module for theirs, so this one visits a module of its
/// own.
mlir::LogicalResult lowerAlone(mlir::gpu::GPUFuncOp kernel, llvm::StringRef chip) {
  auto home = kernel->getParentOfType<mlir::gpu::GPUModuleOp>();
  const std::string pipeline =
      ("xevm-attach-target{chip=" + chip + "},gpu.module(lower-affine," +
       (holds(kernel, takesWorkgroupTile) ? kDistributeToSubgroups : "") +
       (holds(kernel, takesSeveralInstructions) ? kCutIntoInstructions : "") +
       (holds(kernel, takesWholeTile) ? kDistributeToLanes : "") +
       "convert-xegpu-to-xevm,canonicalize,convert-xevm-to-llvm)")
          .str();
  mlir::OwningOpRef<mlir::ModuleOp> outer = mlir::ModuleOp::create(kernel.getLoc());
  auto builder = mlir::OpBuilder::atBlockEnd(outer->getBody());
  auto alone = mlir::gpu::GPUModuleOp::create(builder, kernel.getLoc(), "alone");
  kernel->moveBefore(alone.getBody(), alone.getBody()->end());

  mlir::PassManager passes(home.getContext());
  passes.enableVerifier(false); // the kernel's globals stay behind
  if (failed(mlir::parsePassPipeline(pipeline, passes, llvm::nulls())) ||
      failed(passes.run(*outer)))
    return mlir::emitError(outer->getLoc(), "this kernel's xegpu ops cannot be lowered");
  alone.walk(computeInEachLane);
  for (mlir::Operation &symbol : llvm::make_early_inc_range(*alone.getBody()))
    if (!home.lookupSymbol(mlir::SymbolTable::getSymbolName(&symbol)))
      symbol.moveBefore(home.getBody(), home.getBody()->end());
  return mlir::success();
}

} // namespace

bool isXeGpuOp(mlir::Operation *op) { return op->getName().getDialectNamespace() == "xegpu"; }

mlir::LogicalResult lowerXeGpu(mlir::gpu::GPUModuleOp kernels, llvm::StringRef chip) {
  for (auto kernel : llvm::to_vector(kernels.getOps<mlir::gpu::GPUFuncOp>()))
    if (holds(kernel, isXeGpuOp) && failed(lowerAlone(kernel, chip)))
      return mlir::failure();
  return mlir::success();
}

} // namespace rt::backends::level_zero
