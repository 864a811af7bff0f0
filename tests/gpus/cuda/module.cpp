#include "module.h"

#include <algorithm>

namespace rt::ptx {
namespace {

int parseHeader(Tokens &tokens, int capability) {
  tokens.expect(".version");
  tokens.take();
  tokens.expect(".target");
  const std::string target(tokens.take());
  const size_t digits = std::string_view("sm_").size();
  if (!target.starts_with("sm_") || target.size() == digits ||
      target.find_first_not_of("0123456789", digits) != std::string::npos ||
      std::stoi(target.substr(digits)) > capability)
    throw Fault("the device cannot run code for '" + target + "'");
  tokens.expect(".address_size");
  tokens.expect("64");
  return std::stoi(target.substr(digits));
}

} // namespace

Module::Module(DeviceMemory &memory, std::string_view text, int capability) {
  Tokens tokens(text);
  try {
    parse(tokens, memory, capability);
  } catch (const Fault &fault) {
    throw Fault("line " + std::to_string(tokens.lineNumber()) + ": " + fault.what());
  }
}

void Module::parse(Tokens &tokens, DeviceMemory &memory, int capability) {
  target = parseHeader(tokens, capability);
  ModuleScope scope;
  while (!tokens.peek().empty()) {
    tokens.takeIf(".visible");
    if (tokens.takeIf(".entry")) {
      Kernel kernel = Kernel::parse(tokens, scope);
      const std::string name = kernel.name;
      kernels.emplace(name, std::move(kernel));
      continue;
    }
    if (tokens.takeIf(".global")) {
      Variable variable = Variable::parse(tokens);
      const size_t start = variable.alignment; // and so aligned no better than that
      const test_gpus::Block &block = globals_.emplace_back(memory, start + variable.bytes);
      variable.initialBytes.resize(variable.bytes);
      std::ranges::copy(variable.initialBytes, block.bytes + start);
      scope.globalAddresses[variable.name] = block.address + start;
    } else {
      tokens.takeIf(".extern");
      tokens.expect(".shared");
      const Variable variable = Variable::parse(tokens);
      scope.shared[variable.name] = variable;
    }
    tokens.expect(";");
  }
}

} // namespace rt::ptx
