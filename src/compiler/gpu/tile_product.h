// Multiplies tiles that lie in workgroup memory or in registers.
#pragma once

#include "compiler/gpu/run.h"
#include "compiler/gpu/tile_layout.h"
#include "compiler/gpu/workgroup.h"

namespace rt::codegen::grid {

/// A lane's share of one operand for one instruction: words for a matrix unit, or one element.
using Fragment = Values;
using Fragments = llvm::SmallVector<Fragment, 0>;

/// Reads a thread's fragments from one chunk of a slab, each run once.
class FragmentReader {
public:
  enum Side : uint8_t { Left, Right };

  /// A chunk is as deep as the tile.
  FragmentReader(Emitter &emit, const Workgroup &workgroup, const TileLayout &tile, Side side,
                 const SlabLayout &slab, const Pointer &room, const Index &chunk);

  /// One for each repeat along the outer axis.
  Fragments at(int64_t depthRepeat);

private:
  /// The run that holds a place, and where in it.
  std::pair<Run, int64_t> find(int64_t place);
  Fragment pack(int64_t firstPlace, int64_t count);
  Fragment widen(int64_t firstPlace, int64_t count, mlir::Type wide);

  Emitter &emit_;
  const TileLayout &tile_;
  const Layout &layout_;
  const SlabLayout &slab_;
  int64_t outerRepeats_;
  Pointer own_;
  llvm::DenseMap<int64_t, Run> runs_;
};

/// What a plain instruction does with an element of each operand, and a sum.
using MultiplyAdd = llvm::function_ref<mlir::Value(mlir::Value, mlir::Value, mlir::Value)>;

/// Adds the product of each left fragment with each right one to `sums`, which are in the order of
/// TileLayout::sums.
void multiplyFragments(Emitter &emit, const Instruction &instruction, const Fragments &lefts,
                       const Fragments &rights, llvm::MutableArrayRef<mlir::Value> sums,
                       MultiplyAdd plain);

using Groups = llvm::SmallVector<Values, 3>;
/// A loop that carries several lists of values. The products should end its body: LLVM would move
/// them past any branch that follows, and keep all their operands until then.
Groups loopCarrying(Emitter &emit, const Index &begin, const Index &end, int64_t step,
                    const Groups &start,
                    llvm::function_ref<Groups(const Index &, llvm::ArrayRef<Values>)> body);

struct SlabInUse {
  const SlabLayout &layout;
  Pointer room;
};
/// Takes the fragments of one repeat in depth, and updates the sums.
using FragmentStep = llvm::function_ref<void(Fragments, Fragments, Values &sums)>;

/// Steps through the first `depth` of two slabs, which is a multiple of the tile's depth.
Values multiplySlabs(Emitter &emit, const Workgroup &workgroup, const TileLayout &tile,
                     const SlabInUse &left, const SlabInUse &right, const Index &depth,
                     const Values &sums, FragmentStep step);

} // namespace rt::codegen::grid
