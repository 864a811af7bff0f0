// The names that a source gives its arguments and results, as in `%x: f32 {rt.name = "scale"}`.
#pragma once

#include "artifact/artifact.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringMap.h"

namespace rt {

class ParameterNames {
public:
  /// Removes the attributes, of which upstream's lowering would warn. Fails on a name that is not
  /// plain text, or that two arguments or two results share.
  static mlir::FailureOr<ParameterNames> take(mlir::ModuleOp module);

  /// A list to which passes have added, or from which they have taken, stays unnamed.
  void applyTo(Signature &signature) const;

private:
  struct Lists {
    std::vector<std::string> arguments, results;
  };
  llvm::StringMap<Lists> byFunction_;
};

} // namespace rt
