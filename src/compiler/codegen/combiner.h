#pragma once

#include "compiler/codegen/emitter.h"

#include "mlir/IR/BuiltinAttributes.h"

namespace rt::codegen {

/// The op that folds each new value into one result of a reduction, where the order is free.
class Combiner {
public:
  /// `next` is what the body yields for the result whose running value is `running`.
  static std::optional<Combiner> match(mlir::Value running, mlir::Value next, const Emitter &emit);

  mlir::Operation *op() const { return op_; }
  /// The value of the body that it folds in.
  mlir::Value term() const { return term_; }
  /// The result's type; f32 for a narrower float, or i32 for the keys of a maximum or minimum.
  mlir::Type accumulatorType() const { return identity_.getType(); }
  mlir::Value identity(Emitter &emit, int64_t width) const;

  /// `valueOf` gives the current value of one of the body's.
  mlir::Value accumulate(Emitter &emit, mlir::Value accumulator,
                         llvm::function_ref<mlir::Value(mlir::Value)> valueOf) const;
  mlir::Value merge(Emitter &emit, mlir::Value a, mlir::Value b) const;
  /// Merges the lanes of an accumulator into a scalar.
  mlir::Value mergeLanes(Emitter &emit, mlir::Value accumulator) const;

  mlir::Value toAccumulator(Emitter &emit, mlir::Value result) const;
  mlir::Value toResult(Emitter &emit, mlir::Value accumulator) const;

private:
  Combiner(mlir::Operation *op, mlir::Value term, mlir::TypedAttr identity)
      : op_(op), term_(term), identity_(identity) {}

  bool usesKeys() const;

  mlir::Operation *op_;
  mlir::Value term_;
  mlir::TypedAttr identity_;
};

} // namespace rt::codegen
