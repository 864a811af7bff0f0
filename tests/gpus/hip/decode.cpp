// LLVM does not install the names of AMD operands, so instructions are read from the text that its
// disassembler prints.

#include "instruction.h"

#include "llvm-c/Disassembler.h"
#include "llvm-c/Target.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <memory>

namespace rt::gfx942 {
namespace {

const Opcodes &opcodes() {
  static const Opcodes *table = [] {
    auto *all = new Opcodes;
    addScalarOps(*all);
    addIntegerOps(*all);
    addFloatOps(*all);
    addMatrixOps(*all);
    addMemoryOps(*all);
    return all;
  }();
  return *table;
}

/// Splits at spaces and commas outside brackets.
std::vector<std::string> wordsOf(const std::string &text) {
  std::vector<std::string> words(1);
  int depth = 0;
  for (char c : text) {
    depth += (c == '(' || c == '[') - (c == ')' || c == ']');
    if (depth > 0 || !std::strchr(" \t,", c))
      words.back() += c;
    else if (!words.back().empty())
      words.emplace_back();
  }
  if (words.back().empty())
    words.pop_back();
  return words;
}

bool unwrap(std::string &word, std::string_view open, std::string_view close) {
  if (!word.starts_with(open) || !word.ends_with(close))
    return false;
  word = word.substr(open.size(), word.size() - open.size() - close.size());
  return true;
}

bool startsWithDigit(const std::string &word, size_t at = 0) {
  return word.size() > at && word[at] >= '0' && word[at] <= '9';
}

void setConstant(Operand &operand, const std::string &word) {
  operand.kind = Operand::Constant;
  if (word.find('.') != std::string::npos) {
    double value = std::stod(word);
    operand.asHalves = std::bit_cast<uint16_t>(static_cast<_Float16>(value));
    operand.asWord = std::bit_cast<uint32_t>(static_cast<float>(value));
    operand.asUnsigned = operand.asSigned = operand.asDouble = std::bit_cast<uint64_t>(value);
    return;
  }
  uint64_t value = std::stoull(word, nullptr, 0);
  operand.asHalves = operand.asWord = value;
  operand.asUnsigned = operand.asSigned = operand.asDouble = value;
  if (word.starts_with("0x") && value <= UINT32_MAX) { // a literal, which has 32 bits
    operand.asSigned = static_cast<int32_t>(value);
    operand.asDouble = value << 32;
  }
}

Operand parseOperand(std::string word) {
  static const std::map<std::string, std::string> kAliases = {
      {"vcc", "s[106:107]"},
      {"vcc_lo", "s106"},
      {"vcc_hi", "s107"},
      {"m0", "s124"},
      {"exec", "s[126:127]"},
      {"exec_lo", "s126"},
      {"exec_hi", "s127"},
      {"src_shared_base", std::to_string(kSharedAperture)},
      {"src_private_base", std::to_string(kPrivateAperture)}};
  Operand operand;
  operand.signExtends = unwrap(word, "sext(", ")");
  operand.negated =
      unwrap(word, "neg(", ")") || (!startsWithDigit(word, 1) && unwrap(word, "-", ""));
  operand.absolute = unwrap(word, "|", "|");
  unwrap(word, "lit(", ")");
  if (auto alias = kAliases.find(word); alias != kAliases.end())
    word = alias->second;

  if (word == "off")
    return operand;
  if (word == "src_scc") {
    operand.kind = Operand::Scc;
  } else if (unwrap(word, "gpr_idx(", ")")) {
    auto has = [&](const char *name) { return word.find(name) != std::string::npos; };
    setConstant(operand, std::to_string(has("DST") + 2 * has("SRC0") + 4 * has("SRC1") +
                                        8 * has("SRC2"))); // a bit for each operand
  } else if (startsWithDigit(word) || word[0] == '-') {
    setConstant(operand, word);
  } else if (std::strchr("sva", word[0]) && (startsWithDigit(word, 1) || word[1] == '[')) {
    operand.kind = word[0] == 's' ? Operand::Scalar : Operand::Vector;
    int first = std::stoi(word.substr(word[1] == '[' ? 2 : 1));
    operand.index = first + (word[0] == 'a' ? kFirstAccumulator : 0);
    if (word[1] == '[')
      operand.words = std::stoi(word.substr(word.find(':') + 1)) - first + 1;
  } else {
    throw Fault("unknown operand " + word);
  }
  return operand;
}

/// Those of "[1,0,1]".
std::vector<int> itemsOf(const std::string &list) {
  std::vector<int> items;
  for (size_t at = 1; at < list.size(); at += 2)
    items.push_back(list[at] - '0');
  return items;
}

uint8_t maskOf(const std::string &list) {
  uint8_t mask = 0, bit = 0;
  for (int item : itemsOf(list))
    mask |= item << bit++;
  return mask;
}

void select(Operand &operand, const std::string &part) {
  if (part == "DWORD")
    return;
  operand.width = part.starts_with("BYTE") ? 8 : 16;
  operand.shift = operand.width * (part.back() - '0');
}

/// The lane that `lane` reads under a DPP control; negative for none.
int dppSource(const std::string &control, const std::string &value, int lane) {
  int row = lane & ~15, column = lane & 15;
  if (control == "quad_perm")
    return (lane & ~3) + itemsOf(value)[lane & 3];
  if (control == "row_mirror")
    return lane ^ 15;
  if (control == "row_half_mirror")
    return lane ^ 7;
  int n = std::stoi(value);
  if (control == "row_shl")
    return column + n < 16 ? lane + n : -1;
  if (control == "row_shr")
    return column >= n ? lane - n : -1;
  if (control == "row_ror")
    return row + ((column - n) & 15);
  if (control == "row_bcast")
    return n == 15 ? row - 1 : lane >= 32 ? 31 : -1;
  if (control == "wave_shr")
    return lane - 1;
  throw Fault("unknown modifier " + control);
}

void applyDppModifier(Instruction &instruction, const std::string &key, const std::string &value) {
  if (instruction.dpp.empty())
    instruction.dpp.push_back({{}, ~uint64_t{0}, false});
  Dpp &dpp = instruction.dpp.front();
  for (int lane = 0; lane < 64; ++lane) {
    if (key == "bound_ctrl") {
      dpp.readsZero = true;
    } else if (key.ends_with("_mask")) {
      int group = key == "row_mask" ? lane / 16 : lane / 4 % 4;
      if (!(std::stoi(value, nullptr, 0) >> group & 1))
        dpp.enabled &= ~(uint64_t{1} << lane);
    } else {
      dpp.source[lane] = dppSource(key, value, lane);
    }
  }
}

void applyModifier(Instruction &instruction, const std::string &key, const std::string &value,
                   size_t firstSource) {
  std::vector<Operand> &operands = instruction.operands;
  if (key == "offset")
    instruction.offset = std::stoi(value, nullptr, 0);
  else if (key == "offset0")
    instruction.offset0 = std::stoi(value);
  else if (key == "offset1")
    instruction.offset1 = std::stoi(value);
  else if (key == "clamp")
    instruction.clamps = true;
  else if (key == "mul" || key == "div")
    instruction.outputScale = key == "mul" ? std::stof(value) : 0.5F;
  else if (key == "op_sel")
    instruction.opSel = maskOf(value);
  else if (key == "op_sel_hi")
    instruction.opSelHigh = maskOf(value);
  else if (key == "neg_lo")
    instruction.negateLow = maskOf(value);
  else if (key == "neg_hi")
    instruction.negateHigh = maskOf(value);
  else if (key == "dst_sel")
    select(operands[0], value);
  else if (key == "src0_sel" || key == "src1_sel")
    select(operands[firstSource + key[3] - '0'], value);
  else if (key == "dst_unused") {
    operands[0].signExtends = value == "UNUSED_SEXT";
    operands[0].keepsOtherBits = value == "UNUSED_PRESERVE";
  } else if (key != "sc0" && key != "sc1" && key != "nt" && key != "glc") // caches are not modelled
    applyDppModifier(instruction, key, value);
}

bool isModifier(const std::string &word) {
  size_t colon = word.find(':');
  for (const char *flag : {"clamp", "sc0", "sc1", "nt", "glc", "row_mirror", "row_half_mirror"})
    if (word == flag)
      return true;
  return colon != std::string::npos && colon < word.find('[');
}

/// The 16-bit operations that exist only with three-operand encoding choose halves by `op_sel`, and
/// leave the other half of their result alone.
void selectHalves(Instruction &instruction, const std::string &name) {
  bool keepsHalf = false;
  for (const char *family :
       {"v_mad_", "v_fma_", "v_div_fixup_", "v_min3_", "v_max3_", "v_med3_", "v_add_i", "v_sub_i"})
    keepsHalf |= name.starts_with(family) && name.ends_with("16");
  if (name.starts_with("v_mad_legacy") || name.find("32_") != std::string::npos)
    keepsHalf = false;
  std::vector<Operand> &operands = instruction.operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    bool high = instruction.opSel >> (i == 0 ? operands.size() - 1 : i - 1) & 1;
    if (high || (i == 0 && keepsHalf))
      select(operands[i], high ? "WORD_1" : "WORD_0");
  }
  if (keepsHalf)
    operands[0].keepsOtherBits = true;
}

void parse(Instruction &instruction, const uint8_t *bytes) {
  std::vector<std::string> words = wordsOf(instruction.text);
  std::string name = words[0];
  for (const char *encoding : {"_e32", "_e64", "_sdwa", "_dpp"})
    unwrap(name, "", encoding);
  auto opcode = opcodes().find(name);
  if (opcode == opcodes().end())
    throw Fault("unknown opcode");
  instruction.run = &opcode->second;
  if (name == "s_waitcnt")
    return;
  if (name == "ds_swizzle_b32") // the pattern is easier to read from its bits
    words = {name, words[1], words[2], "offset:" + std::to_string(bytes[0] | bytes[1] << 8)};

  bool packed = name.starts_with("v_pk_"), carries = name.find("_co_") != std::string::npos;
  instruction.opSelHigh = packed ? 7 : 0;
  for (const std::string &word : std::span(words).subspan(1)) {
    size_t colon = std::min(word.find(':'), word.size());
    if (isModifier(word))
      applyModifier(instruction, word.substr(0, colon),
                    word.substr(std::min(colon + 1, word.size())), carries ? 2 : 1);
    else
      instruction.operands.push_back(parseOperand(word));
  }
  if (!packed && !name.starts_with("v_fma_mix"))
    selectHalves(instruction, name);
  if (name.find("mac_f") != std::string::npos || name.starts_with("v_dot4c"))
    instruction.operands.push_back(parseOperand(words[1]));
  if (name.starts_with("v_div_fmas"))
    instruction.operands.push_back(parseOperand("vcc"));
  if (auto saturating = opcodes().find(name + " clamp");
      instruction.clamps && saturating != opcodes().end()) {
    instruction.run = &saturating->second;
    instruction.clamps = false;
  }
}

} // namespace

