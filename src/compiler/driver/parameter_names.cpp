#include "compiler/driver/parameter_names.h"

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace rt {
namespace {

constexpr StringLiteral kParameterNameAttr = "rt.name";

bool isControl(unsigned char byte) { return byte < ' ' || byte == 0x7f; }

/// `attributes` has a dictionary for each parameter, or is null if none has any.
LogicalResult readNameList(Operation *function, ArrayAttr attributes,
                           std::vector<std::string> &names) {
  if (!attributes)
    return success();
  llvm::StringSet<> seen;
  for (auto each : attributes.getAsRange<DictionaryAttr>()) {
    Attribute given = each.get(kParameterNameAttr);
    auto name = dyn_cast_if_present<StringAttr>(given);
    if (given && (!name || llvm::any_of(name.getValue(), isControl)))
      return emitError(function->getLoc())
             << "rt.name must be a text with no control characters, not " << given;
    if (name && !name.empty() && !seen.insert(name.getValue()).second)
      return emitError(function->getLoc()) << "the rt.name " << name << " is given twice";
    names.push_back(name ? name.str() : "");
  }
  return success();
}

void applyNameList(ArrayRef<std::string> names, std::vector<Parameter> &parameters) {
  if (names.size() == parameters.size())
    for (auto [name, parameter] : llvm::zip_equal(names, parameters))
      parameter.name = name;
}

} // namespace

FailureOr<ParameterNames> ParameterNames::take(ModuleOp module) {
  ParameterNames names;
  const auto key = StringAttr::get(module.getContext(), kParameterNameAttr);
  for (auto function : module.getOps<FunctionOpInterface>()) {
    Lists &lists = names.byFunction_[function.getName()];
    if (failed(readNameList(function, function.getAllArgAttrs(), lists.arguments)) ||
        failed(readNameList(function, function.getAllResultAttrs(), lists.results)))
      return failure();
    for (size_t position = 0; position < lists.arguments.size(); ++position)
      function.removeArgAttr(position, key);
    for (size_t position = 0; position < lists.results.size(); ++position)
      function.removeResultAttr(position, key);
  }
  return names;
}

void ParameterNames::applyTo(Signature &signature) const {
  if (auto found = byFunction_.find(signature.name); found != byFunction_.end()) {
    applyNameList(found->second.arguments, signature.arguments);
    applyNameList(found->second.results, signature.results);
  }
}

} // namespace rt
