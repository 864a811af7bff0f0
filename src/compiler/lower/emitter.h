// Short forms for the llvm dialect ops that rt-lower builds again and again.
#pragma once

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Builders.h"

namespace rt::lower {

class Emitter : public mlir::ImplicitLocOpBuilder {
public:
  /// Builds before `op`, with its location.
  explicit Emitter(mlir::Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}
  Emitter(mlir::Location loc, mlir::Block *atEndOf);

  mlir::Type pointerType();
  mlir::Value i32(int32_t value);
  mlir::Value i64(int64_t value);
  mlir::Value null();
  mlir::Value compare(mlir::LLVM::ICmpPredicate predicate, mlir::Value left, mlir::Value right);

  mlir::Value advance(mlir::Value pointer, mlir::Value bytes);
  mlir::Value load(mlir::Type type, mlir::Value pointer, int64_t byteOffset = 0);
  void store(mlir::Value value, mlir::Value pointer, int64_t byteOffset = 0);
  /// Room on the stack. rt-bound-stack takes it out of any loop.
  mlir::Value stackSlot(mlir::Type type, int64_t count = 1);
  /// A new stack slot that holds `value`.
  mlir::Value spill(mlir::Value value);

  /// Between a type and its form in the llvm dialect. The casts cancel once all is converted.
  mlir::Value convert(mlir::Value value, mlir::Type type);
  /// Values as an abi::Entry holds them, where a boolean is a byte.
  mlir::Value loadHostValue(const mlir::LLVMTypeConverter &converter, mlir::Type type,
                            mlir::Value pointer);
  mlir::Value toHostValue(const mlir::LLVMTypeConverter &converter, mlir::Value value);
};

/// The bytes from one element of an array of `type` to the next.
int64_t storageSize(mlir::Type type);

/// Adds an internal, constant array of `bytes`. The name is made unique.
mlir::LLVM::GlobalOp addByteArray(mlir::SymbolTable &symbols, mlir::Location loc,
                                  llvm::StringRef name, llvm::StringRef bytes);
/// Declares one of the data symbols of abi.h, unless that has been done.
mlir::LLVM::GlobalOp declareEngineData(mlir::SymbolTable &symbols, llvm::StringRef name);

/// The ops of one kind under `root`, inner ones first, safe to rewrite one by one.
template <typename OpT>
llvm::SmallVector<OpT> collect(mlir::Operation *root) {
  llvm::SmallVector<OpT> ops;
  root->walk([&](OpT op) { ops.push_back(op); });
  return ops;
}

/// Gives `op`'s uses to `values`, and erases it.
void replace(mlir::Operation *op, mlir::ValueRange values);

} // namespace rt::lower
