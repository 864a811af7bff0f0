#pragma once

#include "compiler/lower/buffer_flow.h"

namespace rt::lower {

/// Keeps constant globals from being written: checks each write that might reach one, and notes in
/// kAccessAttr which arguments a host's callback may write.
void guardConstants(mlir::ModuleOp module, const BufferFlow &flow);

} // namespace rt::lower