std::vector<Instruction> decode(std::span<uint8_t> code) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUDisassembler();
  std::unique_ptr<void, void (*)(void *)> disassembler(
      LLVMCreateDisasmCPU("amdgcn-amd-amdhsa", "gfx942", nullptr, 0, nullptr, nullptr),
      LLVMDisasmDispose);

  std::vector<Instruction> instructions(code.size() / 4);
  std::map<std::string, std::string> problems; // one for each mnemonic
  for (size_t at = 0; at + 4 <= code.size();) {
    char text[256];
    Instruction &instruction = instructions[at / 4];
    instruction.size = LLVMDisasmInstruction(disassembler.get(), &code[at], code.size() - at, at,
                                             text, sizeof text);
    if (instruction.size == 0)
      throw Fault("no valid instruction at offset " + std::to_string(at) + " of .text");
    instruction.text = text + std::strspn(text, " \t");
    try {
      parse(instruction, &code[at]);
    } catch (const std::exception &error) {
      problems[wordsOf(text)[0]] = "\n  " + instruction.text + ": " + error.what();
    }
    at += instruction.size;
  }
  std::string report;
  for (const auto &problem : problems)
    report += problem.second;
  if (!report.empty())
    throw Fault("the interpreter cannot run:" + report);
  return instructions;
}

} // namespace rt::gfx942
