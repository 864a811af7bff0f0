#pragma once

#include "mlir/Bytecode/BytecodeReaderConfig.h"

namespace rt {

/// Teaches the reader the builtin attributes and types that our version of MLIR stores in bytecode
/// as text, and newer ones in binary: affine maps, integer sets, strided layouts and small floats.
void addNewerAttributeReaders(mlir::BytecodeReaderConfig &config);

} // namespace rt
