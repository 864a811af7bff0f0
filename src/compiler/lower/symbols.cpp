#include "compiler/lower/symbols.h"

#include "compiler/dialect/rt_dialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::lower {

void renameUses(Operation *root, const Renaming &names) {
  if (names.empty())
    return;
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](SymbolRefAttr reference) -> std::pair<Attribute, WalkResult> {
    StringAttr name = names.lookup(reference.getRootReference());
    return {name ? SymbolRefAttr::get(name, reference.getNestedReferences()) : reference,
            WalkResult::skip()};
  });
  root->walk([&](Operation *op) {
    if (isa<SymbolUserOpInterface, SymbolOpInterface, CallOpInterface, ir::ParallelForOp>(op))
      replacer.replaceElementsIn(op);
  });
}

bool isRuntimeSymbol(StringRef name, FunctionType type) {
  static const llvm::StringSet<> names = {
#define RT_SYMBOL(name) #name,
#include "artifact/runtime_symbols.def"
#undef RT_SYMBOL
  };
  if (!names.contains(name))
    return false;
  if (name.starts_with("__"))
    return true;
  const bool single = name.ends_with("f") && names.contains(name.drop_back());
  return llvm::all_of(
      llvm::concat<const Type>(type.getInputs(), type.getResults()), [&](Type part) {
        if (isa<FloatType>(part))
          return single ? part.isF32() : part.isF64();
        return part.isSignlessInteger() || isa<LLVM::LLVMPointerType, LLVM::LLVMStructType>(part);
      });
}

void forEachReference(Operation *function, function_ref<void(Operation *, StringAttr)> visit) {
  function->walk([&](Operation *op) {
    auto symbol = TypeSwitch<Operation *, FlatSymbolRefAttr>(op)
                      .Case<func::CallOp, LLVM::CallOp, LLVM::InvokeOp>(
                          [](auto call) { return call.getCalleeAttr(); })
                      .Case([](func::ConstantOp use) { return use.getValueAttr(); })
                      .Case([](LLVM::AddressOfOp use) { return use.getGlobalNameAttr(); })
                      .Case([](memref::GetGlobalOp use) { return use.getNameAttr(); })
                      .Case([](ir::ParallelForOp loop) { return loop.getTaskAttr(); })
                      .Default([](Operation *) { return nullptr; });
    if (symbol)
      visit(op, symbol.getAttr());
  });
}

bool isDirectCall(Operation *op) { return isa<func::CallOp, LLVM::CallOp, ir::ParallelForOp>(op); }

} // namespace rt::lower
