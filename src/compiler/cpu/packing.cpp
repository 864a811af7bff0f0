#include "compiler/cpu/packing.h"

#include "compiler/codegen/memory_ops.h"

#include <cstring>

using namespace mlir;

namespace rt::codegen::cpu {
namespace {

class Packer {
public:
  Packer(Emitter &emit, const LoopNest &nest, unsigned access, ArrayRef<unsigned> depth,
         unsigned column, const Panels &panels)
      : emit_(emit), nest_{nest.extents, nest.reduces, {nest.accesses[access]}}, column_(column),
        panels_(panels) {
    nest_.addAccess(panels.start);
    nest_.accesses[kPacked].strides = denseStrides(nest, depth, panels.width);
    depth_ = nest_.merge(depth);
  }

  void emit() {
    const Index &columns = nest_.extents[column_];
    Index whole = columns / panels_.width;
    Index rest = columns - whole * panels_.width;
    auto *unit = llvm::find_if(depth_, [&](unsigned loop) { return sourceStride(loop).is(1); });
    if (sourceStride(column_).is(1) || unit == depth_.end()) {
      // One source row at a time, across all panels, is the order that the prefetcher follows.
      forEachPoint(emit_, nest_, depth_, [&](const LoopNest &row) {
        emit_.loop(0, whole, 1, [&](const Index &panel) {
          copyRow(panelOf(row, panel), panels_.width, panels_.width);
        });
      });
      emit_.ifLess(0, rest, [&] {
        forEachPoint(emit_, panelOf(nest_, whole), depth_,
                     [&](const LoopNest &row) { copyRow(row, rest, panels_.width); });
      });
      return;
    }
    emit_.loop(0, whole, 1, [&](const Index &panel) {
      transposePanel(panelOf(nest_, panel), *unit, panels_.width);
    });
    emit_.ifLess(0, rest, [&] {
      LoopNest last = panelOf(nest_, whole);
      forEachPoint(emit_, last, depth_, [&](const LoopNest &row) {
        store(emit_, emit_.zero(panels_.start.element, panels_.width), packed(row), panels_.width);
      });
      transposePanel(last, *unit, rest);
    });
  }

private:
  static constexpr unsigned kSource = 0, kPacked = 1;

  const Index &sourceStride(unsigned loop) const { return nest_.stride(kSource, loop); }
  static const Pointer &source(const LoopNest &at) { return at.accesses[kSource].start; }
  static const Pointer &packed(const LoopNest &at) { return at.accesses[kPacked].start; }

  LoopNest panelOf(const LoopNest &nest, const Index &panel) const {
    LoopNest part = nest.at(column_, panel * panels_.width);
    part.accesses[kPacked].start = packed(part) + panel * panels_.stride;
    return part;
  }

  void copyRow(const LoopNest &row, const Index &count, int64_t width) {
    store(emit_, load(emit_, source(row), {width, count}, sourceStride(column_)), packed(row),
          width);
  }

  void transposePanel(const LoopNest &panel, unsigned unit, const Index &columns) {
    Loops others = depth_;
    llvm::erase(others, unit);
    forEachPoint(emit_, panel, others, [&](const LoopNest &at) {
      copyTransposed(emit_, source(at), sourceStride(column_), packed(at), at.stride(kPacked, unit),
                     columns, at.extents[unit]);
    });
  }

  Emitter &emit_;
  LoopNest nest_;
  Loops depth_;
  unsigned column_;
  Panels panels_;
};

} // namespace

SmallVector<Index> denseStrides(const LoopNest &nest, ArrayRef<unsigned> loops, Index unit) {
  SmallVector<Index> strides(nest.extents.size(), 0);
  for (unsigned loop : llvm::reverse(loops)) {
    strides[loop] = unit;
    unit = unit * nest.extents[loop];
  }
  return strides;
}

void emitPacking(Emitter &emit, const LoopNest &nest, unsigned access, ArrayRef<unsigned> depth,
                 unsigned column, const Panels &panels) {
  Packer(emit, nest, access, depth, column, panels).emit();
}

ConstantPacking::ConstantPacking(const ContractionPlan &plan)
    : offset_(plan.nest.accesses[plan.right].start.offset.constantPart()),
      width_(plan.panelWidth()),
      elementBytes_(bytesOf(plan.nest.accesses[plan.right].start.element)) {
  auto walkOf = [&](unsigned loop) {
    return Walk{plan.nest.extents[loop].constantPart(),
                plan.nest.stride(plan.right, loop).constantPart()};
  };
  batch_ = llvm::map_to_vector(plan.batch, walkOf);
  depth_ = llvm::map_to_vector(plan.depth, walkOf);
  column_ = walkOf(plan.column);
}

SmallVector<int64_t> ConstantPacking::offsetsOf(ArrayRef<Walk> walks) {
  SmallVector<int64_t> offsets = {0};
  for (const Walk &walk : walks) {
    SmallVector<int64_t> longer;
    for (int64_t offset : offsets)
      for (int64_t i = 0; i < walk.extent; ++i)
        longer.push_back(offset + i * walk.stride);
    offsets = std::move(longer);
  }
  return offsets;
}

int64_t ConstantPacking::elementCount() const {
  int64_t count = (column_.extent + width_ - 1) / width_ * width_;
  for (const Walk &walk : llvm::concat<const Walk>(batch_, depth_))
    count *= walk.extent;
  return count;
}

void ConstantPacking::pack(ArrayRef<char> source, MutableArrayRef<char> packed) const {
  const char *from = source.data();
  char *to = packed.data();
  auto available = static_cast<int64_t>(source.size()) / elementBytes_;
  std::memset(to, 0, packed.size());
  SmallVector<int64_t> depthOffsets = offsetsOf(depth_);
  for (int64_t batch : offsetsOf(batch_))
    for (int64_t first = 0; first < column_.extent; first += width_)
      for (int64_t depth : depthOffsets) {
        for (int64_t lane = 0; lane < width_ && first + lane < column_.extent; ++lane) {
          int64_t element = offset_ + batch + depth + (first + lane) * column_.stride;
          // An access out of bounds fails its check before the kernel runs.
          if (element >= 0 && element < available)
            std::memcpy(to + lane * elementBytes_, from + element * elementBytes_, elementBytes_);
        }
        to += width_ * elementBytes_;
      }
}

} // namespace rt::codegen::cpu
