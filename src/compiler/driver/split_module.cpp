#include "compiler/driver/split_module.h"

#include "compiler/stages.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace rt {
namespace {

/// Some tens of milliseconds of work, next to which the copying is slight.
constexpr size_t kPartInstructions = 1000;
/// Each part starts as a copy of all declarations, so their number must not grow with the module.
constexpr size_t kMaxParts = 32;

size_t kernelInstructions(const Module &module) {
  size_t count = 0;
  for (const Function &function : module)
    if (function.hasFnAttribute(kKernelAttr))
      count += function.getInstructionCount();
  return count;
}

/// Definitions that move to another module together.
struct Part {
  SmallVector<Function *> kernels;
  /// With the tasks and texts that they use. Another part may have a copy of those.
  SetVector<const Value *> members;
  size_t instructions = 0;
};

/// Nothing if the kernel reaches a definition that must exist only once.
std::optional<SetVector<const Value *>> closureOf(const Function &kernel) {
  SetVector<const Value *> found;
  found.insert(&kernel);
  auto addOperands = [&](const User &user) {
    for (const Value *operand : user.operands())
      if (isa<Constant>(operand) && !isa<ConstantData>(operand))
        found.insert(operand);
  };
  for (size_t next = 0; next < found.size(); ++next) {
    const auto *global = dyn_cast<GlobalValue>(found[next]);
    if (global && global->isDeclaration())
      continue;
    const auto *function = dyn_cast<Function>(found[next]);
    const auto *variable = dyn_cast<GlobalVariable>(found[next]);
    if (global &&
        !(global->hasLocalLinkage() && (function || (variable && variable->isConstant()))))
      return std::nullopt;
    addOperands(*cast<User>(found[next]));
    if (function)
      for_each(instructions(*function), addOperands);
  }
  return found;
}

bool isOutermostKernel(const Function &function) {
  return function.hasFnAttribute(kKernelAttr) && any_of(function.users(), [](const User *user) {
           const auto *call = dyn_cast<Instruction>(user);
           return call && !call->getFunction()->hasFnAttribute(kKernelAttr);
         });
}

std::vector<Part> planParts(Module &module) {
  const size_t limit = std::max(kPartInstructions, kernelInstructions(module) / kMaxParts);
  std::vector<Part> parts;
  for (Function &function : module) {
    auto closure = isOutermostKernel(function) ? closureOf(function) : std::nullopt;
    if (!closure)
      continue;
    if (parts.empty() || parts.back().instructions >= limit)
      parts.emplace_back();
    Part &part = parts.back();
    part.kernels.push_back(&function);
    for (const Value *member : *closure)
      if (part.members.insert(member) && isa<Function>(member))
        part.instructions += cast<Function>(member)->getInstructionCount();
  }
  // The largest first, so that the threads finish together.
  std::sort(parts.begin(), parts.end(),
            [](const Part &a, const Part &b) { return a.instructions > b.instructions; });
  return parts;
}

void shareBetweenObjects(Function &function) {
  function.setLinkage(GlobalValue::ExternalLinkage);
  function.setVisibility(GlobalValue::HiddenVisibility);
}

std::string copyAsBitcode(const Module &module, const Part &part) {
  ValueToValueMapTy copies;
  std::unique_ptr<Module> copy = CloneModule(
      module, copies, [&](const GlobalValue *global) { return part.members.contains(global); });
  for (Function *kernel : part.kernels)
    shareBetweenObjects(*cast<Function>(copies[kernel]));
  for (GlobalValue &global : make_early_inc_range(copy->global_values()))
    if (global.isDeclaration() && global.use_empty())
      global.eraseFromParent();
  std::string bitcode;
  raw_string_ostream stream(bitcode);
  WriteBitcodeToFile(*copy, stream);
  return bitcode;
}

} // namespace

bool isWorthSplitting(const Module &module) {
  return kernelInstructions(module) >= 3 * kPartInstructions &&
         count_if(module, isOutermostKernel) > 1 && module.alias_empty() &&
         module.getModuleInlineAsm().empty();
}

std::vector<std::string> splitOffKernels(Module &module) {
  const std::vector<Part> parts = planParts(module);
  std::vector<std::string> bitcodes;
  bitcodes.reserve(parts.size());
  for (const Part &part : parts)
    bitcodes.push_back(copyAsBitcode(module, part));
  // Their tasks are now dead, which the optimizer will see.
  for (const Part &part : parts)
    for (Function *kernel : part.kernels) {
      kernel->deleteBody();
      shareBetweenObjects(*kernel);
    }
  return bitcodes;
}

} // namespace rt
