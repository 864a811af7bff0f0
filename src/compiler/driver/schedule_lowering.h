// Schedules that go on to convert to the llvm dialect.
#pragma once

#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"

namespace rt {

class Session;

/// Runs the first half of rt-lower if `transform` is about to convert to llvm. Handles to the
/// module and its functions stay valid. Handles to anything inside a function become empty.
mlir::LogicalResult prepareIfConverting(Session &session, mlir::Operation *transform,
                                        mlir::transform::TransformState &state);

/// Gives a pass or a bufferization in a schedule the workarounds that it would get in a pipeline.
/// Returns the name to hand to `repairAsInPipeline` once the transform has run.
mlir::FailureOr<llvm::StringRef> guardAsInPipeline(Session &session, mlir::Operation *transform,
                                                   const mlir::transform::TransformState &state);
mlir::LogicalResult repairAsInPipeline(Session &session, llvm::StringRef passName);

} // namespace rt
