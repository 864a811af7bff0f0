#include "compiler/lower/interface.h"

#include "compiler/lower/constant_bytes.h"
#include "compiler/lower/parameters.h"
#include "compiler/lower/records.h"
#include "compiler/sparse/passes.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace rt {

using namespace lower;

LogicalResult recordSignatures(ModuleOp module) {
  // The text of a dump carries its own records.
  if (module->hasAttr(kSignaturesAttr) || module->hasAttr(kPreparedAttr))
    return success();
  Builder builder(module);
  SmallVector<Attribute> signatures;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto function = dyn_cast<FunctionOpInterface>(op))
      signatures.push_back(
          builder.getArrayAttr({function.getNameAttr(), TypeAttr::get(typeOf(function))}));
    return isa<ModuleOp>(op) ? WalkResult::advance() : WalkResult::skip();
  });
  sparse::markSignatures(module);
  module->setAttr(kSignaturesAttr, builder.getArrayAttr(signatures));
  return success();
}

FailureOr<ModuleInterface> takeInterface(ModuleOp module) {
  if (!module->hasAttr(kLoweredAttr))
    return module.emitError("the module has not been through rt-lower");
  ModuleInterface interface;
  for (Attribute stored : listOf(module, kExportsAttr)) {
    const Record record = Record::fromAttribute(stored);
    FunctionInfo &function = interface.functions.emplace_back();
    function.signature = signatureOf(record);
    function.symbol = record.symbol.str();
    function.readsGlobals = (record.traits & Record::ReadsGlobals) != 0;
    function.writesGlobals = (record.traits & Record::WritesGlobals) != 0;
    if ((record.traits & (kUsesMpi | kUsesGrid)) != 0)
      function.mpiUse = (record.traits & kUsesGrid) != 0 ? MpiUse::Grid : MpiUse::Direct;
    function.notCallable = whyNotCallable(record);
    if (function.symbol.empty() && function.notCallable.empty())
      function.notCallable = "it takes a variable number of arguments";
  }
  for (Attribute stored : listOf(module, kImportsAttr)) {
    const Record record = Record::fromAttribute(stored);
    Import &import = interface.imports.emplace_back();
    import.signature = signatureOf(record);
    import.isGlobal = (record.traits & Record::IsGlobal) != 0;
    import.cInterface = (record.traits & Record::CInterface) != 0;
    import.needsAddress = (record.traits & Record::NeedsAddress) != 0;
  }
  const ArrayRef<Attribute> constants = listOf(module, kConstantsAttr);
  for (StringRef name : {kExportsAttr, kImportsAttr, kConstantsAttr, kPreparedAttr, kLoweredAttr})
    module->removeAttr(name);
  interface.constants = packConstants(module, constants);
  return interface;
}

} // namespace rt
