#include "compiler/codegen/loop_nest.h"

using namespace mlir;

namespace rt::codegen {

LoopNest LoopNest::slice(unsigned loop, const Index &begin, const Index &count) const {
  LoopNest part = *this;
  part.extents[loop] = count;
  for (Access &access : part.accesses)
    access.start = access.start + begin * access.strides[loop];
  return part;
}

LoopNest LoopNest::at(ArrayRef<unsigned> loops, const Index &flat) const {
  if (loops.empty())
    return *this;
  if (loops.size() == 1)
    return at(loops.front(), flat);
  const Index &extent = extents[loops.back()];
  Index outer = flat / extent;
  return at(loops.back(), flat - outer * extent).at(loops.drop_back(), outer);
}

Loops LoopNest::loopsThat(bool reduce) const {
  Loops loops;
  for (unsigned loop = 0; loop < extents.size(); ++loop)
    if (reduces[loop] == reduce && !extents[loop].is(1))
      loops.push_back(loop);
  return loops;
}

Loops LoopNest::inMemoryOrder(Loops loops, unsigned access) const {
  llvm::sort(loops, [&](unsigned a, unsigned b) {
    return std::pair(distance(access, b), a) < std::pair(distance(access, a), b);
  });
  return loops;
}

Loops LoopNest::merge(ArrayRef<unsigned> loops) {
  Loops left;
  for (unsigned inner : loops) {
    auto runsOn = [&](const Access &access) {
      return access.strides[left.back()].sameAs(access.strides[inner] * extents[inner]);
    };
    if (!left.empty() && llvm::all_of(accesses, runsOn)) {
      unsigned outer = left.pop_back_val();
      extents[inner] = extents[inner] * extents[outer];
      extents[outer] = 1;
    }
    left.push_back(inner);
  }
  return left;
}

std::optional<unsigned> LoopNest::loopToTranspose(ArrayRef<unsigned> loops) const {
  if (loops.size() < 2 || extents[loops.back()].estimate() < 8)
    return std::nullopt;
  for (unsigned across : llvm::reverse(loops.drop_back()))
    for (const Access &access : accesses)
      if (access.isTransposed(loops.back(), across) && extents[across].estimate() >= 4)
        return across;
  return std::nullopt;
}

double LoopNest::distance(unsigned access, unsigned loop) const {
  return stride(access, loop).is(0) ? HUGE_VAL : stride(access, loop).estimate();
}

Index LoopNest::volume(ArrayRef<unsigned> loops) const {
  Index product = 1;
  for (unsigned loop : loops)
    product = product * extents[loop];
  return product;
}

unsigned LoopNest::addAccess(const Pointer &start) {
  accesses.push_back({start, SmallVector<Index>(extents.size(), 0)});
  return accesses.size() - 1;
}

unsigned LoopNest::addLoop() {
  extents.push_back(1);
  reduces.push_back(false);
  for (Access &access : accesses)
    access.strides.push_back(0);
  return extents.size() - 1;
}

Values forEachPoint(Emitter &emit, const LoopNest &nest, ArrayRef<unsigned> loops,
                    const Values &carried, PointBody body, int64_t unroll) {
  if (loops.empty())
    return body(nest, carried);
  const Index &extent = nest.extents[loops.front()];
  std::optional<int64_t> volume = nest.volume(loops).known();
  int64_t factor = 1;
  if (volume > 0 && volume <= unroll)
    factor = *extent.known();
  else if (loops.size() == 1)
    factor = static_cast<int64_t>(llvm::bit_floor<uint64_t>((unroll + 1) / 2));
  return emit.unrolledLoop(extent, factor, carried, [&](const Index &i, const Values &current) {
    return forEachPoint(emit, nest.at(loops.front(), i), loops.drop_front(), current, body, unroll);
  });
}

void forEachPoint(Emitter &emit, const LoopNest &nest, ArrayRef<unsigned> loops,
                  function_ref<void(const LoopNest &)> body) {
  forEachPoint(emit, nest, loops, {}, [&](const LoopNest &point, const Values &none) {
    body(point);
    return none;
  });
}

void forEachBlock(Emitter &emit, const LoopNest &nest, unsigned loop, int64_t size,
                  function_ref<void(const LoopNest &)> body) {
  const Index &extent = nest.extents[loop];
  bool even = extent.known() && *extent.known() % size == 0;
  emit.loop(0, extent, size, [&](const Index &begin) {
    body(nest.slice(loop, begin, even ? size : min(size, extent - begin)));
  });
}

} // namespace rt::codegen
