#include "compiler/probe/zero_fresh_memory.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace rt {
namespace {

bool isWholeDestination(OpOperand &use) {
  if (auto copy = dyn_cast<memref::CopyOp>(use.getOwner()))
    return &use == &copy.getTargetMutable();
  auto user = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
  return user && isa<linalg::LinalgDialect>(user->getDialect()) && user.isDpsInit(&use);
}

/// The use that comes first, with those in nested regions counted at the op around them.
OpOperand &firstUse(Value value) {
  Block *block = value.getParentBlock();
  return *llvm::min_element(value.getUses(), [&](OpOperand &one, OpOperand &other) {
    Operation *left = block->findAncestorOpInBlock(*one.getOwner());
    Operation *right = block->findAncestorOpInBlock(*other.getOwner());
    return left && (!right || left->isBeforeInBlock(right));
  });
}

bool needsZeros(Value fresh) {
  if (auto tensor = dyn_cast<RankedTensorType>(fresh.getType()))
    return !tensor.getEncoding() && !llvm::all_of(fresh.getUses(), isWholeDestination);
  return !fresh.use_empty() && !isWholeDestination(firstUse(fresh));
}

/// Null for a type that has no zero constant.
Value createZero(OpBuilder &builder, Location location, Type type) {
  if (auto complex = dyn_cast<ComplexType>(type);
      complex && isa<FloatType>(complex.getElementType())) {
    Attribute part = builder.getZeroAttr(complex.getElementType());
    return complex::ConstantOp::create(builder, location, type, builder.getArrayAttr({part, part}));
  }
  if (!type.isSignlessIntOrIndexOrFloat())
    return nullptr;
  return arith::ConstantOp::create(builder, location, builder.getZeroAttr(type));
}

/// Uses no linalg op and no loop, which a schedule would match.
void fillWithZeros(Value fresh) {
  auto type = cast<ShapedType>(fresh.getType());
  if (!needsZeros(fresh))
    return;
  Operation *maker = fresh.getDefiningOp();
  Location location = maker->getLoc();
  OpBuilder builder(maker->getContext());
  builder.setInsertionPointAfter(maker);
  Value zero = createZero(builder, location, type.getElementType());
  if (!zero)
    return;
  ValueRange dynamicSizes = maker->getOperands().take_front(type.getNumDynamicDims());
  Value zeros = tensor::SplatOp::create(builder, location, zero, type.getShape(), dynamicSizes);
  if (isa<MemRefType>(type))
    bufferization::MaterializeInDestinationOp::create(builder, location, Type(), zeros, fresh,
                                                      /*restrict=*/false, /*writable=*/true);
  else
    fresh.replaceUsesWithIf(zeros, [](OpOperand &use) { return !isWholeDestination(use); });
}

} // namespace

bool isFreshMemory(Value value) {
  if (auto allocation = value.getDefiningOp<bufferization::AllocTensorOp>())
    return !allocation.getCopy();
  return isa_and_present<tensor::EmptyOp, memref::AllocOp, memref::AllocaOp>(value.getDefiningOp());
}

void zeroFreshMemory(ModuleOp module) {
  // Only the values of entry blocks are probed, so memory that is made deeper is left as it is.
  for (auto function : module.getOps<func::FuncOp>())
    if (!function.isExternal())
      for (Operation &op : llvm::make_early_inc_range(function.front()))
        if (op.getNumResults() == 1 && isFreshMemory(op.getResult(0)))
          fillWithZeros(op.getResult(0));
}

} // namespace rt
