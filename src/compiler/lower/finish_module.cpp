// Leaves the entries as the object's only symbols, and takes back promises that upstream's lowering
// makes to LLVM but our callers do not keep.
//
//   llvm.getelementptr inbounds|nuw %p[%i]  ==>  llvm.getelementptr inbounds %p[%i]

#include "compiler/lower/records.h"
#include "compiler/lower/steps.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::lower {
namespace {

void finishFunction(LLVM::LLVMFuncOp function) {
  if (function.isExternal())
    return;
  if (!function->hasAttr(kEntryAttr)) {
    function.setLinkage(LLVM::Linkage::Internal);
    function.setVisibility_(LLVM::Visibility::Default);
    function.removeComdatAttr();
  }
  // A host function's exception unwinds through generated code to the engine.
  function.setUwtableKindAttr(
      LLVM::UWTableKindAttr::get(function.getContext(), LLVM::uwtable::UWTableKind::Async));
  function.setNoUnwind(false);
}

void finishGlobal(LLVM::GlobalOp global) {
  if (!global.getValueOrNull() && !global.getInitializerBlock())
    return;
  global.setLinkage(LLVM::Linkage::Internal);
  global.setVisibility_(LLVM::Visibility::Default);
  global.removeComdatAttr();
}

/// Upstream takes every stride to be positive, but a reversed view has a negative one.
void allowNegativeStrides(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case([](LLVM::GEPOp step) {
        step.setNoWrapFlags(bitEnumClear(step.getNoWrapFlags(), LLVM::GEPNoWrapFlags::nuw));
      })
      .Case<LLVM::AddOp, LLVM::MulOp>([](auto arithmetic) {
        arithmetic.setOverflowFlags(
            bitEnumClear(arithmetic.getOverflowFlags(), LLVM::IntegerOverflowFlags::nuw));
      });
}

} // namespace

LogicalResult finishModule(ModuleOp module) {
  for (Operation &op : *module.getBody()) {
    if (isa<LLVM::GlobalCtorsOp, LLVM::GlobalDtorsOp>(op))
      return op.emitOpError("is not supported: nothing runs when a module is loaded or destroyed");
    if (auto function = dyn_cast<LLVM::LLVMFuncOp>(op))
      finishFunction(function);
    if (auto global = dyn_cast<LLVM::GlobalOp>(op)) {
      if (global.getThreadLocal_())
        return global.emitOpError("cannot be thread_local in a loaded module");
      finishGlobal(global);
    }
  }
  module.walk(allowNegativeStrides);
  return success();
}

} // namespace rt::lower
