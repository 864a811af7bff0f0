// Gives the frame to each function that needs the engine or may fail, has it return a status, and
// turns our ops into calls of abi::Services.
//
//   llvm.func @f(%x: f32) -> f32 { rt.check %ok, "message" ... }
//     ==>  llvm.func @f(%frame: !llvm.ptr, %x: f32) -> !llvm.struct<(i32, f32)> {
//            llvm.cond_br %ok, ^rest, ^fail ... }

#include "compiler/dialect/rt_dialect.h"
#include "compiler/lower/frame_body.h"
#include "compiler/lower/plain_wrapper.h"
#include "compiler/lower/polls.h"
#include "compiler/lower/records.h"
#include "compiler/lower/steps.h"
#include "compiler/lower/symbols.h"

using namespace mlir;

namespace rt::lower {
namespace {

struct Needs {
  DenseSet<Operation *> frame;
  DenseSet<Operation *> plainAddress;
};

bool usesFrame(Operation *op) {
  auto call = dyn_cast<LLVM::CallOp>(op);
  return call ? !call.getCalleeAttr() || call.getCallee() == kSpendFunction
              : isa<ir::RtDialect>(op->getDialect());
}

Needs findNeeds(ModuleOp module, const SymbolTable &symbols) {
  Needs needs;
  DenseMap<Operation *, SmallVector<Operation *>> callers;
  for (Operation &owner : *module.getBody()) {
    if (owner.hasAttr(kEntryAttr))
      needs.frame.insert(&owner);
    owner.walk([&](Operation *op) {
      if (usesFrame(op))
        needs.frame.insert(&owner);
    });
    forEachReference(&owner, [&](Operation *use, StringAttr name) {
      Operation *symbol = symbols.lookup(name);
      if (isa<ir::ParallelForOp>(use))
        needs.frame.insert(symbol);
      else if (isDirectCall(use))
        callers[symbol].push_back(&owner);
      else
        needs.plainAddress.insert(symbol);
    });
  }
  spread(needs.frame, callers);
  return needs;
}

void addFrameToType(LLVM::LLVMFuncOp function) {
  Emitter emit(function);
  LLVM::LLVMFunctionType type = function.getFunctionType();
  Type returned = emit.getI32Type();
  if (function.getNumResults() != 0)
    returned =
        LLVM::LLVMStructType::getLiteral(emit.getContext(), {returned, type.getReturnType()});
  SmallVector<Type> parameters = {emit.pointerType()};
  llvm::append_range(parameters, type.getParams());
  function.setFunctionType(LLVM::LLVMFunctionType::get(returned, parameters, type.isVarArg()));
  function.front().insertArgument(0U, emit.pointerType(), function.getLoc());

  if (ArrayAttr before = function.getArgAttrsAttr()) {
    SmallVector<Attribute> attributes = {emit.getDictionaryAttr({})};
    for (auto dictionary : before.getAsRange<DictionaryAttr>()) {
      NamedAttrList kept(dictionary);
      kept.erase(LLVM::LLVMDialect::getStructRetAttrName());
      kept.erase(LLVM::LLVMDialect::getReturnedAttrName());
      attributes.push_back(kept.getDictionary(emit.getContext()));
    }
    function.setArgAttrsAttr(emit.getArrayAttr(attributes));
  }
  function.removeResAttrsAttr();
  function.removeMemoryEffectsAttr();
  function.setCConv(LLVM::CConv::C);
}

} // namespace

LogicalResult threadFrame(ModuleOp module) {
  placePolls(module); // here, since whatever polls needs the frame
  FramedModule shared(module);
  const Needs needs = findNeeds(module, shared.symbols);
  SmallVector<LLVM::LLVMFuncOp> framedFunctions;
  for (auto function : llvm::to_vector(module.getOps<LLVM::LLVMFuncOp>())) {
    if (!needs.frame.contains(function))
      continue;
    LLVM::LLVMFuncOp framed = function;
    if (needs.plainAddress.contains(function)) {
      if (function.isVarArg())
        return function.emitError("cannot take the address of a variadic function that may fail");
      framed = function.cloneWithoutRegions();
      framed.getBody().takeBody(function.getBody());
      shared.symbols.insert(framed, function->getIterator());
    }
    addFrameToType(framed);
    if (framed != function && failed(definePlainWrapper(function, framed, shared.symbols)))
      return failure();
    shared.framed[function.getNameAttr()] = framed;
    framedFunctions.push_back(framed);
  }
  for (LLVM::LLVMFuncOp framed : framedFunctions)
    rewriteFramedBody(framed, shared);
  if (Operation *spend = shared.symbols.lookup(kSpendFunction))
    spend->erase();
  return success();
}

} // namespace rt::lower
