// Gives each kernel the name that perf and gdb will show. Equal kernels share the first one's line.
//
//   func.func private @mlir.rt.contraction_3   ==>   func.func private @rt.contraction.line41

#include "compiler/lower/records.h"
#include "compiler/lower/symbols.h"
#include "compiler/profile/profile.h"
#include "compiler/stages.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace rt::profile {

StringRef kindOfKernel(StringRef symbol) {
  symbol.consume_front("rt.");
  const StringRef unnumbered = symbol.rtrim("0123456789");
  return unnumbered.ends_with("_") ? unnumbered.drop_back() : symbol;
}

LogicalResult nameKernels(ModuleOp module) {
  SymbolTable symbols(module);
  lower::Renaming names;
  for (auto kernel : module.getOps<func::FuncOp>()) {
    auto place = kernel.getLoc()->findInstanceOf<FileLineColRange>();
    const StringRef generated = lower::userNameOf(kernel).getValue();
    if (!kernel->hasAttr(kKernelAttr) || !place || !generated.starts_with("rt."))
      continue;
    const StringAttr before = kernel.getNameAttr();
    symbols.remove(kernel);
    kernel.setName(("rt." + kindOfKernel(generated) + ".line" + Twine(place.getStartLine())).str());
    names[before] = symbols.insert(kernel);
  }
  lower::renameUses(module, names);
  return success();
}

} // namespace rt::profile
