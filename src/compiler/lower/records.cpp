#include "compiler/lower/records.h"

#include "compiler/sparse/passes.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace rt::lower {

Record Record::of(FunctionOpInterface function) {
  Record record;
  record.name = userNameOf(function);
  record.symbol = StringAttr::get(function.getContext());
  record.declared = record.actual = typeOf(function);
  const auto adopt = [&](FunctionType declared) {
    const bool fits = declared.getNumInputs() == record.actual.getNumInputs() &&
                      declared.getNumResults() == record.actual.getNumResults();
    if (fits)
      record.declared = declared;
    return fits;
  };
  if (auto stored = function->getAttrOfType<TypeAttr>(kDeclaredAttr))
    adopt(cast<FunctionType>(stored.getValue()));
  if (auto stored = function->getAttrOfType<TypeAttr>(sparse::kSignatureAttr))
    if (auto written = cast<FunctionType>(stored.getValue()); adopt(sparse::flatTypeOf(written)))
      record.withSparse = written;
  record.argumentFlags.resize(record.actual.getNumInputs());
  return record;
}

Record Record::fromAttribute(Attribute attribute) {
  auto fields = cast<DictionaryAttr>(attribute);
  auto sparse = fields.getAs<TypeAttr>("sparse");
  return {fields.getAs<StringAttr>("name"),
          fields.getAs<StringAttr>("symbol"),
          cast<FunctionType>(fields.getAs<TypeAttr>("declared").getValue()),
          cast<FunctionType>(fields.getAs<TypeAttr>("actual").getValue()),
          llvm::to_vector(fields.getAs<DenseI32ArrayAttr>("flags").asArrayRef()),
          static_cast<uint32_t>(fields.getAs<IntegerAttr>("traits").getInt()),
          sparse ? cast<FunctionType>(sparse.getValue()) : FunctionType()};
}

Attribute Record::toAttribute() const {
  Builder builder(name.getContext());
  return builder.getDictionaryAttr(
      {{"name", name},
       {"symbol", symbol},
       {"declared", TypeAttr::get(declared)},
       {"actual", TypeAttr::get(actual)},
       {"flags", builder.getDenseI32ArrayAttr(argumentFlags)},
       {"traits", builder.getI64IntegerAttr(traits)},
       {"sparse", withSparse ? Attribute(TypeAttr::get(withSparse)) : builder.getUnitAttr()}});
}

FunctionType typeOf(FunctionOpInterface function) {
  return FunctionType::get(function.getContext(), function.getArgumentTypes(),
                           function.getResultTypes());
}

StringAttr userNameOf(Operation *symbol) {
  auto name = symbol->getAttrOfType<StringAttr>(kNameAttr);
  return name ? name : SymbolTable::getSymbolName(symbol);
}

ArrayRef<Attribute> listOf(ModuleOp module, StringRef name) {
  auto list = module->getAttrOfType<ArrayAttr>(name);
  return list ? list.getValue() : ArrayRef<Attribute>();
}

} // namespace rt::lower
