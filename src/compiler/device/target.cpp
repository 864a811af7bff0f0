#include "compiler/device/target.h"

#include "compiler/device/built_in_targets.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace rt::device {
namespace {

constexpr StringLiteral kTargetAttr = "rt.gpu_target";

} // namespace

std::unique_ptr<Target> createTarget(StringRef name, std::string &why) {
  const auto [prefix, chip] = name.split(':');
  SmallVector<std::string> known;
  for (const TargetFamily &family : builtInTargets()) {
    known.push_back((family.backend + ":" + family.chips.front()).str());
    if (prefix != family.backend && prefix != family.imageFormat)
      continue;
    if (llvm::is_contained(family.chips, chip))
      return family.create(chip);
    why = ("unknown chip '" + chip + "' for " + prefix + "; the known ones are ").str() +
          llvm::join(family.chips, ", ");
    return nullptr;
  }
  why = "no backend compiles for '" + name.str() + "'; GPU targets look like " +
        llvm::join(known, " or ");
  return nullptr;
}

std::unique_ptr<Target> targetOf(Operation *op) {
  while (Operation *parent = op->getParentOp())
    op = parent;
  auto name = op->getAttrOfType<StringAttr>(kTargetAttr);
  std::string why;
  return name ? createTarget(name.getValue(), why) : nullptr;
}

void attachTarget(ModuleOp module, StringRef name) {
  module->setAttr(kTargetAttr, StringAttr::get(module.getContext(), name));
}

} // namespace rt::device
