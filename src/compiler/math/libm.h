// Calls of the C math library, always in its double-precision form.
#pragma once

#include "compiler/math/expression.h"

namespace rt::numerics {

/// Keeps libm's functions apart from the user's functions of the same names.
inline constexpr llvm::StringLiteral kLibmPrefix = "rt.libm.";

/// Marks a module that must do without libm, as a GPU's must. Our own code replaces the calls
/// below.
inline constexpr llvm::StringLiteral kWithoutLibmAttr = "rt.without_libm";
bool lacksLibm(ExprBuilder &builder);

/// Calls `name` on each lane, and rounds the results to the type of the first operand.
Expr callLibm(llvm::StringRef name, llvm::ArrayRef<Expr> operands);

/// Calls a function of f64 scalars that returns a `double complex`, and gives that number's parts.
std::pair<Expr, Expr> callComplexLibm(llvm::StringRef name, llvm::ArrayRef<Expr> operands);

/// Declares the functions that were called directly under `symbolTable`.
void declareLibmFunctions(mlir::Operation *symbolTable);

} // namespace rt::numerics
