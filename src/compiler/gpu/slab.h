// Copies parts of an operand from device memory to workgroup memory.
#pragma once

#include "compiler/gpu/machine.h"
#include "compiler/gpu/run.h"
#include "compiler/gpu/workgroup.h"

namespace rt::codegen::grid {

/// One access as a matrix. Each axis may be several loops, as those of a convolution's image are.
struct Operand {
  Operand(const LoopNest &whole, unsigned access, Loops outer, Loops depth);

  mlir::Type element() const { return nest.accesses.front().start.element; }
  /// `guessesDepth` says which axis is the inner one where the strides do not.
  OperandShape shapeOn(const Machine &machine, bool guessesDepth) const;

  /// With that one access.
  LoopNest nest;
  Loops outer, depth;
};

class SlabCopier {
public:
  /// Where a slab starts along one axis. A table, if there is one, has been filled for that start.
  struct Window {
    Index first;
    Pointer table = {};
  };
  struct Corner {
    Window outer, depth;
  };

  /// Past the end of the depth, a slab's elements have the bits of `padding`, if that is given.
  /// Otherwise, and past the end of the outer axis, they are copies of others.
  SlabCopier(Emitter &emit, Workgroup &workgroup, const Machine &machine, Operand operand,
             SlabLayout layout, std::optional<uint64_t> padding);

  /// Starts the loads, if `more` is positive. Other work can hide the wait for them.
  Values fetch(const Corner &corner, const Index &more = 1) const;
  /// Stores what `fetch` gave for the same corner.
  void commit(const Values &fetched, const Corner &corner, const Pointer &room) const;

  /// Room for `copies` tables of the offsets along an axis, or nothing if those are cheap to
  /// compute. With a table, each is computed once in a workgroup and takes no register.
  Pointer makeOuterTable() const;
  Pointer makeDepthTables(int64_t copies) const;
  /// A barrier must follow.
  void fillOuterTable(const Window &window) const;
  void fillDepthTable(const Window &window) const;

private:
  struct Axis {
    Loops loops;
    Index count;
    int64_t size;
    int64_t Step::*step;
  };

  const Axis &innerAxis() const { return layout_.operand.depthIsInner ? depth_ : outer_; }
  Pointer makeTables(const Axis &axis, int64_t copies) const;
  void fillTable(const Axis &axis, const Window &window) const;
  Index positionAlong(const Axis &axis, const Layout &copier, const Index &turn) const;
  Index computeOffset(const Axis &axis, const Index &position) const;
  Pointer sourceOf(const Corner &corner, const Layout &copier, const Index &turn) const;
  void storeRun(Run run, const Corner &corner, const Layout &copier, const Index &turn,
                const Pointer &room) const;
  Index misfitOfOperand() const;
  /// Zero if whole runs can be loaded.
  Index misfitAt(const Corner &corner) const;
  void copyElements(const Corner &corner, const Pointer &room) const;

  Emitter &emit_;
  Workgroup &workgroup_;
  Operand operand_;
  SlabLayout layout_;
  Layout copier_;
  std::optional<uint64_t> padding_;
  bool loadsUnaligned_;
  Axis outer_, depth_;
  Index misfit_;
};

} // namespace rt::codegen::grid
