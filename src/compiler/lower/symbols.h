#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace rt::lower {

/// The math step's name for a function of libm, which keeps it apart from the user's symbols.
inline constexpr llvm::StringLiteral kLibmPrefix = "rt.libm.";

using Renaming = llvm::DenseMap<mlir::StringAttr, mlir::StringAttr>;

/// Updates all references under `root` in one walk. The symbols themselves are the caller's.
void renameUses(mlir::Operation *root, const Renaming &names);

/// Whether `name` is in runtime_symbols.def, and the floats in `type` are those that it takes.
bool isRuntimeSymbol(llvm::StringRef name, mlir::FunctionType type);

/// Calls `visit` with each reference to a symbol of `function`'s module, and the op that makes it.
void forEachReference(mlir::Operation *function,
                      llvm::function_ref<void(mlir::Operation *, mlir::StringAttr)> visit);

/// Whether `op` uses its symbol as a callee, not as an address.
bool isDirectCall(mlir::Operation *op);

/// Adds to `reached` all that `edges` lead to from what is in it.
template <typename Node, typename Edges>
void spread(llvm::DenseSet<Node> &reached, const Edges &edges) {
  llvm::SmallVector<Node> pending(reached.begin(), reached.end());
  while (!pending.empty()) {
    auto found = edges.find(pending.pop_back_val());
    if (found == edges.end())
      continue;
    for (Node next : found->second)
      if (reached.insert(next).second)
        pending.push_back(next);
  }
}

} // namespace rt::lower
