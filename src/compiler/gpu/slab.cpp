#include "compiler/gpu/slab.h"

#include "compiler/codegen/memory_ops.h"
#include "compiler/dialect/tile_ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace rt::codegen::grid {
namespace {

/// A thread keeps no more offsets than this along an axis.
constexpr int64_t kMostKeptOffsets = 4;
constexpr int64_t kElementsInFlight = 8;
/// From here on, one slab that is copied by single elements matters little.
constexpr int64_t kLongDepth = 256;

bool isKnownMultiple(const Index &number, int64_t factor) {
  return number.constantPart() % factor == 0 && number.known();
}

} // namespace

Operand::Operand(const LoopNest &whole, unsigned access, Loops outer, Loops depth)
    : nest{whole.extents, whole.reduces, {whole.accesses[access]}}, outer(std::move(outer)),
      depth(std::move(depth)) {}

OperandShape Operand::shapeOn(const Machine &machine, bool guessesDepth) const {
  const auto distance = [&](const Loops &loops) {
    return loops.empty() ? HUGE_VAL : nest.distance(0, loops.back());
  };
  const bool isTie = distance(depth) == distance(outer);
  OperandShape shape{bytesOf(element()), isTie ? guessesDepth : distance(depth) < distance(outer),
                     1, machine.widestRun(element())};
  const Loops &inner = shape.depthIsInner ? depth : outer;
  // A stride that is not known is tested when the kernel runs, as is all else that is not known.
  if (inner.empty() || nest.stride(0, inner.back()).known().value_or(1) != 1)
    return shape;
  const Index &extent = nest.extents[inner.back()];
  const bool mayEndInRun = shape.depthIsInner && inner.size() == 1 && extent.known() >= kLongDepth;
  const auto allows = [&](int64_t run) {
    const auto isAligned = [&](unsigned loop) {
      return loop == inner.back() || nest.extents[loop].is(1) ||
             nest.stride(0, loop).known().value_or(0) % run == 0;
    };
    return (mayEndInRun || extent.known().value_or(0) % run == 0) &&
           (machine.limits().loadsUnaligned ||
            llvm::all_of(llvm::seq<unsigned>(nest.extents.size()), isAligned));
  };
  for (shape.deviceRun = shape.sharedRun; !allows(shape.deviceRun);)
    shape.deviceRun /= 2;
  return shape;
}

SlabCopier::SlabCopier(Emitter &emit, Workgroup &workgroup, const Machine &machine, Operand operand,
                       SlabLayout layout, std::optional<uint64_t> padding)
    : emit_(emit), workgroup_(workgroup), operand_(std::move(operand)), layout_(std::move(layout)),
      copier_(layout_.copier(layout_.copyRun)), padding_(padding),
      loadsUnaligned_(machine.limits().loadsUnaligned),
      outer_{operand_.outer, operand_.nest.volume(operand_.outer), layout_.outer, &Step::row},
      depth_{operand_.depth, operand_.nest.volume(operand_.depth), layout_.depth, &Step::column},
      misfit_(misfitOfOperand()) {}

Index SlabCopier::misfitOfOperand() const {
  const int64_t run = layout_.copyRun;
  if (run == 1)
    return 0;
  const Access &access = operand_.nest.accesses.front();
  const unsigned inner = innerAxis().loops.back();
  Index misfit = max(access.strides[inner], 1) - min(access.strides[inner], 1);
  if (loadsUnaligned_)
    return misfit;
  for (unsigned loop : llvm::concat<const unsigned>(outer_.loops, depth_.loops))
    if (loop != inner)
      misfit = misfit + access.strides[loop] % run;
  auto start =
      ir::MisalignmentOp::create(emit_, access.start.base, access.start.offset.value(emit_),
                                 run * layout_.operand.elementBytes);
  return misfit + Index(emit_, start->getResult(0));
}

Index SlabCopier::misfitAt(const Corner &corner) const {
  if (layout_.copyRun == 1)
    return 0;
  const Axis &axis = innerAxis();
  Index rest = operand_.nest.extents[axis.loops.back()] % layout_.copyRun;
  if (axis.loops.size() > 1)
    return misfit_ + rest;
  const Index &first = (layout_.operand.depthIsInner ? corner.depth : corner.outer).first;
  return misfit_ + emit_.selectLess(axis.count, first + axis.size, rest, 0);
}

Pointer SlabCopier::makeTables(const Axis &axis, int64_t copies) const {
  const int64_t offsets = int64_t{1} << llvm::count_if(copier_.placeBits, std::mem_fn(axis.step));
  if (axis.loops.size() < 2 && offsets <= kMostKeptOffsets)
    return {};
  return workgroup_.share(emit_.getIndexType(), copies * axis.size);
}

Pointer SlabCopier::makeOuterTable() const { return makeTables(outer_, 1); }
Pointer SlabCopier::makeDepthTables(int64_t copies) const { return makeTables(depth_, copies); }

