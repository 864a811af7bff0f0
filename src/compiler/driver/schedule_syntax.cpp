#include "compiler/driver/schedule_syntax.h"

#include "mlir/Dialect/PDL/IR/PDL.h"
#include "mlir/Dialect/Transform/IR/TransformOps.h"
#include "mlir/IR/Verifier.h"

#include <array>

using namespace mlir;
using transform::TransformDialect;

namespace rt {
namespace {

struct RenamedAttribute {
  StringLiteral op;
  StringLiteral oldName;
  StringLiteral newName;
};

constexpr std::array kRenamedAttributes{
    RenamedAttribute{"transform.structured.pad", "pack_paddings", "nofold_flags"},
};

bool isScheduleOp(Operation &op) {
  if (auto module = dyn_cast<ModuleOp>(op))
    return !module.getBody()->empty() && llvm::all_of(*module.getBody(), isScheduleOp);
  return isa_and_nonnull<TransformDialect, pdl::PDLDialect>(op.getDialect());
}

void moveScheduleOps(ModuleOp from, ModuleOp to) {
  from->removeAttr(TransformDialect::kWithNamedSequenceAttrName);
  for (Operation &op : llvm::make_early_inc_range(*from.getBody())) {
    if (isScheduleOp(op))
      op.moveBefore(to.getBody(), to.getBody()->end());
    else if (auto nested = dyn_cast<ModuleOp>(op))
      moveScheduleOps(nested, to);
  }
}

/// The op's own attribute that `name` is most likely a slip for, if any.
StringRef nearestAttribute(Operation *op, StringRef name) {
  StringRef nearest;
  unsigned leastDistance = 4;
  for (StringAttr candidate : op->getName().getAttributeNames()) {
    unsigned distance = name.edit_distance(candidate);
    if (distance < leastDistance) {
      nearest = candidate;
      leastDistance = distance;
    }
  }
  return nearest;
}

void reviewAttributes(Operation *op) {
  for (NamedAttribute attribute : op->getDiscardableAttrDictionary()) {
    StringRef name = attribute.getName();
    const auto *renamed = llvm::find_if(kRenamedAttributes, [&](const RenamedAttribute &entry) {
      return entry.op == op->getName().getStringRef() && entry.oldName == name;
    });
    if (renamed != kRenamedAttributes.end()) {
      op->removeDiscardableAttr(name);
      op->setAttr(renamed->newName, attribute.getValue());
    } else if (!name.starts_with("transform.")) {
      InFlightDiagnostic warning = emitWarning(op->getLoc());
      warning << op->getName() << " ignores the attribute '" << name << "'";
      if (StringRef nearest = nearestAttribute(op, name); !nearest.empty())
        warning << "; did you mean '" << nearest << "'?";
    }
  }
}

/// Marks each argument that is neither `readonly` nor `consumed` by what the body does with it.
void annotateArguments(transform::NamedSequenceOp sequence) {
  llvm::SmallDenseSet<unsigned> consumed;
  if (!sequence.isExternal())
    transform::getConsumedBlockArguments(sequence.getBody().front(), consumed);
  for (unsigned index = 0; index < sequence.getNumArguments(); ++index) {
    // A common misspelling, which MLIR passes over in silence.
    bool isReadOnly = static_cast<bool>(sequence.removeArgAttr(index, "transform.read_only"));
    if (sequence.getArgAttr(index, TransformDialect::kArgReadOnlyAttrName) ||
        sequence.getArgAttr(index, TransformDialect::kArgConsumedAttrName) ||
        (sequence.isExternal() && !isReadOnly))
      continue;
    sequence.setArgAttr(index,
                        consumed.contains(index) ? TransformDialect::kArgConsumedAttrName
                                                 : TransformDialect::kArgReadOnlyAttrName,
                        UnitAttr::get(sequence.getContext()));
  }
}

} // namespace

OwningOpRef<ModuleOp> splitOffSchedule(ModuleOp file) {
  OwningOpRef<ModuleOp> schedule = ModuleOp::create(file.getLoc());
  moveScheduleOps(file, *schedule);
  if (schedule->getBody()->empty())
    return nullptr;
  return schedule;
}

LogicalResult repairSchedule(ModuleOp schedule) {
  schedule.walk([](Operation *op) {
    if (isa<ModuleOp>(op))
      op->setAttr(TransformDialect::kWithNamedSequenceAttrName, UnitAttr::get(op->getContext()));
    else if (isa_and_nonnull<TransformDialect>(op->getDialect()))
      reviewAttributes(op);
  });
  schedule.walk(annotateArguments);
  return verify(schedule);
}

} // namespace rt
