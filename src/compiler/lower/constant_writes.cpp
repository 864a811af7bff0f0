// Whether a write reaches a constant often shows only at run time, so its address is compared.
//
//   memref.store %x, %maybe_table[%i]
//     ==>  rt.check %outside_table, "cannot write to the constant @table"
//          memref.store %x, %maybe_table[%i]

#include "compiler/lower/constant_writes.h"

#include "compiler/dialect/rt_dialect.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/messages.h"
#include "compiler/lower/records.h"
#include "runtime/types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace rt::lower {
namespace {

void checkOutside(memref::GlobalOp constant, Value buffer, Operation *writer) {
  Emitter emit(writer);
  if (isa<vector::MaskOp>(writer->getParentOp()))
    emit.setInsertionPoint(writer->getParentOp());
  MemRefType type = constant.getType();
  Value data = memref::GetGlobalOp::create(emit, type, constant.getName());
  Value start = memref::ExtractAlignedPointerAsIndexOp::create(emit, data);
  Value target = memref::ExtractAlignedPointerAsIndexOp::create(emit, buffer);
  Value distance = arith::SubIOp::create(emit, target, start);
  Value size = arith::ConstantIndexOp::create(emit, type.getNumElements() *
                                                        storageSize(type.getElementType()));
  Value outside = arith::CmpIOp::create(emit, arith::CmpIPredicate::uge, distance, size);
  ir::CheckOp::create(emit, outside,
                      "cannot write to the constant @" + escapePercents(userNameOf(constant)),
                      ValueRange());
}

void noteImportAccess(ModuleOp module, const DenseSet<Value> &maybeConstant) {
  DenseMap<StringRef, SmallVector<int32_t>> access;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isExternal())
      for (unsigned position = 0; position < function.getNumArguments(); ++position)
        access[function.getName()].push_back(
            importMayWrite(function, position) ? RT_PARAMETER_WRITTEN : 0);
  module.walk([&](func::CallOp call) {
    if (auto found = access.find(call.getCallee()); found != access.end())
      for (auto [operand, flags] : llvm::zip(call.getOperands(), found->second))
        if (maybeConstant.contains(operand))
          flags = 0;
  });
  for (auto function : module.getOps<func::FuncOp>())
    if (auto found = access.find(function.getName()); found != access.end())
      function->setAttr(kAccessAttr, DenseI32ArrayAttr::get(module.getContext(), found->second));
}

} // namespace

void guardConstants(ModuleOp module, const BufferFlow &flow) {
  const SymbolTable symbols(module);
  SmallVector<Value> constants;
  llvm::MapVector<memref::GlobalOp, SmallVector<Value>> endangered;
  module.walk([&](memref::GetGlobalOp use) {
    auto global = symbols.lookup<memref::GlobalOp>(use.getName());
    if (!global.getConstant())
      return;
    constants.push_back(use);
    if (flow.mayBeWritten(use))
      endangered[global].push_back(use);
  });
  noteImportAccess(module, flow.viewsOf(constants));

  for (auto &[global, uses] : endangered)
    for (Value view : flow.viewsOf(uses))
      for (Operation *writer : flow.writers().lookup(view))
        checkOutside(global, view, writer);
}

} // namespace rt::lower
