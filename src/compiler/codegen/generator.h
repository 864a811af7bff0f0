#pragma once

#include "compiler/codegen/formula.h"

#include <functional>

namespace rt::codegen {

/// Another order for the elements of a constant.
struct ConstantLayout {
  int64_t elementCount = 0;
  std::function<void(llvm::ArrayRef<char> source, llvm::MutableArrayRef<char> packed)> pack;
};

/// A kernel whose function is open for its loops. No parallel loop of a lone part is empty, and no
/// row loop of several.
struct KernelBody {
  Emitter &emit;
  const graph::Kernel &kernel;
  llvm::ArrayRef<Formula> parts;
  /// The buffers that one part passes to the next, which the generator must find room for.
  llvm::ArrayRef<mlir::Value> temporaries;
  llvm::function_ref<bool(mlir::Value)> isConstant;
  /// Gives a constant's elements in another order. A kernel may ask once.
  llvm::function_ref<Pointer(mlir::Value, ConstantLayout)> packed;

  /// The loops with which one part walks the rows.
  const Loops &rowLoops(size_t part) const { return kernel.rowLoops[part]; }
  /// The elements in one row of a temporary.
  Index rowSizeOf(mlir::Value temporary) const;
  /// The most iterations that a part spends on one row.
  Index rowLength() const;
};

/// Emits kernels for one kind of processor.
struct Generator {
  Addressing addressing;
  /// Returns what kind of kernel it was, which becomes the function's name.
  llvm::StringRef (*emit)(const KernelBody &body);
};

/// Replaces the kernels that `ops` form with calls. `choose` may leave one to plain loops.
void outlineKernels(mlir::ModuleOp module, llvm::ArrayRef<mlir::linalg::GenericOp> ops,
                    graph::Fusion fusion,
                    llvm::function_ref<const Generator *(const graph::Kernel &)> choose);

/// Rewrites the named linalg ops on the host, and its copies of `minCopied` elements or more, as
/// generic ops, which kernels are made of. Returns all generic ops on the host.
llvm::SmallVector<mlir::linalg::GenericOp> generalizeHostOps(mlir::ModuleOp module,
                                                             int64_t minCopied);

} // namespace rt::codegen
