// Leaves one module, in which each function carries the name and the type that its user knows.
//
//   module @m { func.func @f(%x: memref<4xf32>) }
//     ==>  func.func @f(%x: memref<4xf32>) attributes {rt.name = "f",
//                                                      rt.declared = (tensor<4xf32>) -> ()}

#include "compiler/lower/parameters.h"
#include "compiler/lower/records.h"
#include "compiler/lower/steps.h"
#include "compiler/lower/symbols.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace rt::lower {
namespace {

using WrittenTypes = DenseMap<Attribute, SmallVector<FunctionType, 1>>;

/// The types of the functions that have each name: nested modules may repeat one.
WrittenTypes takeWrittenTypes(ModuleOp module) {
  WrittenTypes types;
  for (Attribute signature : listOf(module, kSignaturesAttr)) {
    auto pair = cast<ArrayAttr>(signature);
    types[pair[0]].push_back(cast<FunctionType>(cast<TypeAttr>(pair[1]).getValue()));
  }
  module->removeAttr(kSignaturesAttr);
  return types;
}

void noteDeclaredType(FunctionOpInterface function, WrittenTypes &written) {
  FunctionType declared = typeOf(function);
  auto &candidates = written[function.getNameAttr()];
  // A func.func that the user declared is the host's to give, even under a name of libm's.
  const bool mayBeLibm = candidates.empty() || isa<LLVM::LLVMFuncOp>(function);
  if (function.isExternal() && mayBeLibm && isRuntimeSymbol(function.getName(), declared))
    return;
  if (!candidates.empty()) {
    declared = reconcileTypes(candidates.front(), declared);
    candidates.erase(candidates.begin());
  }
  function->setAttr(kDeclaredAttr, TypeAttr::get(declared));
}

/// A symbol whose name is taken becomes `module::name`.
void inlineModule(ModuleOp nested, DenseSet<StringAttr> &taken) {
  Renaming renaming;
  for (auto symbol : nested.getOps<SymbolOpInterface>()) {
    StringAttr name = symbol.getNameAttr();
    StringAttr unique = name;
    while (!taken.insert(unique).second)
      unique = StringAttr::get(name.getContext(),
                               nested.getName().value_or("module") + "::" + unique.getValue());
    if (unique == name)
      continue;
    if (symbol.isDeclaration() && !symbol->hasAttr(kNameAttr))
      symbol->setAttr(kNameAttr, name);
    renaming[name] = unique;
    symbol.setName(unique);
  }
  renameUses(nested, renaming);
  nested->getBlock()->getOperations().splice(nested->getIterator(),
                                             nested.getBody()->getOperations());
  nested.erase();
}

void inlineNestedModules(ModuleOp module) {
  DenseSet<StringAttr> taken;
  for (auto symbol : module.getOps<SymbolOpInterface>())
    if (!isa<ModuleOp>(symbol))
      taken.insert(symbol.getNameAttr());
  for (ModuleOp nested : llvm::make_early_inc_range(module.getOps<ModuleOp>())) {
    inlineNestedModules(nested);
    inlineModule(nested, taken);
  }
}

} // namespace

LogicalResult flattenModules(ModuleOp module) {
  WrittenTypes written = takeWrittenTypes(module);
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<ModuleOp>(op))
      return WalkResult::advance();
    if (op->getName().getDialectNamespace() == "transform")
      op->erase();
    else if (isa<func::FuncOp, LLVM::LLVMFuncOp>(op))
      noteDeclaredType(cast<FunctionOpInterface>(op), written);
    return WalkResult::skip();
  });
  inlineNestedModules(module);
  // The `target` option alone says what machine the code is for.
  for (StringRef name : {"dlti.dl_spec", "llvm.data_layout", "llvm.target_triple", "llvm.target"})
    module->removeAttr(name);
  return success();
}

} // namespace rt::lower
