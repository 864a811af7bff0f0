// Reads the descriptor of a buffer whose rank is known only at run time.
#pragma once

#include "compiler/lower/emitter.h"

namespace rt::lower {

/// Its numbers are i64.
class AnyRank {
public:
  AnyRank(Emitter &emit, const mlir::LLVMTypeConverter &converter, mlir::Value buffer);

  mlir::Value rank() const { return rank_; }
  mlir::Value data();
  mlir::Value offset();
  mlir::Value size(mlir::Value dimension);
  mlir::Value stride(mlir::Value dimension);

private:
  Emitter &emit_;
  mlir::Value rank_;
  mlir::Value descriptor_;
};

/// A loop from 0 to `count`, whose body gives the next values to carry.
mlir::ValueRange
repeat(Emitter &emit, mlir::Value count, mlir::ValueRange initial,
       llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::Value, mlir::ValueRange)> body);

} // namespace rt::lower
