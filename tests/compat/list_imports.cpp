// Prints each function that the engine supplies to a stored module, for the recorded interface.
#include "artifact/mpi_calls.h"
#include "engine/host/builtin_table.h"
#include "engine/mpi/call_table.h"
#include "support/element_type.h"

#include <iostream>

namespace {

std::string describe(rt::BuiltinType type) {
  if (type.kind == RT_VALUE_POINTER)
    return "pointer";
  std::string element = type.element == RT_TYPE_NONE ? "any" : rt::elementName(type.element);
  if (type.kind != RT_VALUE_MEMREF)
    return element;
  return "memref<" + (type.rank < 0 ? "*" : std::to_string(type.rank) + "d") + " " + element + ">";
}

std::string describe(const std::vector<rt::BuiltinType> &types) {
  std::string text;
  for (rt::BuiltinType type : types)
    text += (text.empty() ? "" : ", ") + describe(type);
  return "(" + text + ")";
}

} // namespace

int main() {
#define RT_SYMBOL(name) std::cout << "symbol " #name "\n";
#include "artifact/runtime_symbols.def"
#undef RT_SYMBOL

  rt::BuiltinTable builtins;
  rt::addCLibrary(builtins);
  rt::addRunnerUtilities(builtins);
  rt::addMemrefUtilities(builtins);
  for (const auto &[name, builtin] : builtins.functions)
    std::cout << "builtin " << name << describe(builtin.arguments) << " -> "
              << describe(builtin.results) << '\n';

  for (const auto &[name, address] : rt::mpi::dialectCalls())
    std::cout << "import " << rt::abi::kMpiPrefix << name << '\n';
  for (const auto &[name, address] : rt::mpi::gridCalls())
    std::cout << "import " << rt::abi::kShardPrefix << name << '\n';
}
