#include "compiler/cpu/packing.h"

#include "compiler/codegen/memory_ops.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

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
    LoopNest padded = nest;
    padded.extents[depth.back()] = roundUp(nest.extents[depth.back()], panels.group);
    nest_.accesses[kPacked].strides = denseStrides(padded, depth, panels.width);
    depth_ = nest_.merge(depth);
  }

  void emit() {
    unsigned inner = depth_.back();
    int64_t group = panels_.group;
    Index whole = nest_.extents[inner] / group;
    Index rest = nest_.extents[inner] - whole * group;
    LoopNest groups = nest_.slice(inner, 0, whole);
    for (Access &access : groups.accesses)
      access.strides[inner] = access.strides[inner] * group;

    auto *unit = llvm::find_if(depth_, [&](unsigned loop) {
      return sourceStride(loop).is(1) && (group == 1 || loop == inner);
    });
    if (sourceStride(column_).is(1) || unit == depth_.end())
      copyRows(groups, group);
    else
      transposePanels(groups, *unit);
    emit_.ifLess(0, rest, [&] { copyRows(nest_.at(inner, whole * group), rest); });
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

  Index wholePanels() const { return nest_.extents[column_] / panels_.width; }
  Index lastColumns() const { return nest_.extents[column_] - wholePanels() * panels_.width; }

  /// `live` is how many members of each group exist.
  void copyRows(const LoopNest &nest, const Index &live) {
    Index whole = wholePanels();
    Index rest = lastColumns();
    // One source row at a time, across all panels, is the order that the prefetcher follows.
    forEachPoint(emit_, nest, depth_, [&](const LoopNest &row) {
      emit_.loop(0, whole, 1,
                 [&](const Index &panel) { copyRow(panelOf(row, panel), panels_.width, live); });
    });
    emit_.ifLess(0, rest, [&] {
      forEachPoint(emit_, panelOf(nest, whole), depth_,
                   [&](const LoopNest &row) { copyRow(row, rest, live); });
    });
  }

  void copyRow(const LoopNest &row, const Index &columns, const Index &live) {
    Values members;
    for (int64_t member = 0; member < panels_.group; ++member) {
      Pointer from = source(row) + sourceStride(depth_.back()) * member;
      auto read = [&] {
        return Values{load(emit_, from, {panels_.width, columns}, sourceStride(column_))};
      };
      auto zeros = [&] { return Values{emit_.zero(from.element, panels_.width)}; };
      members.push_back(
          (member == 0 ? read() : emit_.chooseLess(member, live, read, zeros)).front());
    }
    for (size_t half = members.size() / 2; half > 0; half /= 2)
      for (size_t i = 0; i < half; ++i)
        members[i] = vector::InterleaveOp::create(emit_, members[i], members[i + half]);
    store(emit_, members.front(), packed(row), panels_.width * panels_.group);
  }

  void transposePanels(const LoopNest &nest, unsigned unit) {
    Index whole = wholePanels();
    Index rest = lastColumns();
    emit_.loop(0, whole, 1, [&](const Index &panel) {
      transposePanel(panelOf(nest, panel), unit, panels_.width);
    });
    emit_.ifLess(0, rest, [&] {
      LoopNest last = panelOf(nest, whole);
      int64_t elements = panels_.width * panels_.group;
      // Whatever lay in the columns that do not exist could be slow to multiply.
      forEachPoint(emit_, last, depth_, [&](const LoopNest &row) {
        store(emit_, emit_.zero(panels_.start.element, elements), packed(row), elements);
      });
      transposePanel(last, unit, rest);
    });
  }

  void transposePanel(const LoopNest &panel, unsigned unit, const Index &columns) {
    Loops others = depth_;
    llvm::erase(others, unit);
    forEachPoint(emit_, panel, others, [&](const LoopNest &at) {
      copyTransposed(emit_, source(at), sourceStride(column_), packed(at), at.stride(kPacked, unit),
                     columns, at.extents[unit], panels_.group);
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

static Index sizeOfOneBatch(const ContractionPlan &plan) {
  return ceilDiv(plan.nest.extents[plan.column], plan.panelWidth()) * plan.panelSize(plan.nest);
}

Index packedSizeOf(const ContractionPlan &plan) {
  return plan.nest.volume(plan.batch) * sizeOfOneBatch(plan);
}

void emitPackingOfAll(Emitter &emit, const ContractionPlan &plan, const Pointer &packed) {
  emit.loop(0, plan.nest.volume(plan.batch), 1, [&](const Index &batch) {
    emitPacking(emit, plan.nest.at(plan.batch, batch), plan.right, plan.depth, plan.column,
                {packed + batch * sizeOfOneBatch(plan), plan.panelWidth(),
                 plan.panelSize(plan.nest), plan.group()});
  });
}

ConstantPacking::ConstantPacking(const ContractionPlan &plan)
    : offset_(plan.nest.accesses[plan.right].start.offset.constantPart()),
      width_(plan.panelWidth()), group_(plan.group()),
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

template <typename Element>
void ConstantPacking::packAs(ArrayRef<char> source, char *packed) const {
  constexpr int64_t kRowsAtOnce = 16;
  const char *from = source.data();
  auto available = static_cast<int64_t>(source.size() / sizeof(Element));
  const int64_t length = depth_.back().extent, step = depth_.back().stride;
  const SmallVector<int64_t> runs = offsetsOf(ArrayRef(depth_).drop_back());
  const int64_t runSize = llvm::alignTo(length, group_) * width_;
  const int64_t panelSize = std::ssize(runs) * runSize;

  // An access out of bounds fails its check before the kernel runs.
  auto copyRow = [&](char *to, int64_t element, int64_t columns) {
    if (column_.stride == 1 && group_ == 1 && element >= 0 && element + columns <= available) {
      std::memcpy(to, from + element * sizeof(Element), columns * sizeof(Element));
      return;
    }
    for (int64_t lane = 0; lane < columns; ++lane, element += column_.stride)
      if (element >= 0 && element < available)
        std::memcpy(to + lane * group_ * sizeof(Element), from + element * sizeof(Element),
                    sizeof(Element));
  };
  // Where the columns are neighbours, a few rows go to all panels, so each line is read once.
  const int64_t band = column_.stride == 1 ? kRowsAtOnce : length;
  for (int64_t batch : offsetsOf(batch_)) {
    for (auto [number, run] : llvm::enumerate(runs))
      for (int64_t top = 0; top < length; top += band)
        for (int64_t first = 0; first < column_.extent; first += width_)
          for (int64_t i = top; i < std::min(top + band, length); ++i) {
            const int64_t place = first / width_ * panelSize + number * runSize +
                                  i / group_ * group_ * width_ + i % group_;
            copyRow(packed + place * sizeof(Element),
                    offset_ + batch + run + i * step + first * column_.stride,
                    std::min(width_, column_.extent - first));
          }
    packed += llvm::divideCeil(column_.extent, width_) * panelSize * sizeof(Element);
  }
}

void ConstantPacking::pack(ArrayRef<char> source, MutableArrayRef<char> packed) const {
  std::memset(packed.data(), 0, packed.size());
  switch (elementBytes_) {
  case 1:
    return packAs<uint8_t>(source, packed.data());
  case 2:
    return packAs<uint16_t>(source, packed.data());
  case 4:
    return packAs<uint32_t>(source, packed.data());
  default:
    return packAs<uint64_t>(source, packed.data());
  }
}

} // namespace rt::codegen::cpu
