// Turns the atomic updates that no instruction does into a loop of compare-and-swap. Upstream's own
// loop takes neither floats nor a body with control flow, and it has none for a product.
//
//   %old = memref.atomic_rmw mulf %x, %m[%i]
//     ==>  scf.while (%bits) { %new = bitcast(%bits) * %x; llvm.cmpxchg %p, %bits, bitcast(%new) }

#include "compiler/lower/emitter.h"
#include "compiler/lower/rewriting.h"
#include "compiler/lower/steps.h"

#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace rt::lower {
namespace {

template <typename AtomicOp>
LogicalResult swapUntilUnchanged(AtomicOp atomic, const LLVMTypeConverter &converter,
                                 function_ref<Value(Emitter &, Value)> update) {
  MemRefType buffer = atomic.getMemref().getType();
  Type element = buffer.getElementType();
  if (!buffer.isStrided() || storageSize(element) > 8 ||
      element.getIntOrFloatBitWidth() != 8 * storageSize(element))
    return atomic.emitOpError("cannot update the elements of ") << buffer;

  Emitter emit(atomic);
  SmallVector<Value> indices;
  for (Value index : atomic.getIndices())
    indices.push_back(arith::IndexCastOp::create(emit, emit.getI64Type(), index));
  Value address = LLVM::getStridedElementPtr(
      emit, emit.getLoc(), converter, buffer,
      emit.convert(atomic.getMemref(), converter.convertType(buffer)), indices);
  Type bits = emit.getIntegerType(element.getIntOrFloatBitWidth());
  auto first = LLVM::LoadOp::create(emit, bits, address, storageSize(bits));
  first.setOrdering(LLVM::AtomicOrdering::monotonic);

  const auto attempt = [&](OpBuilder &, Location, ValueRange expected) {
    Value updated = update(emit, emit.createOrFold<arith::BitcastOp>(element, expected[0]));
    Value outcome = LLVM::AtomicCmpXchgOp::create(
        emit, address, expected[0], emit.createOrFold<arith::BitcastOp>(bits, updated),
        LLVM::AtomicOrdering::acq_rel, LLVM::AtomicOrdering::monotonic);
    Value found = LLVM::ExtractValueOp::create(emit, outcome, 0);
    scf::ConditionOp::create(emit, emit.compare(LLVM::ICmpPredicate::ne, found, expected[0]),
                             found);
  };
  auto loop = scf::WhileOp::create(
      emit, bits, first.getResult(), attempt,
      [&](OpBuilder &, Location, ValueRange found) { scf::YieldOp::create(emit, found); });
  replace(atomic, emit.createOrFold<arith::BitcastOp>(element, loop.getResult(0)));
  return success();
}

} // namespace

LogicalResult lowerAtomics(ModuleOp module) {
  const LLVMTypeConverter converter(module.getContext());
  for (auto atomic : collect<memref::GenericAtomicRMWOp>(module)) {
    const auto update = [&](Emitter &emit, Value old) {
      return cloneRegion(emit, atomic.getRegion(), old).front();
    };
    if (failed(swapUntilUnchanged(atomic, converter, update)))
      return failure();
  }
  for (auto atomic : collect<memref::AtomicRMWOp>(module)) {
    const arith::AtomicRMWKind kind = atomic.getKind();
    const auto update = [&](Emitter &emit, Value old) {
      return arith::getReductionOp(kind, emit, emit.getLoc(), old, atomic.getValue());
    };
    const bool isProduct = kind == arith::AtomicRMWKind::mulf || kind == arith::AtomicRMWKind::muli;
    if (isProduct && failed(swapUntilUnchanged(atomic, converter, update)))
      return failure();
  }
  return success();
}

} // namespace rt::lower
