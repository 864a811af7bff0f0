// The compiler's stages, and the steps that they share. Each adds passes that run on a module.
#pragma once

namespace mlir {
class OpPassManager;
} // namespace mlir

namespace rt {

/// rt-checks: derives shape checks while the user's ops are whole.
void addChecksStage(mlir::OpPassManager &passes);
/// rt-import: reduces the input to a small core of ops. Running it again changes nothing.
void addImportStage(mlir::OpPassManager &passes);
/// rt-graph: folds and fuses on tensors, then bufferizes.
void addGraphStage(mlir::OpPassManager &passes);
/// rt-cpu: turns linalg ops on buffers into calls of tiled, vectorized, parallel kernels.
void addCpuStage(mlir::OpPassManager &passes);
/// rt-gpu: turns linalg ops on buffers into `gpu.launch`, and what no kernel can do into rt-cpu's.
void addGpuStage(mlir::OpPassManager &passes);
/// rt-lower, first half: imports what remains, bufferizes, plans memory, adds element checks, and
/// turns allocations and parallel loops into requests to the engine.
void addPrepareStage(mlir::OpPassManager &passes);
/// rt-lower, second half: passes the frame, turns checks into returned errors, and leaves only the
/// llvm dialect, or names the op that is left.
void addLlvmStage(mlir::OpPassManager &passes);

/// Turns all tensors into buffers, and frees none. Running it again changes nothing.
void addBufferizeStep(mlir::OpPassManager &passes);
/// Decides where each buffer lives and when it is freed.
void addMemoryPlanStep(mlir::OpPassManager &passes);
/// Checks the shapes of the ops that rt-import has made of tosa and the like.
void addImportedShapeChecksStep(mlir::OpPassManager &passes);
/// Guards loads, stores, views, casts, divisions and allocation sizes with `rt.check`, and turns
/// the linalg ops that remain into loops.
void addElementChecksStep(mlir::OpPassManager &passes);
/// Expands math and complex ops, scalar or vector, to arithmetic or to calls of libm.
void addMathStep(mlir::OpPassManager &passes);

/// Marks a private function that rt-cpu made. It reaches its memref arguments through raw pointers,
/// and none of them outlives the call.
inline constexpr const char *kKernelAttr = "rt.kernel";
/// Marks an argument that a kernel writes. It only reads the others.
inline constexpr const char *kWrittenAttr = "rt.written";
/// Marks an op, or a function, that needs no element checks.
inline constexpr const char *kUncheckedAttr = "rt.unchecked";
/// On a `memref.alloc` that is returned whole, by a function that only the host calls: the result's
/// position.
inline constexpr const char *kResultAttr = "rt.result";

} // namespace rt
