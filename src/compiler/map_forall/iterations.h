// A nest of independent iterations, numbered so that workgroups or threads can share them.
#pragma once

#include "compiler/lower/emitter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace rt::map_forall {

class Iterations {
public:
  using Body = llvm::function_ref<void(mlir::ValueRange indices)>;

  /// Neighbours in the last dimension get neighbouring numbers.
  Iterations(lower::Emitter &emit, llvm::ArrayRef<mlir::Range> ranges);
  /// Neighbours in the dimension that is mapped to x get neighbouring numbers.
  Iterations(lower::Emitter &emit, mlir::scf::ForallOp loop);

  mlir::Value count() const { return count_; }
  /// Builds the share of worker `self`, which is one of `workers`.
  void share(mlir::Value self, int64_t workers, Body body);

private:
  struct Dimension {
    size_t position;
    mlir::Value first, step, count;
  };

  void runOne(mlir::Value number, Body body);

  lower::Emitter &emit_;
  /// The fastest comes first.
  llvm::SmallVector<Dimension> dimensions_;
  mlir::Value count_;
};

} // namespace rt::map_forall
