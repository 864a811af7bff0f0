#pragma once

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

#include <string>
#include <vector>

namespace rt {

/// Collects all that a context reports, as text with the source line and the step that was running.
///
/// MLIR's own handler is of no use here: it opens any file that a location names, and quotes whole
/// lines, which in a model run to megabytes.
class Diagnostics {
public:
  explicit Diagnostics(mlir::MLIRContext *context);

  /// Lets messages quote `text`, which must outlive this object.
  void addSource(llvm::StringRef name, llvm::StringRef text) { sources_[name] = text; }
  llvm::StringRef source(llvm::StringRef name) const { return sources_.lookup(name); }

  /// Steps nest: a stage, a pass in it, a transform op in that.
  void enterStep(llvm::StringRef name) { steps_.push_back(name.str()); }
  void leaveStep() { steps_.pop_back(); }
  /// "canonicalize, in rt-graph"
  std::string currentStep() const;

  void addError(const llvm::Twine &message);
  /// Drops a repeat, such as the same warning for another target.
  void addWarning(const llvm::Twine &message);
  /// Ignores all that comes from now on.
  void close() { closed_ = true; }

  bool hasErrors() const { return errorCount_ > 0; }
  std::string errorText() const;
  const std::vector<std::string> &warnings() const { return warnings_; }

  /// The pass to name in an error outside any step: MLIR verifies a pass's work after it has ended.
  std::string verifiedStep;

private:
  void handle(mlir::Diagnostic &diagnostic);
  std::string format(mlir::Location location, llvm::StringRef kind, llvm::StringRef message) const;
  std::string quote(mlir::FileLineColLoc position) const;

  mlir::ScopedDiagnosticHandler handler_;
  llvm::StringMap<llvm::StringRef> sources_;
  std::vector<std::string> steps_;
  std::vector<std::string> errors_;
  size_t errorCount_ = 0;
  std::vector<std::string> warnings_;
  llvm::StringSet<> seenWarnings_;
  bool closed_ = false;
};

} // namespace rt
