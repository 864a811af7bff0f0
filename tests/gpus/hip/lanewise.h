// Turns a function of one lane's values into a vector instruction. The function's types say how the
// operands are read and written: `bool` is a bit of a lane mask.
#pragma once

#include "wave.h"

#include <utility>

namespace rt::gfx942 {

using Half = _Float16;

/// A result that also sets the lane's bit in a second destination.
template <typename T>
struct Flagged {
  T value;
  bool flag;
};

/// `exchange` is the DPP control, if it applies to this operand.
template <typename T>
Lanes<T> readLanes(const Wave &wave, const Operand &operand, const Dpp *exchange = nullptr);
template <typename T>
void writeLanes(Wave &wave, const Instruction &instruction, const Operand &operand,
                Lanes<T> &values);
template <>
Lanes<bool> readLanes<bool>(const Wave &wave, const Operand &operand, const Dpp *exchange);
template <>
void writeLanes<bool>(Wave &wave, const Instruction &instruction, const Operand &operand,
                      Lanes<bool> &values);

template <typename T>
void writeLanes(Wave &wave, const Instruction &instruction, const Operand &operand,
                Lanes<Flagged<T>> &results) {
  Lanes<T> values;
  Lanes<bool> flags;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    values[lane] = results[lane].value;
    flags[lane] = results[lane].flag;
  }
  writeLanes(wave, instruction, operand, values);
  writeLanes(wave, instruction, instruction.operands[1], flags);
}

template <typename T>
constexpr size_t kDestinations = 1;
template <typename T>
constexpr size_t kDestinations<Flagged<T>> = 2;

/// One half of a packed operand.
Operand halfOf(Operand operand, size_t bytes, bool high, bool negated);

template <typename Result, typename... Sources>
struct Lanewise {
  using Function = Result (*)(Sources...);

  template <size_t... I>
  static void run(Function function, Wave &wave, const Instruction &instruction,
                  std::index_sequence<I...>) {
    const Operand *sources =
        &instruction.operands.at(kDestinations<Result> + sizeof...(I) - 1) - (sizeof...(I) - 1);
    const Dpp *dpp = instruction.dpp.empty() ? nullptr : instruction.dpp.data();
    Lanes<Result> results =
        apply(function, wave.exec(), readLanes<Sources>(wave, sources[I], I ? nullptr : dpp)...);
    writeLanes(wave, instruction, instruction.operands[0], results);
  }

  template <size_t... I>
  static void runPacked(Function function, Wave &wave, const Instruction &instruction,
                        std::index_sequence<I...>) {
    auto half = [&](unsigned selects, unsigned negates) {
      return apply(function, wave.exec(),
                   readLanes<Sources>(wave, halfOf(instruction.operands[I + 1], sizeof(Sources),
                                                   selects >> I & 1, negates >> I & 1))...);
    };
    Lanes<Result> results[] = {half(instruction.opSel, instruction.negateLow),
                               half(instruction.opSelHigh, instruction.negateHigh)};
    for (bool high : {false, true})
      writeLanes(wave, instruction, halfOf(instruction.operands[0], sizeof(Result), high, false),
                 results[high]);
  }

  static Lanes<Result> apply(Function function, uint64_t active, const Lanes<Sources> &...sources) {
    Lanes<Result> results{};
    forEachLane(active, [&](int lane) { results[lane] = function(sources[lane]...); });
    return results;
  }
};

template <typename Result, typename... Sources>
Handler lanewise(Result (*function)(Sources...)) {
  return [function](Wave &wave, const Instruction &instruction) {
    Lanewise<Result, Sources...>::run(function, wave, instruction,
                                      std::index_sequence_for<Sources...>());
  };
}

/// Applies `function` to the low halves, and to the high halves.
template <typename Result, typename... Sources>
Handler packed(Result (*function)(Sources...)) {
  return [function](Wave &wave, const Instruction &instruction) {
    Lanewise<Result, Sources...>::runPacked(function, wave, instruction,
                                            std::index_sequence_for<Sources...>());
  };
}

/// Adds instructions to a table.
class VectorOps {
public:
  explicit VectorOps(Opcodes &opcodes) : opcodes_(opcodes) {}

  /// `pattern` is the mnemonic after "v_", with `%` for the type.
  template <typename Function>
  void operator()(const char *pattern, Function function) {
    add(pattern, lanewise(+function));
  }
  template <typename Function>
  void pair(const char *pattern, Function function) {
    add(pattern, packed(+function));
  }
  [[gnu::noinline]] void add(const char *pattern, Handler handler) {
    std::string name = std::string("v_") + pattern;
    if (size_t at = name.find('%'); at != std::string::npos)
      name.replace(at, 1, type_);
    opcodes_[name] = std::move(handler);
  }

  VectorOps of(const char *type) const {
    VectorOps typed = *this;
    typed.type_ = type;
    return typed;
  }

private:
  Opcodes &opcodes_;
  const char *type_ = "";
};

} // namespace rt::gfx942
