#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace rt::map_forall {

/// Turns each scf.forall on buffers that has a GPU mapping into a gpu.launch. One that cannot be a
/// kernel loses its mapping, with a warning.
void mapToLaunches(mlir::ModuleOp module);

} // namespace rt::map_forall
