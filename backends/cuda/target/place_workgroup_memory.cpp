// Moves a kernel's workgroup memory into one array whose size the launch gives, if it is more than
// a kernel may declare.
//
//   @a = addrspace(3) global [40960 x i8]; @b = ...  ==>  @rt_launch_memory, and that + 40960

#include "rewrites.h"

#include "compiler/device/llvm_target.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/IR/ReplaceConstant.h"

using namespace llvm;

namespace rt::backends::cuda {
namespace {

bool isUsedIn(const Value &value, const Function &kernel) {
  return any_of(value.users(), [&](const User *user) {
    const auto *instruction = dyn_cast<Instruction>(user);
    return instruction ? instruction->getFunction() == &kernel : isUsedIn(*user, kernel);
  });
}

GlobalVariable *launchMemoryOf(Module &module) {
  constexpr StringLiteral kName = "rt_launch_memory";
  if (GlobalVariable *known = module.getNamedGlobal(kName))
    return known;
  return new GlobalVariable(module, ArrayType::get(Type::getInt8Ty(module.getContext()), 0),
                            /*isConstant=*/false, GlobalValue::ExternalLinkage, nullptr, kName,
                            nullptr, GlobalValue::NotThreadLocal, device::kWorkgroupSpace);
}

} // namespace

Error placeWorkgroupMemory(Function &kernel, const Chip &chip) {
  Module &module = *kernel.getParent();
  const DataLayout &layout = module.getDataLayout();
  MapVector<GlobalVariable *, uint64_t> offsets;
  uint64_t bytes = 0;
  Align widest;
  for (GlobalVariable &buffer : module.globals()) {
    if (buffer.getAddressSpace() != device::kWorkgroupSpace || !isUsedIn(buffer, kernel))
      continue;
    widest = std::max(widest, layout.getPreferredAlign(&buffer));
    bytes = offsets[&buffer] = alignTo(bytes, widest);
    bytes += layout.getTypeAllocSize(buffer.getValueType());
  }
  // The driver may lay the declared buffers out in any order.
  if (bytes + widest.value() * offsets.size() <= uint64_t{kMostDeclaredWorkgroupBytes})
    return Error::success();
  if (bytes > static_cast<uint64_t>(chip.workgroupMemoryKiB) << 10)
    return createStringError("the kernel " + kernel.getName() + " needs " + Twine(bytes) +
                             " bytes of workgroup memory, and " + StringRef(chip.name) + " has " +
                             Twine(chip.workgroupMemoryKiB << 10));

  GlobalVariable *memory = launchMemoryOf(module);
  memory->setAlignment(std::max(widest, memory->getAlign().valueOrOne()));
  IRBuilder<> builder(module.getContext());
  for (auto [buffer, offset] : offsets) {
    convertUsersOfConstantsToInstructions({buffer}, &kernel);
    buffer->replaceUsesWithIf(builder.CreateConstGEP1_64(builder.getInt8Ty(), memory, offset),
                              [&](Use &use) {
                                const auto *user = dyn_cast<Instruction>(use.getUser());
                                return user && user->getFunction() == &kernel;
                              });
    if (buffer->use_empty())
      buffer->eraseFromParent();
  }
  module.appendModuleInlineAsm(
      (StringRef(kLaunchMemoryNote) + kernel.getName() + " " + Twine(bytes)).str());
  return Error::success();
}

} // namespace rt::backends::cuda
