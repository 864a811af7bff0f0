#include "compiler/mpi/layout.h"

using namespace mlir;

namespace rt::spmd {
namespace {

SmallVector<OpFoldResult> mixedNumbers(ArrayRef<int64_t> statics, ValueRange dynamics,
                                       MLIRContext *context) {
  Builder builder(context);
  SmallVector<OpFoldResult> numbers = getMixedValues(statics, dynamics, context);
  for (OpFoldResult &number : numbers)
    if (std::optional<int64_t> known = getConstantIntValue(number))
      number = builder.getIndexAttr(*known);
  return numbers;
}

/// Dynamic unless all shares have one size.
int64_t commonShare(int64_t size, int64_t members, const Split &split) {
  if (split.offsets.empty())
    return ShapedType::isStatic(size) && members > 0 && size % members == 0 ? size / members
                                                                            : ShapedType::kDynamic;
  const std::optional<SmallVector<int64_t>> offsets = getConstantIntValues(split.offsets);
  for (int64_t member = 1; offsets && member <= members; ++member)
    if ((*offsets)[member] != member * (*offsets)[1])
      return ShapedType::kDynamic;
  return offsets ? (*offsets)[1] : ShapedType::kDynamic;
}

} // namespace

bool Split::isStatic() const {
  return llvm::all_of(llvm::concat<const OpFoldResult>(offsets, halos), llvm::IsaPred<Attribute>);
}

FailureOr<Layout> layoutOf(Operation *user, Value sharding, int64_t rank) {
  while (auto query = sharding.getDefiningOp<shard::GetShardingOp>()) {
    auto annotation = query.getSource().getDefiningOp<shard::ShardOp>();
    if (!annotation)
      return query.emitOpError("needs the result of a shard.shard");
    sharding = annotation.getSharding();
  }
  auto op = sharding.getDefiningOp<shard::ShardingOp>();
  if (!op)
    return user->emitOpError("needs the result of a shard.sharding in the same function");
  auto grid = SymbolTable::lookupNearestSymbolFrom<shard::GridOp>(op, op.getGridAttr());
  const auto allOffsets = mixedNumbers(op.getStaticShardedDimsOffsets(),
                                       op.getDynamicShardedDimsOffsets(), op.getContext());
  const auto allHalos =
      mixedNumbers(op.getStaticHaloSizes(), op.getDynamicHaloSizes(), op.getContext());
  ArrayRef<OpFoldResult> offsets = allOffsets, halos = allHalos;

  Layout layout(rank);
  for (auto [dim, axes] : llvm::enumerate(op.getSplitAxes().getAxes())) {
    if (axes.empty())
      continue;
    if (std::cmp_greater_equal(dim, rank))
      return user->emitOpError("splits dimension ") << dim << " of a tensor of rank " << rank;
    for (int16_t axis : axes.asArrayRef())
      if (axis >= grid.getRank())
        return op.emitOpError("names axis ") << axis << " of a grid of rank " << grid.getRank();
    Split &split = layout[dim] = {op.getGridAttr(), llvm::to_vector<2>(axes.asArrayRef()), {}, {}};
    if (!allOffsets.empty()) {
      const int64_t members = shard::collectiveProcessGroupSize(split.axes, grid);
      if (members <= 0 || std::ssize(offsets) <= members)
        return op.emitOpError("needs, for each split dimension, an offset for each rank along its "
                              "axes, whose sizes must be static, and then the dimension's size");
      llvm::append_range(split.offsets, offsets.take_front(members + 1));
      offsets = offsets.drop_front(members + 1);
    }
    if (!allHalos.empty()) {
      if (halos.size() < 2)
        return op.emitOpError("needs two halo sizes for each split dimension");
      if (!llvm::all_of(halos.take_front(2), isZeroInteger))
        llvm::append_range(split.halos, halos.take_front(2));
      halos = halos.drop_front(2);
    }
  }
  if (!offsets.empty() || !halos.empty())
    return op.emitOpError("has more offsets or halo sizes than its split dimensions take");
  for (OpFoldResult number : llvm::concat<const OpFoldResult>(allOffsets, allHalos))
    if (getConstantIntValue(number).value_or(0) < 0)
      return op.emitOpError("has a negative offset or halo size");
  return layout;
}

RankedTensorType localTypeOf(RankedTensorType whole, const Layout &layout, SymbolTable &symbols) {
  SmallVector<int64_t> shape(whole.getShape());
  for (auto [size, split] : llvm::zip_equal(shape, layout)) {
    if (!split)
      continue;
    auto grid = symbols.lookup<shard::GridOp>(split.grid.getValue());
    size = commonShare(size, shard::collectiveProcessGroupSize(split.axes, grid), split);
    for (OpFoldResult halo : split.halos)
      size = ShapedType::isStatic(size) && isa<Attribute>(halo) ? size + *getConstantIntValue(halo)
                                                                : ShapedType::kDynamic;
  }
  return whole.clone(shape);
}

Index mappedIndex(RankBuilder &build, OpFoldResult number, const IRMapping &values) {
  auto value = dyn_cast<Value>(number);
  return build.index(value ? OpFoldResult(values.lookupOrDefault(value)) : number);
}

Range rangeOf(RankBuilder &build, const Grid &grid, const Split &split, Index size,
              const IRMapping &values) {
  const Group group = build.group(grid, split.axes);
  const auto number = [&](OpFoldResult given) { return mappedIndex(build, given, values); };
  Range range = build.share(size, group);
  if (!split.offsets.empty()) {
    Index start = number(split.offsets.front());
    Condition rises = equal(start, 0);
    for (auto [member, offset] : llvm::enumerate(llvm::drop_begin(split.offsets))) {
      const Index end = number(offset);
      const Condition isMine = equal(group.me, static_cast<int64_t>(member));
      range = {select(isMine, start, range.offset), select(isMine, end - start, range.size)};
      rises = rises & (start <= end);
      start = end;
    }
    build.require(rises & equal(start, size),
                  "sharded_dims_offsets must rise from 0 to the dimension's size, which is %d",
                  {size});
  }
  if (split.halos.empty())
    return range;
  const Index before = number(split.halos[0]), after = number(split.halos[1]);
  build.require((before >= 0) & (after >= 0), "the halo sizes %d and %d must not be negative",
                {before, after});
  return {range.offset - before, range.size + before + after};
}

} // namespace rt::spmd
