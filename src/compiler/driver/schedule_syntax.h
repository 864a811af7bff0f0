// Schedules as people write them: wherever they sit in a file, and with the names of other
// versions.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace rt {

/// Moves the transform ops out of `file`, into a module of their own. Null if there are none.
mlir::OwningOpRef<mlir::ModuleOp> splitOffSchedule(mlir::ModuleOp file);

/// Honours renamed attributes, fills in missing annotations, warns of ignored ones, and verifies.
mlir::LogicalResult repairSchedule(mlir::ModuleOp schedule);

} // namespace rt
