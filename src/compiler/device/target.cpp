#include "compiler/device/target.h"

#include "compiler/device/built_in_targets.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace rt::device {
namespace {

constexpr StringLiteral kTargetAttr = "rt.gpu_target";
constexpr StringLiteral kMatrixUnitsAttr = "rt.matrix_units";

StringAttr outermostText(Operation *op, StringRef name) {
  while (Operation *parent = op->getParentOp())
    op = parent;
  return op->getAttrOfType<StringAttr>(name);
}

StringAttr targetNameOf(Operation *op) { return outermostText(op, kTargetAttr); }

/// Null if `op` has none.
Type unsupportedNumberIn(Operation *op, const Target &target) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  for (Type type : types) {
    while (auto shaped = dyn_cast<ShapedType>(type))
      type = shaped.getElementType();
    if (isa<IntegerType, FloatType, ComplexType>(type) && !target.supports(type))
      return type;
  }
  return nullptr;
}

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
  StringAttr name = targetNameOf(op);
  std::string why;
  return name ? createTarget(name.getValue(), why) : nullptr;
}

void attachTarget(ModuleOp module, StringRef name) {
  module->setAttr(kTargetAttr, StringAttr::get(module.getContext(), name));
}

void allowMatrixUnits(ModuleOp module, StringRef which) {
  module->setAttr(kMatrixUnitsAttr, StringAttr::get(module.getContext(), which));
}

std::optional<MatrixUnit> allowedMatrixUnit(Operation *op, const Target &target,
                                            MatrixElement element) {
  const StringAttr option = outermostText(op, kMatrixUnitsAttr);
  const StringRef which = option ? option.getValue() : "verified";
  std::optional<MatrixUnit> unit = target.matrixUnit(element);
  return unit && which != "none" && (unit->isVerified || which == "all") ? unit : std::nullopt;
}

LogicalResult refuseUnsupportedTypes(Operation *code, const Target &target) {
  const WalkResult result = code->walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
    const Type number = unsupportedNumberIn(op, target);
    // A vendor's op may take types that no other op does.
    if (!number || !target.obstacleIn(op))
      return WalkResult::advance();
    return emitError(op->getLoc()) << "'" << op->getName() << "' uses the type " << number
                                   << ", which the target " << targetNameOf(op).getValue()
                                   << " does not support; use another type, or compile for the CPU";
  });
  return failure(result.wasInterrupted());
}

} // namespace rt::device
