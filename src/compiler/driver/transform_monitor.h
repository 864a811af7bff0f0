#pragma once

#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"

namespace rt {

class Session;

/// Stands around every transform op that is applied in the session's context. It names the op for
/// errors and crashes, guards the sizes that it assumes, runs the first half of rt-lower before a
/// conversion to llvm, and warns of a match that found nothing.
///
/// MLIR's interpreter has no hook, so this replaces `apply` in each op's interface table, which
/// belongs to the context.
class TransformMonitor {
public:
  explicit TransformMonitor(Session &session);
  ~TransformMonitor();
  TransformMonitor(const TransformMonitor &) = delete;
  TransformMonitor &operator=(const TransformMonitor &) = delete;

private:
  using Table = mlir::transform::TransformOpInterface::Concept;

  static mlir::DiagnosedSilenceableFailure apply(const Table *table, mlir::Operation *op,
                                                 mlir::transform::TransformRewriter &rewriter,
                                                 mlir::transform::TransformResults &results,
                                                 mlir::transform::TransformState &state);

  Session &session_;
  llvm::DenseMap<Table *, decltype(Table::apply)> originals_;
};

} // namespace rt
