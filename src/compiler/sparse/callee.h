// A function on buffers that is being built, for one call from code on tensors.
#pragma once

#include "compiler/codegen/memory_ops.h"
#include "compiler/sparse/tensor.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rt::sparse {

using codegen::Emitter;
using codegen::Index;
using codegen::Lanes;
using codegen::Pointer;

/// A kernel works through raw pointers. A driver allocates results, and calls kernels.
class Callee {
public:
  enum class Role : uint8_t { Kernel, Driver };

  /// It will be called where `caller` stands.
  Callee(Builder &caller, llvm::StringRef name, Role role);
  /// A kernel that `driver` will call. It may take the values of the driver's caller too.
  Callee(Callee &driver, llvm::StringRef name);

  /// What stands for a value of the caller's, anywhere in the function.
  mlir::Value take(mlir::Value outer);
  Index index(mlir::OpFoldResult outer);
  Pointer pointer(mlir::Value outer);
  /// To a buffer that the function writes; or to the one tensor that it updates.
  Pointer pointerToWrite(mlir::Value outer);
  /// The function holds ops of the user's that need element checks.
  void keepChecks();

  /// Ends the function and calls it. The results start with the updated tensor, if there is one.
  llvm::SmallVector<mlir::Value> call(mlir::ValueRange returned = {});

  Emitter emit;

private:
  mlir::Value addArgument(mlir::Value outer);

  Builder &caller_;
  Callee *driver_ = nullptr;
  mlir::func::FuncOp function_;
  llvm::DenseMap<mlir::Value, mlir::Value> taken_;
  llvm::SmallVector<mlir::Value> operands_;
  llvm::SmallVector<unsigned> written_;
};

/// A place on the stack, which LLVM turns into a register. It spares loops their carried values.
class Variable {
public:
  Variable(Emitter &emit, mlir::Value initial);
  Variable(Emitter &emit, const Index &initial) : Variable(emit, initial.value(emit)) {}

  mlir::Value get() const { return codegen::load(*emit_, slot_, width_); }
  Index index() const { return {*emit_, get()}; }
  void set(mlir::Value value) const { codegen::store(*emit_, value, slot_, width_); }
  void set(const Index &value) const { set(value.value(*emit_)); }

private:
  Emitter *emit_;
  Pointer slot_;
  int64_t width_;
};

using Action = llvm::function_ref<void()>;

mlir::Value stackRoom(Emitter &emit, int64_t bytes);
mlir::Value truth(Emitter &emit, bool value);
mlir::Value compare(Emitter &emit, mlir::arith::CmpIPredicate predicate, const Index &a,
                    const Index &b);
mlir::Value isLess(Emitter &emit, const Index &a, const Index &b);
Index choose(Emitter &emit, mlir::Value condition, const Index &then, const Index &otherwise);
void when(Emitter &emit, mlir::Value condition, Action then, Action otherwise = nullptr);
void whileLoop(Emitter &emit, llvm::function_ref<mlir::Value()> condition, Action body);
/// The first of [begin, end) for which `isBefore` is false, or `end`.
Index partitionPoint(Emitter &emit, const Index &begin, const Index &end,
                     llvm::function_ref<mlir::Value(const Index &)> isBefore);

/// Positions and coordinates are unsigned, and of any width.
Index asIndex(Emitter &emit, mlir::Value integer);
Index loadIndex(Emitter &emit, const Pointer &from);
void storeIndex(Emitter &emit, const Index &value, const Pointer &to);
mlir::Value addressOf(Emitter &emit, const Pointer &pointer);
Pointer pointerAt(Emitter &emit, mlir::Value address, mlir::Type element);
void copyElements(Emitter &emit, const Pointer &from, const Pointer &to, const Index &count);

/// Arrays whose lengths are known only once a kernel has made them. It leaves each in pieces, which
/// are blocks of the frame's, and notes them in a table.
class Pieces {
public:
  Pieces(Callee &driver, llvm::ArrayRef<mlir::Type> elements, int64_t mostPieces);

  /// For the kernel that makes them, once.
  Pointer tableIn(Callee &kernel) const;
  void note(Emitter &emit, const Pointer &table, const Index &piece, size_t array,
            const Pointer &block, const Index &length) const;
  /// In the driver: the whole arrays. It frees the pieces.
  llvm::SmallVector<mlir::Value> join();

private:
  Index slotOf(const Index &piece, size_t array) const;

  Callee &driver_;
  llvm::SmallVector<mlir::Type> elements_;
  int64_t mostPieces_;
  mlir::Value table_;
};

} // namespace rt::sparse
