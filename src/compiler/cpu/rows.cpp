#include "compiler/cpu/rows.h"

#include "compiler/cpu/contraction.h"
#include "compiler/cpu/packing.h"
#include "compiler/cpu/reduction.h"
#include "compiler/cpu/tasks.h"

using namespace mlir;

namespace rt::codegen::cpu {
namespace {

/// An element of an input, of a temporary and of an output, and room to spare.
constexpr int64_t kBytesPerRowElement = 16;
constexpr double kSlowPartCycles = 10;
/// Whole tiles of most heights.
constexpr int64_t kProductBlockRows = 24;

class RowBlockEmitter {
public:
  explicit RowBlockEmitter(const KernelBody &body)
      : body_(body), emit_(body.emit), parts_(body.parts),
        extents_(extentsOf(parts_.front().nest(), body.rowLoops(0))) {
    // Tiles are chosen for a whole block, though the last may be shorter.
    Box block{SmallVector<Index>(extents_.size(), 0), SmallVector<Index>(extents_.size(), 1)};
    block.counts.back() = min(extents_.back().known().value_or(INT64_MAX), kProductBlockRows);
    for (auto [number, part] : llvm::enumerate(parts_)) {
      const Loops &rows = body.rowLoops(number);
      products_.push_back(planContractionOfRows(part, block.cut(part.nest(), rows), rows.back(),
                                                emit_.settings.cpu));
    }
  }

  void emit() {
    bool hasProducts = llvm::any_of(products_, [](const auto &plan) { return plan.has_value(); });
    Index blockRows =
        hasProducts ? kProductBlockRows
                    : max(emit_.settings.cpu.l1Bytes / kBytesPerRowElement / body_.rowLength(), 1);
    blockRows_ = min(blockRows, extents_.back());
    if (!hasProducts)
      return emitTasks(sidesOfEqualWork(blockRows));
    // A single row, as when text is generated, would not repay the packing.
    emit_.ifLess(
        1, extents_.back(), [&] { emitTasks(sidesAroundPanels()); },
        [&] {
          products_.assign(parts_.size(), std::nullopt);
          blockRows_ = extents_.back() = 1;
          emitTasks(sidesOfEqualWork(1));
        });
  }

private:
  void emitTasks(ArrayRef<Index> sides) {
    forEachBox(emit_, extents_, sides, [&](const Box &box) {
      SmallVector<Pointer> rooms(body_.temporaries.size());
      SmallVector<Scratch> needs;
      for (auto [room, temporary] : llvm::zip_equal(rooms, body_.temporaries))
        needs.push_back(
            {room, getElementTypeOrSelf(temporary), blockRows_ * body_.rowSizeOf(temporary)});
      panels_.assign(parts_.size(), {});
      for (auto [room, plan] : llvm::zip_equal(panels_, products_))
        if (plan)
          needs.push_back(
              {room, plan->nest.accesses[plan->right].start.element, packedSizeOf(*plan)});
      emit_.withScratch(needs, [&] {
        for (auto [room, temporary] : llvm::zip_equal(rooms, body_.temporaries))
          temporaries_[temporary] = room;
        emitBox(box);
      });
    });
  }

  SmallVector<Index> sidesOfEqualWork(const Index &blockRows) const {
    double cycles = 0;
    for (const Formula &part : parts_)
      cycles += part.cyclesPerOutput() / static_cast<double>(part.width());
    return boxSides(extents_, max(pointsPerTask(body_.rowLength(), cycles), blockRows), 1);
  }

  /// Each task packs its own panels, so rows that share them are parted only to balance threads.
  SmallVector<Index> sidesAroundPanels() const {
    Index lines = 1;
    for (const Index &extent : ArrayRef(extents_).drop_back())
      lines = lines * extent;
    Index threads = emit_.threadCount();
    Index uneven = emit_.selectLess(0, lines % threads, threads, 1);
    Index pieces = emit_.selectLess(lines, threads * kTasksPerThread, uneven, 1);
    SmallVector<Index> sides(extents_.size(), 1);
    sides.back() = roundUp(ceilDiv(extents_.back(), pieces), kProductBlockRows);
    return sides;
  }

