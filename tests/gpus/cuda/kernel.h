#pragma once

#include "tokens.h"
#include "warp.h"

#include <map>

namespace rt::ptx {

constexpr size_t kMostStaticSharedBytes = 48 << 10;

/// The first registers of every kernel. Each of the first four has a y and a z after it.
enum SpecialRegister : uint8_t {
  Thread = 0,
  BlockSize = 3,
  Block = 6,
  GridSize = 9,
  Lane = 12,
  Sink,
  SpecialRegisterCount
};

struct Variable {
  std::string name;
  size_t bytes = 0, alignment = 1;
  std::vector<uint8_t> initialBytes;

  /// Reads from after the state space to the end of the name, sizes and values.
  static Variable parse(Tokens &tokens);
};

/// What a module declares outside its kernels.
struct ModuleScope {
  std::map<std::string, uint64_t, std::less<>> globalAddresses;
  /// With 0 bytes for one whose size a launch gives.
  std::map<std::string, Variable, std::less<>> shared;
};

struct Kernel {
  struct Parameter {
    size_t offset, bytes;
  };

  std::string name;
  std::vector<Parameter> parameters;
  uint64_t mostThreads = 1024;
  /// The first is the one whose size a launch gives.
  std::vector<SharedVariable> shared{SharedVariable()};
  size_t localBytes = 0;
  uint32_t registerCount = SpecialRegisterCount;
  /// Values, and the registers that hold them.
  std::map<uint64_t, uint32_t> constants;
  std::vector<Instruction> code;

  /// Reads from after `.entry` to the end of the body.
  static Kernel parse(Tokens &tokens, const ModuleScope &scope);
  size_t staticSharedBytes() const;
};

} // namespace rt::ptx
