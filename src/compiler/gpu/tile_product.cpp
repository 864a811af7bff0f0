#include "compiler/gpu/tile_product.h"

#include "compiler/dialect/tile_ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace rt::codegen::grid {

FragmentReader::FragmentReader(Emitter &emit, const Workgroup &workgroup, const TileLayout &tile,
                               Side side, const SlabLayout &slab, const Pointer &room,
                               const Index &chunk)
    : emit_(emit), tile_(tile), layout_(side == Left ? tile.left : tile.right), slab_(slab),
      outerRepeats_(side == Left ? tile.rowRepeats : tile.columnRepeats),
      own_(room + spread(workgroup.thread(), slab.offsetsOf(layout_.laneBits))) {
  Steps chunks;
  for (int64_t depth = tile.shape.depth; depth < slab.depth; depth *= 2)
    chunks.push_back(slab.offsetOf({0, depth}));
  own_ = own_ + spread(chunk, chunks);
}

std::pair<Run, int64_t> FragmentReader::find(int64_t place) {
  const int64_t offset = slab_.offsetOf(positionOf(place, layout_.placeBits));
  const int64_t within = offset % slab_.readRun;
  auto [entry, isNew] = runs_.try_emplace(offset - within);
  if (isNew)
    entry->second = Run::load(emit_, own_ + (offset - within), slab_.readRun);
  return {entry->second, within};
}

Fragment FragmentReader::pack(int64_t firstPlace, int64_t count) {
  const int64_t bytes = slab_.operand.elementBytes;
  const int64_t perWord = std::max<int64_t>(1, 4 / bytes);
  // The lowest bits of a place may walk through a word of a run, which then serves as it is.
  bool wordsAreWhole = slab_.readRun > 1;
  for (int64_t place = 1; place < perWord; ++place)
    wordsAreWhole &= slab_.offsetOf(positionOf(place, layout_.placeBits)) == place;
  Fragment words;
  for (int64_t place = firstPlace; place < firstPlace + count; place += perWord) {
    if (wordsAreWhole) {
      auto [run, within] = find(place);
      llvm::append_range(words, ArrayRef(run.parts).slice(within * bytes / 4, perWord * bytes / 4));
      continue;
    }
    const Values elements = llvm::map_to_vector<4>(llvm::seq(perWord), [&](int64_t i) {
      auto [run, within] = find(place + i);
      return run.at(emit_, within);
    });
    llvm::append_range(words, packWords(emit_, elements));
  }
  return words;
}

Fragment FragmentReader::widen(int64_t firstPlace, int64_t count, Type wide) {
  if (own_.element == wide)
    return pack(firstPlace, count);
  return packWords(emit_, llvm::map_to_vector(llvm::seq(count), [&](int64_t i) -> Value {
                     auto [run, within] = find(firstPlace + i);
                     return arith::ExtFOp::create(emit_, wide, run.at(emit_, within));
                   }));
}

Fragments FragmentReader::at(int64_t depthRepeat) {
  const int64_t count = placeCount(layout_) / outerRepeats_ / tile_.depthRepeats;
  return llvm::map_to_vector<0>(llvm::seq(outerRepeats_), [&](int64_t repeat) -> Fragment {
    const int64_t first = (depthRepeat * outerRepeats_ + repeat) * count;
    const std::optional<device::MatrixElement> element = tile_.instruction.element;
    if (element == device::MatrixElement::F32 || element == device::MatrixElement::F64)
      return widen(first, count,
                   element == device::MatrixElement::F32 ? emit_.getF32Type() : emit_.getF64Type());
    if (element)
      return pack(first, count);
    auto [run, within] = find(first);
    return {run.at(emit_, within)};
  });
}

void multiplyFragments(Emitter &emit, const Instruction &instruction, const Fragments &lefts,
                       const Fragments &rights, MutableArrayRef<Value> sums, MultiplyAdd plain) {
  const int64_t count = placeCount(instruction.unit.c);
  for (const Fragment &right : rights)
    for (const Fragment &left : lefts) {
      MutableArrayRef<Value> own = sums.take_front(count);
      sums = sums.drop_front(count);
      if (!instruction.element) {
        own.front() = plain(left.front(), right.front(), own.front());
        continue;
      }
      auto next = ir::MatrixMultiplyOp::create(
          emit, llvm::to_underlying(*instruction.element), instruction.isTransposed ? right : left,
          instruction.isTransposed ? left : right, ArrayRef<Value>(own));
      llvm::copy(next->getResults(), own.begin());
    }
}

Groups loopCarrying(Emitter &emit, const Index &begin, const Index &end, int64_t step,
                    const Groups &start,
                    function_ref<Groups(const Index &, ArrayRef<Values>)> body) {
  const auto flatten = [](const Groups &groups) {
    Values all;
    for (const Values &group : groups)
      llvm::append_range(all, group);
    return all;
  };
  const auto regroup = [&](ArrayRef<Value> all) {
    Groups groups;
    for (const Values &like : start) {
      groups.emplace_back(all.take_front(like.size()));
      all = all.drop_front(like.size());
    }
    return groups;
  };
  return regroup(
      emit.loop(begin, end, step, flatten(start),
                [&](const Index &i, const Values &all) { return flatten(body(i, regroup(all))); }));
}

Values multiplySlabs(Emitter &emit, const Workgroup &workgroup, const TileLayout &tile,
                     const SlabInUse &left, const SlabInUse &right, const Index &depth,
                     const Values &sums, FragmentStep step) {
  const auto multiplyChunk = [&](const Index &chunk, Values current) {
    FragmentReader lefts(emit, workgroup, tile, FragmentReader::Left, left.layout, left.room,
                         chunk);
    FragmentReader rights(emit, workgroup, tile, FragmentReader::Right, right.layout, right.room,
                          chunk);
    for (int64_t repeat = 0; repeat < tile.depthRepeats; ++repeat) {
      Fragments first = lefts.at(repeat);
      step(std::move(first), rights.at(repeat), current);
    }
    return current;
  };
  Index chunks = depth / tile.shape.depth;
  // A chunk of plain instructions is long enough.
  const int64_t unrolled = tile.instruction.element ? chunks.known().value_or(1) : 1;
  return emit.unrolledLoop(chunks, unrolled, sums, multiplyChunk);
}

} // namespace rt::codegen::grid