  void emitBox(const Box &box) {
    // A nest of the row loops alone, whose accesses count them.
    size_t rank = box.counts.size();
    LoopNest rows{box.counts, SmallVector<bool>(rank, false), {}};
    for (size_t loop = 0; loop < rank; ++loop)
      rows.accesses[rows.addAccess({{}, {}, box.begins[loop]})].strides[loop] = 1;
    forEachPoint(emit_, rows, llvm::to_vector(llvm::seq<unsigned>(rank - 1)),
                 [&](const LoopNest &at) {
                   Box line{{}, SmallVector<Index>(rank, 1)};
                   for (const Access &counter : at.accesses)
                     line.begins.push_back(counter.start.offset);
                   emitLine(line, box.counts.back());
                 });
  }

  /// Runs `count` rows that differ in the last row loop only, from `first` on.
  void emitLine(const Box &first, const Index &count) {
    for (size_t part = 0; part < parts_.size(); ++part)
      if (products_[part])
        emitPackingOfAll(emit_, productOn(part, first), panels_[part]);
    Index blocks = ceilDiv(count, blockRows_);
    bool even = (blocks * blockRows_).sameAs(count);
    emit_.loop(0, blocks, 1, [&](const Index &number) {
      Box block = first;
      block.begins.back() = block.begins.back() + number * blockRows_;
      block.counts.back() = even ? blockRows_ : min(blockRows_, count - number * blockRows_);
      for (auto [part, formula] : llvm::enumerate(parts_)) {
        if (products_[part])
          emitProduct(part, block);
        else
          emitLoops(emit_, formula, withPrefetching(part, block), Threading::Serial);
      }
    });
  }

  /// A part that is slow for its arithmetic fetches what the others will stream through next.
  LoopNest withPrefetching(size_t part, const Box &block) const {
    LoopNest nest = nestOn(part, block);
    const Formula &slow = parts_[part];
    if (slow.cyclesPerOutput() < kSlowPartCycles || body_.kernel.parts[part].reduces())
      return nest;
    auto same = [](const Index &a, const Index &b) { return a.known() == b.known(); };
    unsigned row = body_.rowLoops(part).back();
    for (auto [number, other] : llvm::enumerate(parts_)) {
      if (number == part || body_.rowLoops(number) != body_.rowLoops(part) ||
          !llvm::equal(other.nest().extents, slow.nest().extents, same))
        continue;
      LoopNest theirs = nestOn(number, block).at(row, number < part ? blockRows_ : 0);
      for (auto [position, access] : llvm::enumerate(theirs.accesses)) {
        Value buffer = other.bufferOf(position);
        if (access.start.base && !temporaries_.contains(buffer) && !products_[number] &&
            llvm::none_of(access.strides, [](const Index &stride) { return stride.is(0); }))
          nest.accesses.push_back({access.start, access.strides, false, /*prefetched=*/true});
      }
    }
    return nest;
  }

  void emitProduct(size_t part, const Box &block) {
    ContractionPlan plan = productOn(part, block);
    // Work is divided by the columns. With none, a later part may still have something to write.
    emit_.ifLess(0, plan.nest.extents[plan.column], [&] {
      emitContraction(emit_, parts_[part], plan, panels_[part], Threading::Serial);
    });
  }

  LoopNest nestOn(size_t part, const Box &block) const {
    LoopNest nest = block.cut(parts_[part].nest(), body_.rowLoops(part));
    parts_[part].placeTemporaries(nest, temporaries_);
    return nest;
  }

  ContractionPlan productOn(size_t part, const Box &block) const {
    ContractionPlan plan = *products_[part];
    LoopNest nest = nestOn(part, block);
    plan.nest.accesses = nest.accesses;
    plan.nest.extents[plan.rows.front()] = block.counts.back();
    return plan;
  }

  const KernelBody &body_;
  Emitter &emit_;
  ArrayRef<Formula> parts_;
  SmallVector<Index> extents_;
  Index blockRows_;
  /// For each part that is a product: its plan, and the room for its right operand.
  SmallVector<std::optional<ContractionPlan>, 0> products_;
  SmallVector<Pointer> panels_;
  DenseMap<Value, Pointer> temporaries_;
};

} // namespace

void emitLoops(Emitter &emit, const Formula &formula, LoopNest nest, Threading threading) {
  bool reduces = llvm::is_contained(nest.reduces, true);
  (reduces ? emitReduction : emitMap)(emit, formula, std::move(nest), threading);
}

void emitRowBlocks(const KernelBody &body) { RowBlockEmitter(body).emit(); }

} // namespace rt::codegen::cpu
