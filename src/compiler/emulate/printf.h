#pragma once

#include "compiler/lower/emitter.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace rt::emulate {

/// Builds the text that `print` prints, on the stack, and gives its address.
mlir::FailureOr<mlir::Value> formatText(lower::Emitter &emit, mlir::gpu::PrintfOp print,
                                        mlir::SymbolTable &symbols);

} // namespace rt::emulate
