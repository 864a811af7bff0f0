#include "compiler/device/target.h"

using namespace mlir;

namespace rt::device {
namespace {

constexpr StringLiteral kTargetAttr = "rt.gpu_target";

} // namespace

std::unique_ptr<Target> createTarget(StringRef name, std::string &why) {
  why = "no backend compiles for '" + name.str() + "'";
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
