// Decodes a kernel's text, once.

#include "kernel.h"

#include "opcodes.h"

#include <algorithm>
#include <charconv>

namespace rt::ptx {
namespace {

constexpr size_t kMostParameterBytes = 4096;
constexpr size_t kMostLocalBytes = 512 << 10;

size_t alignUp(size_t offset, size_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

size_t bytesOf(std::string_view type) {
  size_t bits = 0;
  if (type.size() > 2)
    std::from_chars(type.data() + 2, type.data() + type.size(), bits);
  if (bits < 8)
    throw Fault("unknown type '" + std::string(type) + "'");
  return bits / 8;
}

/// Drops the parts of an access's name that only say where it goes, and who is to see it.
std::string takeMemoryModifiers(std::string_view opcode, Instruction &instruction) {
  static constexpr std::pair<std::string_view, Space> kSpaces[] = {{".global", Space::Global},
                                                                   {".shared", Space::Shared},
                                                                   {".local", Space::Local},
                                                                   {".param", Space::Parameter}};
  static constexpr std::string_view kOrderings[] = {
      ".volatile", ".relaxed", ".acquire", ".release", ".acq_rel", ".sc", ".cta", ".gpu", ".sys"};
  const std::string_view head = opcode.substr(0, opcode.find('.'));
  if (head != "ld" && head != "st" && head != "atom" && head != "fence")
    return std::string(opcode);
  std::string name(head);
  for (std::string_view rest = opcode.substr(head.size()); !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find('.', 1));
    rest.remove_prefix(part.size());
    const auto *named = std::ranges::find(kSpaces, part, [](auto pair) { return pair.first; });
    if (named != std::end(kSpaces))
      instruction.space = named->second;
    else if (std::ranges::find(kOrderings, part) != std::end(kOrderings))
      instruction.isOrdered = true;
    else if (part != ".nc")
      name += part;
  }
  return name;
}

class KernelParser {
public:
  KernelParser(Tokens &tokens, const ModuleScope &scope) : tokens_(tokens), scope_(scope) {
    uint32_t next = 0;
    for (const char *name : {"%tid", "%ntid", "%ctaid", "%nctaid"})
      for (const char *axis : {".x", ".y", ".z"})
        registers_[std::string(name) + axis] = next++;
    registers_["%laneid"] = Lane;
    registers_["_"] = Sink;
  }

  Kernel parse() {
    kernel_.name = tokens_.take();
    parseParameters();
    parseLimits();
    parseBlock();
    for (const auto &[index, label] : branches_) {
      const auto found = labels_.find(label);
      if (found == labels_.end())
        throw Fault("unknown label '" + std::string(label) + "'");
      kernel_.code[index].offset = static_cast<int64_t>(found->second);
    }
    if (kernel_.staticSharedBytes() > kMostStaticSharedBytes)
      throw Fault(kernel_.name + " uses too much shared data");
    if (kernel_.localBytes > kMostLocalBytes)
      throw Fault(kernel_.name + " uses too much local data");
    return std::move(kernel_);
  }

private:
  void parseParameters() {
    size_t end = 0;
    tokens_.expect("(");
    for (; tokens_.takeIf(".param"); tokens_.takeIf(",")) {
      const size_t bytes = bytesOf(tokens_.take()), offset = alignUp(end, bytes);
      while (tokens_.peek().starts_with('.') || tokens_.isAtNumber())
        tokens_.take(); // what a pointer points at
      nameConstant(tokens_.take(), offset);
      kernel_.parameters.push_back({offset, bytes});
      end = offset + bytes;
    }
    tokens_.expect(")");
    if (end > kMostParameterBytes)
      throw Fault(kernel_.name + " uses too much parameter space");
  }

  void parseLimits() {
    while (!tokens_.takeIf("{")) {
      const std::string_view directive = tokens_.take();
      uint64_t product = tokens_.takeNumber();
      while (tokens_.takeIf(","))
        product *= tokens_.takeNumber();
      if (directive == ".maxntid")
        kernel_.mostThreads = product;
      else if (directive != ".minnctapersm")
        throw Fault("unknown directive '" + std::string(directive) + "'");
    }
  }

  /// From after the opening brace.
  void parseBlock() {
    while (!tokens_.takeIf("}")) {
      const std::string_view first = tokens_.take();
      if (first == "{")
        parseBlock();
      else if (first.starts_with('.'))
        parseDirective(first);
      else if (tokens_.takeIf(":"))
        labels_[first] = kernel_.code.size();
      else
        parseInstruction(first);
    }
  }

  void parseDirective(std::string_view directive) {
    if (directive == ".reg") {
      tokens_.take();
      do
        declareRegisters(std::string(tokens_.take()));
      while (tokens_.takeIf(","));
    } else if (directive == ".shared") {
      nameShared(Variable::parse(tokens_));
    } else if (directive == ".local") {
      const Variable variable = Variable::parse(tokens_);
      // Not at 0, which is aligned to everything.
      const size_t offset = alignUp(std::max<size_t>(kernel_.localBytes, 1), variable.alignment);
      nameConstant(variable.name, offset);
      kernel_.localBytes = offset + variable.bytes;
    } else if (directive == ".pragma") {
      while (tokens_.peek() != ";")
        tokens_.take();
    } else {
      throw Fault("unknown directive '" + std::string(directive) + "'");
    }
    tokens_.expect(";");
  }

