// Which thread holds which element of a tile, and where the element lies in workgroup memory. All
// sizes are powers of two, so a layout is a step for each bit of a number. Nothing here emits code.
#pragma once

#include "compiler/device/matrix_unit.h"

#include "llvm/ADT/ArrayRef.h"

#include <optional>

namespace rt::codegen::grid {

/// Its `laneBits` go on through the bits of a subgroup's number, and so cover a workgroup.
using Layout = device::FragmentLayout;
using Step = Layout::Step;
using Steps = llvm::SmallVector<int64_t, 8>;

/// Of one load or store.
inline constexpr int64_t kWidestAccessBytes = 16;

/// The sum of the steps for the bits that are set in `number`.
Step positionOf(int64_t number, llvm::ArrayRef<Step> steps);
Steps stepsAlong(int64_t Step::*axis, llvm::ArrayRef<Step> steps);
inline int64_t placeCount(const Layout &layout) { return int64_t{1} << layout.placeBits.size(); }

/// Deals out a matrix in runs along its rows, so that neighbouring threads get neighbouring runs.
/// A place is a whole run. If there are too few, several threads get the same.
Layout dealOut(int64_t rows, int64_t columns, int64_t run, int64_t threads);

/// What a subgroup multiplies in one step.
struct Instruction {
  /// A plain multiply-add in each lane, with the lanes as a grid of that many columns.
  static Instruction plain(int64_t lanes, int64_t columns);
  /// The same unit, given its operands in the other order.
  Instruction transposed() const;

  device::MatrixUnit unit;
  /// Nothing for a plain one.
  std::optional<device::MatrixElement> element;
  bool isTransposed = false;
};

struct TileShape {
  int64_t rows = 1, columns = 1, depth = 1;
  /// How many subgroups share the rows, and the columns.
  int64_t rowGroups = 1, columnGroups = 1;
  /// How many neighbouring rows of the left operand a lane should hold, and columns of the right.
  int64_t rowRun = 1, columnRun = 1;
};

/// A product of two tiles, as a workgroup's instructions. These do not care which rows, columns or
/// depths they are given, so each lane is given neighbours, and can load them at once.
struct TileLayout {
  /// `depthOfLanes` may fix, for each bit of a lane's number, its step in the left operand's depth.
  TileLayout(const Instruction &instruction, const TileShape &shape,
             llvm::ArrayRef<int64_t> depthOfLanes = {});

  int64_t threads() const { return int64_t{1} << sums.laneBits.size(); }

  Instruction instruction;
  TileShape shape;
  /// How many instructions a subgroup runs along each axis.
  int64_t rowRepeats, columnRepeats, depthRepeats;
  /// In both, a step's `column` is the depth and its `row` the outer axis. The places count through
  /// an instruction's own, then the outer repeats, then those in depth.
  Layout left, right;
  /// The places count through an instruction's own, then the repeats in rows, then in columns.
  Layout sums;
};

/// How an operand lies in device memory.
struct OperandShape {
  int64_t elementBytes = 0;
  /// Whether its elements lie closest along the depth, or along the outer axis.
  bool depthIsInner = false;
  /// How many of them one load may take from there, and from workgroup memory.
  int64_t deviceRun = 1, sharedRun = 1;
};

/// A part of an operand in workgroup memory: lines along the same inner axis as in device memory,
/// ordered and padded so that a subgroup's accesses meet in few banks. Steps are as in
/// TileLayout::left.
struct SlabLayout {
  SlabLayout(const OperandShape &operand, int64_t outer, int64_t depth, const Layout &reader);

  int64_t offsetOf(const Step &position) const;
  Steps offsetsOf(llvm::ArrayRef<Step> steps) const;
  /// Who copies which run of that length from device memory.
  Layout copier(int64_t run) const;

  OperandShape operand;
  int64_t outer, depth, threads;
  /// The elements in one access, as the slab is filled and as it is read.
  int64_t copyRun, readRun;
  /// The offset for each bit of a line's number.
  Steps lineOffsets;
  /// A multiple of kWidestAccessBytes.
  int64_t bytes = 0;
};

/// How many turns the banks of workgroup memory take to serve one access of a workgroup's first
/// lanes. `laneOffsets` is in elements, for each bit of a lane's number.
int64_t bankTurns(llvm::ArrayRef<int64_t> laneOffsets, int64_t elementBytes, int64_t run);

} // namespace rt::codegen::grid
