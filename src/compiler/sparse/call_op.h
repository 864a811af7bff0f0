#pragma once

#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace rt::sparse {

/// Calls a function on buffers with tensors, which it only reads. The results are new, but for the
/// first if an operand is `updated`: that is the operand's new value, and the callee does not
/// return it.
class CallOnBuffersOp
    : public mlir::Op<CallOnBuffersOp, mlir::OpTrait::ZeroRegions, mlir::OpTrait::VariadicResults,
                      mlir::OpTrait::ZeroSuccessors, mlir::OpTrait::VariadicOperands,
                      mlir::MemoryEffectOpInterface::Trait, mlir::SymbolUserOpInterface::Trait> {
public:
  using Op::Op;
  static constexpr llvm::StringLiteral getOperationName() { return "rt.call_on_buffers"; }
  static llvm::ArrayRef<llvm::StringRef> getAttributeNames() { return {}; }

  static CallOnBuffersOp create(mlir::ImplicitLocOpBuilder &builder, mlir::StringAttr callee,
                                mlir::TypeRange results, mlir::ValueRange operands,
                                std::optional<unsigned> updated);

  mlir::FlatSymbolRefAttr getCallee();
  /// Or null.
  mlir::OpOperand *getUpdated();

  /// One with no results is there for its checks.
  void getEffects(llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance> &effects);
  mlir::LogicalResult verifySymbolUses(mlir::SymbolTableCollection &symbols);
};

/// The row-major buffer that stands for a tensor; any other type as it is.
mlir::Type bufferTypeOf(mlir::Type type);

} // namespace rt::sparse

MLIR_DECLARE_EXPLICIT_TYPE_ID(rt::sparse::CallOnBuffersOp)
