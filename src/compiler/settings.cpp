#include "compiler/settings.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace rt {
namespace {

constexpr StringLiteral kSettingsAttr = "rt.settings";

template <typename SettingsT, typename Visitor>
void forEachField(SettingsT &settings, Visitor visit) {
  visit("vector_bytes", settings.cpu.vectorBytes);
  visit("vector_registers", settings.cpu.vectorRegisters);
  visit("fma", settings.cpu.hasFma);
  visit("masks", settings.cpu.hasMasks);
  visit("word_dot", settings.cpu.hasWordDot);
  visit("byte_dot", settings.cpu.hasByteDot);
  visit("bf16_dot", settings.cpu.hasBf16Dot);
  visit("l1_bytes", settings.cpu.l1Bytes);
  visit("l2_bytes", settings.cpu.l2Bytes);
  visit("strict_fp", settings.strictFp);
  visit("checks", settings.checks);
  visit("reference", settings.reference);
  visit("scheduled", settings.scheduled);
  visit("subgroup_size", settings.subgroupSize);
}

} // namespace

Settings Settings::of(Operation *op) {
  while (Operation *parent = op->getParentOp())
    op = parent;
  Settings settings;
  if (auto stored = op->getAttrOfType<DictionaryAttr>(kSettingsAttr))
    forEachField(settings, [&](StringRef name, auto &field) {
      if (auto value = stored.getAs<IntegerAttr>(name))
        field = value.getValue().getSExtValue();
    });
  return settings;
}

void Settings::attachTo(ModuleOp module) const {
  Builder builder(module);
  NamedAttrList stored;
  forEachField(*this, [&](StringRef name, int64_t field) {
    stored.set(name, builder.getI64IntegerAttr(field));
  });
  module->setAttr(kSettingsAttr, stored.getDictionary(module.getContext()));
}

} // namespace rt
