// Which buffers may be views of which, across control flow and calls, and what is done to them.
// Every answer errs towards "may", except that of `isFreed`.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace rt::lower {

class BufferFlow {
public:
  /// Takes a module, or a gpu.module.
  explicit BufferFlow(mlir::Operation *module);

  bool mayBeWritten(mlir::Value buffer) const { return written_.contains(buffer); }
  /// Whether the buffer itself is named in a deallocation, through views and calls alone. One that
  /// gets there through a merge of control flow is not: upstream guards those with ownership flags.
  bool isFreed(mlir::Value buffer) const { return freed_.contains(buffer); }
  /// All that may be a view of one of `sources`.
  llvm::DenseSet<mlir::Value> viewsOf(llvm::ArrayRef<mlir::Value> sources) const;
  /// All that one of `views` may be a view of.
  llvm::DenseSet<mlir::Value> sourcesOf(llvm::ArrayRef<mlir::Value> views) const;
  /// The operands that ops are known to write through.
  const llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Operation *, 1>> &writers() const {
    return writers_;
  }

private:
  using Edges = llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Value, 2>>;

  void visit(mlir::Operation *op);
  void visitCall(mlir::Operation *call, mlir::FunctionOpInterface callee);
  void visitUnknownCall(mlir::Operation *call);
  void visitControlFlow(mlir::Operation *op);
  void visitEffects(mlir::Operation *op);
  void exposeFunction(mlir::FunctionOpInterface function);
  void connect(mlir::Value source, mlir::Value view, bool merges = true);
  void write(mlir::Value buffer, mlir::Operation *writer);

  mlir::SymbolTable symbols_;
  /// Its argument stands for all buffers that pass through memory or through unknown code.
  mlir::Block anywhereOwner_;
  mlir::Value anywhere_;
  Edges views_;
  Edges sources_;
  Edges soleSources_;
  llvm::DenseSet<mlir::Value> written_;
  llvm::DenseSet<mlir::Value> freed_;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Operation *, 1>> writers_;
};

/// Deallocation and overlap checks only compare addresses, or list them for a helper that does.
bool isOnlyCompared(mlir::Value address, int depth = 0);

/// Whether a declared function may write the buffer that it gets at `position`.
bool importMayWrite(mlir::FunctionOpInterface declaration, unsigned position);

} // namespace rt::lower
