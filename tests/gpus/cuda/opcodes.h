// The instructions that the interpreter knows, by their whole names. Their meaning is that of
// NVIDIA's "Parallel Thread Execution ISA".
#pragma once

#include "warp.h"

#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>

namespace rt::ptx {

using Half = _Float16;

template <size_t Bytes>
using Bits = std::conditional_t<
    Bytes == 8, uint64_t,
    std::conditional_t<Bytes == 4, uint32_t, std::conditional_t<Bytes == 2, uint16_t, uint8_t>>>;

template <typename T>
T fromRegister(uint64_t bits) {
  if constexpr (std::is_same_v<T, bool>)
    return bits & 1;
  else
    return std::bit_cast<T>(static_cast<Bits<sizeof(T)>>(bits));
}

template <typename T>
uint64_t toRegister(T value) {
  if constexpr (std::is_integral_v<T>)
    return static_cast<uint64_t>(value); // NOLINT(bugprone-signed-char-misuse): it extends the sign
  else
    return std::bit_cast<Bits<sizeof(T)>>(value);
}

struct Opcode {
  Handler run;
  size_t operandCount;
  Flow flow = Flow::Next;
};

class Opcodes {
public:
  static const Opcodes &all();

  const Opcode *find(const std::string &name) const {
    auto found = table_.find(name);
    return found == table_.end() ? nullptr : &found->second;
  }

  /// Until the next call, `%` in a name stands for `type`.
  void setType(std::string type) { type_ = std::move(type); }
  void add(std::string_view pattern, Opcode opcode);

  /// An instruction that is a function of one lane's values, whose types say how to read them.
  template <typename Function>
  void operator()(std::string_view pattern, Function function) {
    addLanewise<Function>(pattern, +function);
  }

private:
  template <typename Function, typename Result, typename... Sources>
  void addLanewise(std::string_view pattern, Result (*)(Sources...)) {
    const Handler run = [](Warp &warp, const Instruction &instruction) {
      apply<Function, Sources...>(warp, instruction, std::index_sequence_for<Sources...>());
    };
    add(pattern, {run, 1 + sizeof...(Sources)});
  }

  template <typename Function, typename... Sources, size_t... I>
  static void apply(Warp &warp, const Instruction &instruction, std::index_sequence<I...>) {
    Lanes &results = warp.operand(instruction, 0);
    const std::array sources{warp.operand(instruction, I + 1).data()...};
    forEachLane(warp.active, [&](unsigned lane) {
      results[lane] = toRegister(Function()(fromRegister<Sources>(sources[I][lane])...));
    });
  }

  std::unordered_map<std::string, Opcode> table_;
  std::string type_;
};

void addIntegerOps(Opcodes &opcodes);
void addFloatOps(Opcodes &opcodes);
void addMemoryOps(Opcodes &opcodes);
void addWarpOps(Opcodes &opcodes);
void addMatrixOps(Opcodes &opcodes);

} // namespace rt::ptx
