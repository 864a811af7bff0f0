#include "opcodes.h"

namespace rt::ptx {

const Opcodes &Opcodes::all() {
  // Never destroyed: a host may load a module from an exit handler.
  static const Opcodes *const opcodes = [] {
    auto *table = new Opcodes;
    for (auto addSome : {addIntegerOps, addFloatOps, addMemoryOps, addWarpOps, addMatrixOps})
      addSome(*table);
    return table;
  }();
  return *opcodes;
}

void Opcodes::add(std::string_view pattern, Opcode opcode) {
  std::string name(pattern);
  for (size_t at = name.find('%'); at != std::string::npos; at = name.find('%'))
    name.replace(at, 1, type_);
  table_.insert_or_assign(name, opcode);
}

} // namespace rt::ptx
