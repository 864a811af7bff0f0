// The ops of the rt dialect that only rt-gpu's kernels hold. A word is an i32 of packed elements,
// the first in the lowest bits.
#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace rt::ir {

using MemoryEffectList = llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance>;

/// An op on the element of a memref that lies `position` elements past its aligned pointer.
template <typename Derived>
class AddressOp
    : public mlir::Op<Derived, mlir::OpTrait::ZeroRegions, mlir::OpTrait::AtLeastNOperands<2>::Impl,
                      mlir::MemoryEffectOpInterface::Trait> {
public:
  using AddressOp::Op::Op;
  static llvm::ArrayRef<llvm::StringRef> getAttributeNames() { return {}; }

  mlir::Value getMemref() { return (*this)->getOperand(0); }
  mlir::Value getPosition() { return (*this)->getOperand(1); }
  /// In bytes.
  int64_t getAlignment() {
    auto alignment = (*this)->template getAttrOfType<mlir::IntegerAttr>("alignment");
    return alignment ? alignment.getValue().getSExtValue() : 0;
  }

protected:
  static void addAddress(mlir::OpBuilder &builder, mlir::OperationState &state, mlir::Value memref,
                         mlir::Value position, int64_t alignment) {
    state.addOperands({memref, position});
    state.addAttribute("alignment", builder.getI64IntegerAttr(alignment));
  }
};

/// Reads one, two or four words at once.
class LoadWordsOp : public AddressOp<LoadWordsOp> {
public:
  using AddressOp::AddressOp;
  static llvm::StringRef getOperationName() { return "rt.load_words"; }
  static LoadWordsOp create(mlir::ImplicitLocOpBuilder &builder, mlir::Value memref,
                            mlir::Value position, int64_t alignment, int64_t count);
  mlir::LogicalResult verify();
  void getEffects(MemoryEffectList &effects);
};

/// Writes one, two or four words at once.
class StoreWordsOp : public AddressOp<StoreWordsOp> {
public:
  using AddressOp::AddressOp;
  static llvm::StringRef getOperationName() { return "rt.store_words"; }
  static StoreWordsOp create(mlir::ImplicitLocOpBuilder &builder, mlir::Value memref,
                             mlir::Value position, int64_t alignment, mlir::ValueRange words);
  mlir::ValueRange getWords() { return (*this)->getOperands().drop_front(2); }
  mlir::LogicalResult verify();
  void getEffects(MemoryEffectList &effects);
};

/// The remainder of the address on the device, divided by the alignment, as an index.
class MisalignmentOp : public AddressOp<MisalignmentOp> {
public:
  using AddressOp::AddressOp;
  static llvm::StringRef getOperationName() { return "rt.misalignment"; }
  static MisalignmentOp create(mlir::ImplicitLocOpBuilder &builder, mlir::Value memref,
                               mlir::Value position, int64_t alignment);
  mlir::LogicalResult verify();
  void getEffects(MemoryEffectList &) {}
};

/// One instruction of the target's matrix unit, which all lanes of a subgroup must reach. It takes
/// the words of `a`, those of `b`, and the sums.
class MatrixMultiplyOp : public mlir::Op<MatrixMultiplyOp, mlir::OpTrait::ZeroRegions,
                                         mlir::MemoryEffectOpInterface::Trait> {
public:
  using Op::Op;
  static llvm::StringRef getOperationName() { return "rt.matrix_multiply"; }
  static llvm::ArrayRef<llvm::StringRef> getAttributeNames() { return {}; }
  /// `element` is the number of a device::MatrixElement.
  static MatrixMultiplyOp create(mlir::ImplicitLocOpBuilder &builder, int64_t element,
                                 mlir::ValueRange a, mlir::ValueRange b, mlir::ValueRange sums);
  /// Negative if the op does not say.
  int64_t getElement();
  int64_t getWordsOfA();
  mlir::LogicalResult verify();
  void getEffects(MemoryEffectList &) {}
};

} // namespace rt::ir
