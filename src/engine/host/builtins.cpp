#include "engine/host/builtins.h"

#include "engine/host/builtin_table.h"
#include "engine/mpi/calls.h"
#include "support/element_type.h"

#include <algorithm>

namespace rt {
namespace {

const BuiltinTable &builtins() {
  // Never destroyed, since a thread may load a module while the process exits.
  static const BuiltinTable *const table = [] {
    auto *all = new BuiltinTable;
    addCLibrary(*all);
    addRunnerUtilities(*all);
    addMemrefUtilities(*all);
    return all;
  }();
  return *table;
}

bool isInteger(rt_element_type type) { return type >= RT_I8 && type <= RT_INDEX; }

bool fits(const Parameter &declared, BuiltinType type) {
  if (type.kind == RT_VALUE_MEMREF && type.element == RT_TYPE_NONE)
    return declared.kind == RT_VALUE_NONE && declared.text.ends_with("xvector<4x4xf32>>") &&
           std::ranges::count(declared.text, 'x') == type.rank + 2;
  if (declared.kind != type.kind)
    return false;
  if (type.kind == RT_VALUE_POINTER)
    return true;
  if (type.kind == RT_VALUE_MEMREF &&
      type.rank != (declared.ranked ? static_cast<int64_t>(declared.sizes.size()) : kUnranked))
    return false;
  return declared.elementType == type.element ||
         (isInteger(declared.elementType) && isInteger(type.element) &&
          elementSize(declared.elementType) == elementSize(type.element));
}

bool allFit(const std::vector<Parameter> &declared, const std::vector<BuiltinType> &types) {
  return std::ranges::equal(declared, types, fits);
}

/// The arguments as a module that is already in the llvm dialect declares them.
std::vector<BuiltinType> lowered(const std::vector<BuiltinType> &types, bool cInterface) {
  constexpr BuiltinType kPointer = kBuiltinType<void *>;
  constexpr BuiltinType kInteger = kBuiltinType<int64_t>;
  std::vector<BuiltinType> fields;
  for (BuiltinType type : types) {
    if (type.kind != RT_VALUE_MEMREF) {
      fields.push_back(type);
    } else if (cInterface) {
      fields.push_back(kPointer);
    } else if (type.rank == kUnranked) {
      fields.insert(fields.end(), {kInteger, kPointer});
    } else {
      fields.insert(fields.end(), 2, kPointer);
      fields.insert(fields.end(), 1 + 2 * type.rank, kInteger);
    }
  }
  return fields;
}

std::string_view withoutPrefix(std::string_view name) {
  return name.starts_with(kCInterfacePrefix) ? name.substr(kCInterfacePrefix.size()) : name;
}

std::string describe(const std::vector<BuiltinType> &types) {
  std::string text;
  for (BuiltinType type : types) {
    std::string element =
        type.element == RT_TYPE_NONE ? "vector<4x4xf32>" : elementName(type.element);
    std::string sizes = type.rank == kUnranked ? "*x" : "";
    for (int64_t dim = 0; dim < type.rank; ++dim)
      sizes += "?x";
    text += text.empty() ? "" : ", ";
    if (type.kind == RT_VALUE_MEMREF)
      text.append("memref<").append(sizes).append(element).append(">");
    else
      text += type.kind == RT_VALUE_POINTER ? "!llvm.ptr" : element;
  }
  return "(" + text + ")";
}

} // namespace

Builtin &BuiltinTable::insert(std::string name, std::initializer_list<BuiltinType> arguments,
                              std::initializer_list<BuiltinType> results, void *address) {
  return functions.emplace(std::move(name), Builtin{arguments, results, address, address})->second;
}

void *findBuiltin(const Import &import) {
  const Signature &declared = import.signature;
  if (import.isGlobal)
    return nullptr;
  if (void *call = mpi::findCall(declared.name))
    return call;
  bool prefixed = declared.name.starts_with(kCInterfacePrefix);
  auto [first, last] = builtins().functions.equal_range(withoutPrefix(declared.name));
  for (; first != last; ++first) {
    const Builtin &builtin = first->second;
    if (!allFit(declared.results, builtin.results))
      continue;
    if (allFit(declared.arguments, builtin.arguments))
      return import.cInterface ? builtin.cInterface : builtin.plain;
    if (allFit(declared.arguments, lowered(builtin.arguments, prefixed)))
      return prefixed ? builtin.cInterface : builtin.plain;
  }
  return nullptr;
}

std::string describeBuiltin(const Import &import) {
  auto [first, last] = builtins().functions.equal_range(withoutPrefix(import.signature.name));
  if (import.isGlobal || first == last)
    return "";
  return describe(first->second.arguments) + " -> " + describe(first->second.results);
}

} // namespace rt
