// What rt-lower notes in attributes on its way, until takeInterface reads them.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace rt::lower {

/// On the module, once it has been through the first or the second half.
inline constexpr llvm::StringLiteral kPreparedAttr = "rt.prepared";
inline constexpr llvm::StringLiteral kLoweredAttr = "rt.lowered";

/// On the module: each function's name and type at parse time.
inline constexpr llvm::StringLiteral kSignaturesAttr = "rt.signatures";
/// On the module: a Record for each public function, and for each slot of abi::kImportsSymbol.
inline constexpr llvm::StringLiteral kExportsAttr = "rt.exports";
inline constexpr llvm::StringLiteral kImportsAttr = "rt.imports";
/// On the module: the values that lie at abi::kConstantsSymbol, in order.
inline constexpr llvm::StringLiteral kConstantsAttr = "rt.constants";

/// On a symbol: the name that the user knows it by.
inline constexpr llvm::StringLiteral kNameAttr = "rt.name";
/// On a function: its type as the user sees it, with tensors where the code has buffers.
inline constexpr llvm::StringLiteral kDeclaredAttr = "rt.declared";
/// On a declared function: each argument's RT_PARAMETER_WRITTEN, or zero.
inline constexpr llvm::StringLiteral kAccessAttr = "rt.access";
/// On an abi::Entry.
inline constexpr llvm::StringLiteral kEntryAttr = "rt.entry";

/// A public function or an import.
struct Record {
  enum Trait : uint32_t {
    ReadsGlobals = 1,
    WritesGlobals = 2,
    IsGlobal = 4,
    CInterface = 8,
    NeedsAddress = 16
  };

  mlir::StringAttr name;
  mlir::StringAttr symbol; // of the entry; empty if there is none
  mlir::FunctionType declared;
  mlir::FunctionType actual;
  llvm::SmallVector<int32_t> argumentFlags; // RT_PARAMETER_* that only the code can tell
  uint32_t traits = 0;
  /// As written, if that has sparse tensors; `declared` then has their flat values.
  mlir::FunctionType withSparse{};

  /// All that `function` tells by itself.
  static Record of(mlir::FunctionOpInterface function);
  static Record fromAttribute(mlir::Attribute attribute);
  mlir::Attribute toAttribute() const;
};

/// A function's type, be it a func.func or an llvm.func.
mlir::FunctionType typeOf(mlir::FunctionOpInterface function);
mlir::StringAttr userNameOf(mlir::Operation *symbol);
/// The array in an attribute of the module's; empty if there is none.
llvm::ArrayRef<mlir::Attribute> listOf(mlir::ModuleOp module, llvm::StringRef name);

} // namespace rt::lower
