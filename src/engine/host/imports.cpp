#include "engine/host/imports.h"

#include "engine/host/builtins.h"
#include "support/error.h"

namespace rt {
namespace {

std::string symbolName(const Import &import, bool cInterface) {
  return std::string(cInterface ? kCInterfacePrefix : "") + import.signature.name;
}

const Binding *findBinding(const Import &import, const Bindings &bindings) {
  auto found = bindings.find(import.signature.name);
  if (found == bindings.end())
    found = bindings.find(symbolName(import, import.cInterface));
  if (found == bindings.end())
    return nullptr;
  if (found->second.callback && (import.isGlobal || import.needsAddress))
    throw Error(RT_ERROR_INVALID_ARGUMENT,
                "@" + import.signature.name + " must be bound to an address, not a callback: " +
                    (import.isGlobal ? "it is a global"
                                     : "its address is taken, or it has a type that no rt_value "
                                       "can hold"));
  return &found->second;
}

} // namespace

BoundImports::BoundImports(const std::vector<Import> &imports, const Bindings &bindings,
                           const std::vector<std::string> &libraries)
    : imports_(imports), libraries_(libraries.begin(), libraries.end()) {
  std::string missing;
  for (const Import &import : imports) {
    const Binding *binding = findBinding(import, bindings);
    void *address = binding ? binding->address : findInLibraries(import);
    if (!binding && !address)
      address = findBuiltin(import);
    if (!binding && !address)
      missing += (missing.empty() ? "the " : ", the ") +
                 std::string(import.isGlobal ? "global @" : "function @") + import.signature.name +
                 hintFor(import);
    addresses_.push_back(address);
    callbacks_.push_back(binding);
  }
  if (!missing.empty())
    throw Error(RT_ERROR_NOT_FOUND,
                "nothing defines " + missing +
                    ", which the module declares; bind a symbol or a callback to the name, or add "
                    "a library that defines it to the libraries option");
}

void *BoundImports::findInLibraries(const Import &import) const {
  for (const Library &library : libraries_) {
    void *address = library.find(symbolName(import, import.cInterface));
    if (!address)
      continue;
    if (isVariable(address) != import.isGlobal)
      throw Error(RT_ERROR_INVALID_ARGUMENT,
                  "the module declares @" + import.signature.name + " as a " +
                      (import.isGlobal ? "global, but its library defines a function"
                                       : "function, but its library defines a variable"));
    return address;
  }
  return nullptr;
}

std::string BoundImports::hintFor(const Import &import) const {
  std::string otherForm = symbolName(import, !import.cInterface);
  for (const Library &library : libraries_)
    if (library.find(otherForm))
      return " (a library has " + otherForm + ", which is for a declaration " +
             (import.cInterface ? "without" : "with") + " llvm.emit_c_interface)";
  std::string builtin = describeBuiltin(import);
  return builtin.empty() ? ""
                         : " (the built-in function of that name has the type " + builtin + ")";
}

} // namespace rt
