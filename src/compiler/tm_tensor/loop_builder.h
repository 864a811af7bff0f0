// Builds the scalar loops that stand for an op on buffers, right before it.
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace rt::tm_tensor {

using Values = llvm::SmallVector<mlir::Value>;

class LoopBuilder : public mlir::ImplicitLocOpBuilder {
public:
  explicit LoopBuilder(mlir::Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op), op(op) {}

  mlir::Value index(int64_t number);
  Values sizesOf(mlir::Value buffer);

  template <typename OpT, typename... Operands>
  mlir::Value apply(Operands... operands) {
    return createOrFold<OpT>(operands...);
  }
  mlir::Value add(mlir::Value a, mlir::Value b) { return apply<mlir::arith::AddIOp>(a, b); }
  mlir::Value subtract(mlir::Value a, mlir::Value b) { return apply<mlir::arith::SubIOp>(a, b); }
  mlir::Value min(mlir::Value a, mlir::Value b) { return apply<mlir::arith::MinSIOp>(a, b); }
  mlir::Value less(mlir::Value a, mlir::Value b);
  mlir::Value both(mlir::Value a, mlir::Value b) { return apply<mlir::arith::AndIOp>(a, b); }
  mlir::Value either(mlir::Value a, mlir::Value b) { return apply<mlir::arith::OrIOp>(a, b); }
  mlir::Value negate(mlir::Value condition);
  mlir::Value select(mlir::Value condition, mlir::Value ifTrue, mlir::Value ifFalse);

  /// These two get no bounds check: the op's shape checks cover them.
  mlir::Value load(mlir::Value buffer, mlir::ValueRange position);
  void store(mlir::Value element, mlir::Value buffer, mlir::ValueRange position);

  /// Inlines the op's body.
  mlir::Value callBody(mlir::ValueRange arguments);

  void when(mlir::Value condition, llvm::function_ref<void()> body);
  void forEach(mlir::Value begin, mlir::Value end, llvm::function_ref<void(mlir::Value)> body,
               mlir::Value step = {});
  /// While `test` gives true, `step` makes the next state. Either may have effects.
  Values repeat(mlir::ValueRange initial, llvm::function_ref<mlir::Value(mlir::ValueRange)> test,
                llvm::function_ref<Values(mlir::ValueRange)> step);
  /// Visits every `steps`-th position of a box, on any thread.
  void inParallel(mlir::ValueRange sizes, mlir::ValueRange steps,
                  llvm::function_ref<void(mlir::ValueRange)> body);

private:
  mlir::Operation *op;
};

/// `others`, which leaves out one dimension, with `index` in that dimension.
Values inserted(mlir::ValueRange others, size_t dimension, mlir::Value index);
Values without(mlir::ValueRange all, size_t dimension);

} // namespace rt::tm_tensor
