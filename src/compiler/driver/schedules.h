#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <string>
#include <vector>

namespace rt {

class Session;

/// The transform ops of one file.
struct Schedule {
  std::string name;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  bool wasApplied = false;

  /// The named sequence, or for the default name an unnamed top-level sequence. Null if none.
  mlir::Operation *findEntryPoint(llvm::StringRef entryPoint) const;
};

/// The schedules that a compile has been given.
struct Schedules {
  Schedule option;   // the `schedule` option
  Schedule embedded; // beside the payload
  std::vector<Schedule> preloaded;

  /// Those that exist, in the order in which they are searched for a sequence.
  std::vector<Schedule *> all();
};

inline constexpr const char *kDefaultEntryPoint = "__transform_main";

/// Reads the schedule in a file, which makes the compile uncacheable.
mlir::FailureOr<Schedule> readSchedule(Session &session, llvm::StringRef path);

/// Applies a sequence of `schedule` to `payload`. What it only declares is taken from the session's
/// other schedules. Each of `bindings` gives an argument after the first: "linalg.matmul" is all
/// such ops and "#4" a parameter. With none, an argument's type may name the ops.
mlir::LogicalResult applySchedule(Session &session, Schedule &schedule, llvm::StringRef entryPoint,
                                  mlir::Operation *payload, llvm::ArrayRef<std::string> bindings);

} // namespace rt