void SlabCopier::fillTable(const Axis &axis, const Window &window) const {
  if (!window.table.base)
    return;
  for (int64_t done = 0; done < axis.size; done += workgroup_.threads()) {
    Index entry = workgroup_.thread() + done;
    emit_.ifLess(entry, axis.size, [&] {
      // A table may be for a slab past the end, which is never fetched.
      store(emit_, computeOffset(axis, window.first + entry).value(emit_), window.table + entry);
    });
  }
}

void SlabCopier::fillOuterTable(const Window &window) const { fillTable(outer_, window); }
void SlabCopier::fillDepthTable(const Window &window) const { fillTable(depth_, window); }

Index SlabCopier::positionAlong(const Axis &axis, const Layout &copier, const Index &turn) const {
  return spread(workgroup_.thread(), stepsAlong(axis.step, copier.laneBits)) +
         spread(turn, stepsAlong(axis.step, copier.placeBits));
}

/// What lies past the end is read from the start instead, where a whole run is certain to be.
Index SlabCopier::computeOffset(const Axis &axis, const Index &position) const {
  LoopNest nest = operand_.nest;
  nest.accesses.front().start.offset = 0;
  Index within = isKnownMultiple(axis.count, axis.size)
                     ? position
                     : emit_.selectLess(position, axis.count, position, 0);
  return nest.at(axis.loops, within).accesses.front().start.offset;
}

Pointer SlabCopier::sourceOf(const Corner &corner, const Layout &copier, const Index &turn) const {
  const auto offsetAlong = [&](const Axis &axis, const Window &window) {
    Index position = positionAlong(axis, copier, turn);
    return window.table.base ? Index(emit_, load(emit_, window.table + position))
                             : computeOffset(axis, window.first + position);
  };
  Pointer line = operand_.nest.accesses.front().start + offsetAlong(outer_, corner.outer);
  return line + offsetAlong(depth_, corner.depth);
}

void SlabCopier::storeRun(Run run, const Corner &corner, const Layout &copier, const Index &turn,
                          const Pointer &room) const {
  if (padding_ && !isKnownMultiple(depth_.count, depth_.size)) {
    Value depth = (corner.depth.first + positionAlong(depth_, copier, turn)).value(emit_);
    Value isInside =
        arith::CmpIOp::create(emit_, arith::CmpIPredicate::slt, depth, depth_.count.value(emit_));
    const Run padding = Run::filled(emit_, run.element, run.length, *padding_);
    for (auto [part, instead] : llvm::zip_equal(run.parts, padding.parts))
      part = arith::SelectOp::create(emit_, isInside, part, instead);
  }
  Pointer own = room + spread(workgroup_.thread(), layout_.offsetsOf(copier.laneBits));
  run.store(emit_, own + spread(turn, layout_.offsetsOf(copier.placeBits)));
}

Values SlabCopier::fetch(const Corner &corner, const Index &more) const {
  const auto collect = [&](function_ref<Run(int64_t)> runAt) {
    Values parts;
    for (int64_t turn = 0; turn < placeCount(copier_); ++turn)
      llvm::append_range(parts, runAt(turn).parts);
    return parts;
  };
  const auto loadAll = [&] {
    return collect([&](int64_t turn) {
      return Run::load(emit_, sourceOf(corner, copier_, turn), layout_.copyRun, !loadsUnaligned_);
    });
  };
  const auto loadNothing = [&] {
    return collect(
        [&](int64_t) { return Run::filled(emit_, operand_.element(), layout_.copyRun, 0); });
  };
  Index misfit = misfitAt(corner);
  return emit_.chooseLess(0, emit_.selectLess(misfit, 1, more, 0), loadAll, loadNothing);
}

void SlabCopier::commit(const Values &fetched, const Corner &corner, const Pointer &room) const {
  const auto storeAll = [&] {
    const size_t parts = fetched.size() / placeCount(copier_);
    for (int64_t turn = 0; turn < placeCount(copier_); ++turn)
      storeRun({operand_.element(), layout_.copyRun,
                Values(ArrayRef(fetched).slice(turn * parts, parts))},
               corner, copier_, turn, room);
  };
  emit_.ifLess(misfitAt(corner), 1, storeAll, [&] { copyElements(corner, room); });
}

/// For an operand that turns out to be unaligned, or to end within a run.
void SlabCopier::copyElements(const Corner &corner, const Pointer &room) const {
  const Layout copier = layout_.copier(1);
  // It stays a loop, or its addresses would take registers from the usual case.
  const int64_t atOnce = std::clamp<int64_t>(placeCount(copier) / 4, 1, kElementsInFlight);
  emit_.loop(0, placeCount(copier) / atOnce, 1, [&](const Index &group) {
    const auto runs = llvm::map_to_vector(llvm::seq(atOnce), [&](int64_t i) {
      return Run::load(emit_, sourceOf(corner, copier, group * atOnce + i), 1);
    });
    for (int64_t i = 0; i < atOnce; ++i)
      storeRun(runs[i], corner, copier, group * atOnce + i, room);
  });
}

} // namespace rt::codegen::grid