  void declareRegisters(const std::string &name) {
    if (!tokens_.takeIf("<")) {
      registers_[name] = kernel_.registerCount++;
      return;
    }
    for (uint64_t i = 0, count = tokens_.takeNumber(); i < count; ++i)
      registers_[name + std::to_string(i)] = kernel_.registerCount++;
    tokens_.expect(">");
  }

  uint32_t constant(uint64_t value) {
    const auto [entry, isNew] = kernel_.constants.try_emplace(value, kernel_.registerCount);
    kernel_.registerCount += isNew;
    return entry->second;
  }
  uint32_t nameConstant(std::string_view name, uint64_t value) {
    return registers_[std::string(name)] = constant(value);
  }
  uint32_t nameShared(const Variable &variable) {
    const size_t index = variable.bytes != 0 ? kernel_.shared.size() : 0;
    kernel_.shared.resize(std::max(kernel_.shared.size(), index + 1));
    kernel_.shared[index] = {variable.alignment, std::vector<uint8_t>(variable.bytes)};
    return nameConstant(variable.name, ((index + 1) << kSharedVariableBits) + variable.alignment);
  }

  uint32_t parseValue() {
    if (tokens_.isAtNumber())
      return constant(tokens_.takeNumber());
    const std::string name(tokens_.take());
    if (auto found = registers_.find(name); found != registers_.end())
      return found->second;
    if (auto found = scope_.globalAddresses.find(name); found != scope_.globalAddresses.end())
      return nameConstant(name, found->second);
    if (auto found = scope_.shared.find(name); found != scope_.shared.end())
      return nameShared(found->second);
    throw Fault("unknown symbol '" + name + "'");
  }

  /// A move to or from a vector is an instruction of its own, so it adds to `name`.
  void parseOperand(Instruction &instruction, std::string &name) {
    std::vector<uint32_t> &operands = instruction.operands;
    const size_t before = operands.size();
    if (tokens_.takeIf("{")) {
      do
        operands.push_back(parseValue());
      while (tokens_.takeIf(","));
      tokens_.expect("}");
      if (name.starts_with("mov."))
        name += (before == 0 ? ".split" : ".join") + std::to_string(operands.size() - before);
    } else if (tokens_.takeIf("[")) {
      operands.push_back(parseValue());
      if (tokens_.takeIf("+"))
        instruction.offset = static_cast<int64_t>(tokens_.takeNumber());
      tokens_.expect("]");
    } else {
      operands.push_back(parseValue());
    }
  }

  void parseInstruction(std::string_view first) {
    Instruction instruction;
    std::string_view word = first;
    if (first == "@") {
      instruction.isGuarded = true;
      instruction.guardValue = !tokens_.takeIf("!");
      instruction.guard = parseValue();
      word = tokens_.take();
    }
    std::string name = takeMemoryModifiers(word, instruction);
    if (name == "bra" || name == "bra.uni") {
      branches_.emplace_back(kernel_.code.size(), tokens_.take());
    } else if (tokens_.peek() != ";") {
      do
        parseOperand(instruction, name);
      while (tokens_.takeIf(","));
    }
    instruction.text.assign(first.data(), tokens_.peek().data());
    const Opcode *opcode = Opcodes::all().find(name);
    if (!opcode || opcode->operandCount != instruction.operands.size())
      throw Fault("unknown instruction '" + instruction.text + "'");
    tokens_.expect(";");
    instruction.run = opcode->run;
    instruction.flow = opcode->flow;
    kernel_.code.push_back(std::move(instruction));
  }

  Tokens &tokens_;
  const ModuleScope &scope_;
  Kernel kernel_;
  std::unordered_map<std::string, uint32_t> registers_;
  std::unordered_map<std::string_view, size_t> labels_;
  std::vector<std::pair<size_t, std::string_view>> branches_;
};

} // namespace

Variable Variable::parse(Tokens &tokens) {
  Variable variable;
  if (tokens.takeIf(".align"))
    variable.alignment = tokens.takeNumber();
  const size_t elementBytes = variable.bytes = bytesOf(tokens.take());
  variable.alignment = std::max(variable.alignment, elementBytes);
  variable.name = tokens.take();
  if (tokens.takeIf("[")) {
    variable.bytes *= tokens.isAtNumber() ? tokens.takeNumber() : 0;
    tokens.expect("]");
  }
  if (!tokens.takeIf("="))
    return variable;
  const bool isList = tokens.takeIf("{");
  do {
    const uint64_t value = tokens.takeNumber();
    for (size_t i = 0; i < elementBytes; ++i)
      variable.initialBytes.push_back(value >> 8 * i);
  } while (tokens.takeIf(","));
  if (isList)
    tokens.expect("}");
  if (variable.initialBytes.size() > variable.bytes)
    throw Fault(variable.name + " has too many values");
  return variable;
}

Kernel Kernel::parse(Tokens &tokens, const ModuleScope &scope) {
  return KernelParser(tokens, scope).parse();
}

size_t Kernel::staticSharedBytes() const {
  size_t bytes = 0;
  for (const SharedVariable &variable : shared)
    bytes += variable.bytes.size();
  return bytes;
}

} // namespace rt::ptx
