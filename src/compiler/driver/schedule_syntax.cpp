#include "compiler/driver/schedule_syntax.h"

#include "support/text.h"

#include "mlir/Dialect/Linalg/TransformOps/LinalgTransformOps.h"
#include "mlir/Dialect/PDL/IR/PDL.h"
#include "mlir/Dialect/Transform/IR/TransformOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Verifier.h"

#include <array>

using namespace mlir;
using transform::TransformDialect;

namespace rt {
namespace {

/// A list of integers.
struct RenamedAttribute {
  StringLiteral op;
  StringLiteral oldName;
  StringLiteral newName;
  bool becameDense = false;
};

constexpr std::array kRenamedAttributes{
    RenamedAttribute{"transform.structured.pad", "pack_paddings", "nofold_flags"},
    RenamedAttribute{"transform.structured.fuse", "tile_sizes", "static_tile_sizes", true},
    RenamedAttribute{"transform.structured.fuse", "tile_interchange", "static_tile_interchange",
                     true},
};

/// Null if `value` cannot be one of the renamed attribute.
Attribute convertValue(const RenamedAttribute &renamed, Attribute value) {
  auto list = dyn_cast<ArrayAttr>(value);
  if (!list || !llvm::all_of(list, llvm::IsaPred<IntegerAttr>))
    return nullptr;
  if (!renamed.becameDense)
    return list;
  return DenseI64ArrayAttr::get(value.getContext(), extractFromIntegerArrayAttr<int64_t>(list));
}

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

void reviewAttributes(Operation *op) {
  for (NamedAttribute attribute : op->getDiscardableAttrDictionary()) {
    StringRef name = attribute.getName();
    const auto *renamed = llvm::find_if(kRenamedAttributes, [&](const RenamedAttribute &entry) {
      return entry.op == op->getName().getStringRef() && entry.oldName == name;
    });
    Attribute converted = renamed == kRenamedAttributes.end()
                              ? nullptr
                              : convertValue(*renamed, attribute.getValue());
    if (converted) {
      op->removeDiscardableAttr(name);
      op->setAttr(renamed->newName, converted);
    } else if (!name.starts_with("transform.")) {
      std::vector<std::string_view> known;
      for (StringAttr candidate : op->getName().getAttributeNames())
        known.push_back(candidate.getValue());
      emitWarning(op->getLoc()) << op->getName() << " ignores the attribute '" << name << "'"
                                << didYouMean(name, known);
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

/// TransformMonitor sees what a match found only when the next op is applied.
void ensureSuccessor(Operation *match) {
  Operation *next = match->getNextNode();
  if (!next || !next->hasTrait<OpTrait::IsTerminator>() || match->getNumResults() == 0)
    return;
  OpBuilder builder(next);
  transform::NumAssociationsOp::create(
      builder, match->getLoc(),
      transform::ParamType::get(match->getContext(), builder.getI64Type()), match->getResult(0));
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
  if (failed(verify(schedule)))
    return failure();
  schedule.walk([](Operation *op) {
    if (isa<transform::MatchOp, transform::CollectMatchingOp>(op))
      ensureSuccessor(op);
  });
  return success();
}

} // namespace rt
