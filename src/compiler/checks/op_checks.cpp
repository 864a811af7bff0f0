#include "compiler/checks/op_checks.h"

#include "compiler/stages.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Visitors.h"

using namespace mlir;

namespace rt::checks {

void requireSameSize(CheckBuilder &checks, Index size, const Twine &what, Index expected,
                     const Twine &expectedWhat) {
  Condition same = equal(size, expected);
  if (!same.isTrue() && !checks.noteEqual(size, expected))
    checks.requireOfOp(same, "size mismatch: " + what + " is %d, but " + expectedWhat + " is %d",
                       {size, expected});
}

int64_t elementBytes(Type element) {
  if (auto complex = dyn_cast<ComplexType>(element))
    return 2 * elementBytes(complex.getElementType());
  if (auto vector = dyn_cast<VectorType>(element); vector && vector.getElementType().isIntOrFloat())
    return llvm::divideCeilSigned(vector.getNumElements() * vector.getElementTypeBitWidth(), 8);
  return element.isIntOrFloat() ? llvm::divideCeil(element.getIntOrFloatBitWidth(), 8) : 8;
}

void forEachCheckedOp(Operation *root, function_ref<void(CheckBuilder &, Operation *)> check) {
  SmallVector<Operation *> ops;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->hasAttr(kUncheckedAttr))
      return WalkResult::skip();
    if (op != root && !op->getParentOp()->hasTrait<OpTrait::SymbolTable>())
      ops.push_back(op);
    return WalkResult::advance();
  });
  CheckBuilder checks(root->getContext());
  for (Operation *op : ops) {
    checks.guard(op);
    check(checks, op);
  }
}

} // namespace rt::checks
