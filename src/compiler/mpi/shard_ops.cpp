// The shard dialect's queries and collectives, which work on each rank's own tensors. Most are one
// move: each rank says which box of a larger tensor it has, and which it wants.
//
//   shard.all_gather %x gather_axis = 0 : tensor<2xf32> -> tensor<8xf32>
//     ==>  call @rt.shard.move(<group>, %x at [2 * me], <8 elements> at [0])
#include "compiler/mpi/layout.h"
#include "compiler/mpi/steps.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::spmd {
namespace {

std::optional<abi::Reduction> reductionOf(shard::ReductionKind kind) {
  using enum abi::Reduction;
  // In the enum's order, from Sum to BitwiseXor. The fifth is Average.
  constexpr std::array kReductions{Sum, Max, Min, Product, Sum, BitAnd, BitOr, BitXor};
  const size_t position = static_cast<size_t>(kind) - 1;
  return position < kReductions.size() ? std::optional(kReductions[position]) : std::nullopt;
}

class ShardOpLowering {
public:
  ShardOpLowering(RankBuilder &build, Operation *op) : build_(build), op_(op) {}

  Replacement run() {
    using namespace shard;
    return TypeSwitch<Operation *, Replacement>(op_)
        .Case<GridShapeOp, ProcessMultiIndexOp, ProcessLinearIndexOp, NeighborsLinearIndicesOp,
              ShardShapeOp, UpdateHaloOp>([&](auto op) { return lower(op); })
        .Case<AllGatherOp, AllReduceOp, AllSliceOp, AllToAllOp, BroadcastOp, GatherOp, RecvOp,
              ReduceOp, ReduceScatterOp, ScatterOp, SendOp, ShiftOp>([&](auto op) -> Replacement {
          const Group group = build_.group(build_.grid(op.getGridAttr()), op.getGridAxes());
          const FailureOr<Value> result = lower(op, group, op.getInput());
          if (failed(result))
            return failure();
          if (failed(verifyCompatibleShape(result->getType(), op.getType())) ||
              isa<TensorType>(result->getType()) != isa<TensorType>(op.getType()))
            return op.emitOpError("gives ") << result->getType() << ", not " << op.getType();
          return SmallVector{build_.castTo(*result, op.getType())};
        })
        .Default([](Operation *op) { return op->emitOpError("is not supported"); });
  }

private:
  template <typename Query>
  Replacement eachAxis(Query op, Index Group::Axis::*field) {
    const Grid grid = build_.grid(op.getGridAttr());
    return llvm::map_to_vector(op.getAxes().empty() ? grid.axes
                                                    : build_.group(grid, op.getAxes()).axes,
                               [&](const Group::Axis &axis) { return (axis.*field).value; });
  }
  Replacement lower(shard::GridShapeOp op) { return eachAxis(op, &Group::Axis::size); }
  Replacement lower(shard::ProcessMultiIndexOp op) {
    return eachAxis(op, &Group::Axis::coordinate);
  }
  Replacement lower(shard::ProcessLinearIndexOp op) {
    return SmallVector{build_.grid(op.getGridAttr()).rank.value};
  }

  /// The grid as the rank at `coordinates` sees it.
  FailureOr<Grid> gridAt(FlatSymbolRefAttr name, ArrayRef<OpFoldResult> coordinates) {
    Grid grid = build_.grid(name);
    if (coordinates.size() != grid.axes.size())
      return op_->emitOpError("needs one index for each axis of the grid");
    grid.rank = build_.index(0);
    for (auto [axis, coordinate] : llvm::zip_equal(grid.axes, coordinates)) {
      axis.coordinate = build_.index(coordinate);
      grid.rank = grid.rank + axis.coordinate * axis.stride;
    }
    return grid;
  }

  LogicalResult checkAxes(const Grid &grid, ArrayRef<int16_t> axes) {
    for (int16_t axis : axes)
      if (axis < 0 || axis >= std::ssize(grid.axes))
        return op_->emitOpError("names axis ") << axis << " of a grid of rank " << grid.axes.size();
    return success();
  }

  /// The member that lies `step` places on from this rank, if there is one.
  static Index neighbor(const Group &group, int64_t step) {
    return select(within(group.me + step, group.size), group.me + step, abi::kNoRank);
  }

  Replacement lower(shard::NeighborsLinearIndicesOp op) {
    const FailureOr<Grid> grid = gridAt(op.getGridAttr(), getAsOpFoldResult(op.getDevice()));
    if (failed(grid) || failed(checkAxes(*grid, op.getSplitAxes())))
      return failure();
    const Group group = build_.group(*grid, op.getSplitAxes());
    SmallVector<Value> ranks;
    for (int64_t step : {-1, 1}) {
      const Index member = neighbor(group, step);
      Index rank = grid->rank, rest = member;
      for (const Group::Axis &axis : llvm::reverse(group.axes)) {
        const Index above = floorDiv(rest, axis.size);
        rank = rank + (rest - above * axis.size - axis.coordinate) * axis.stride;
        rest = above;
      }
      ranks.push_back(select(member >= 0, rank, abi::kNoRank).value);
    }
    return ranks;
  }

  Replacement lower(shard::ShardShapeOp op) {
    const auto dims = getMixedValues(op.getDims(), op.getDimsDynamic(), build_);
    const auto device = getMixedValues(op.getDevice(), op.getDeviceDynamic(), build_);
    if (dims.size() != op.getNumResults())
      return op.emitOpError("needs one result for each dimension");
    const FailureOr<Layout> layout = layoutOf(op, op.getSharding(), std::ssize(dims));
    if (failed(layout))
      return failure();
    SmallVector<Value> sizes;
    for (auto [split, dim] : llvm::zip_equal(*layout, dims)) {
      Index size = build_.index(dim);
      if (split) {
        const FailureOr<Grid> grid = gridAt(split.grid, device);
        if (failed(grid))
          return failure();
        size = rangeOf(build_, *grid, split, size, IRMapping()).size;
      }
      sizes.push_back(size.value);
    }
    return sizes;
  }

  /// One dimension after another, each with the halos of the last, so that corners are filled too.
  Replacement lower(shard::UpdateHaloOp op) {
    const Grid grid = build_.grid(op.getGridAttr());
    const auto allHalos = getMixedValues(op.getStaticHaloSizes(), op.getHaloSizes(), build_);
    ArrayRef<OpFoldResult> halos = allHalos;
    Value data = op.getDestination();
    const Box whole = build_.boxOf(data);
    for (auto [dim, axes] : llvm::enumerate(op.getSplitAxes().getAxes())) {
      if (axes.empty() || allHalos.empty())
        continue;
      if (dim >= whole.size() || halos.size() < 2)
        return op.emitOpError("needs a dimension, and two halo sizes, for each list of axes");
      if (failed(checkAxes(grid, axes.asArrayRef())))
        return failure();
      const Group group = build_.group(grid, axes.asArrayRef());
      const Index before = build_.index(halos[0]), after = build_.index(halos[1]);
      halos = halos.drop_front(2);
      const Index own = whole[dim].size - before - after;
      build_.requireOfOp((before >= 0) & (after >= 0) & (own >= max(before, after)),
                         "halos of %d and %d are wider than the %d elements between them",
                         {before, after, own});
      const auto pass = [&, dim = dim](Range edge, Range halo, int64_t step) {
        if (halo.size.constant() == 0)
          return;
        Box box = whole;
        box[dim] = edge;
        build_.send(group, build_.slice(data, box), neighbor(group, step));
        box[dim] = halo;
        const Value got = build_.receive(group, build_.slice(data, box), neighbor(group, -step));
        if (isa<TensorType>(data.getType()))
          data = build_.insertSlice(got, data, box);
      };
      pass({own, before}, {build_.index(0), before}, 1);
      pass({before, after}, {before + own, after}, -1);
    }
    return SmallVector{data};
  }

  Index memberAt(const Group &group, ArrayRef<int64_t> statics, ValueRange dynamics) {
    Index member = build_.index(0);
    for (auto [axis, given] : llvm::zip(group.axes, getMixedValues(statics, dynamics, build_))) {
      const Index coordinate = build_.index(given);
      build_.requireOfOp(within(coordinate, axis.size),
                         "index %d is outside an axis of the grid of size %d",
                         {coordinate, axis.size});
      member = member * axis.size + coordinate;
    }
    return member;
  }

  template <typename Rooted>
  Condition isRoot(Rooted op, const Group &group) {
    return equal(group.me, memberAt(group, op.getRoot(), op.getRootDynamic()));
  }

  /// A move in which every rank has, and wants, the same box.
  RankBuilder::Move sameBox(Value input) {
    const Box box = build_.boxOf(input);
    return {input, offsetsOf(box), box};
  }

  /// A move that lays the members' inputs side by side, and wants them all.
  RankBuilder::Move joined(const Group &group, Value input, uint64_t dim) {
    RankBuilder::Move move = sameBox(input);
    const Index size = move.to[dim].size;
    move.fromOffsets[dim] = size.constant() ? group.me * size : build_.totalBefore(group, size);
    move.to[dim].size = size.constant() ? group.size * size : build_.total(group, size);
    return move;
  }

  LogicalResult checkDimension(Value input, const APInt &dim) {
    if (dim.ult(cast<ShapedType>(input.getType()).getRank()))
      return success();
    return op_->emitOpError("names dimension ") << dim.getSExtValue() << " of " << input.getType();
  }

  FailureOr<Value> ownShare(const Group &group, Value input, const APInt &dim) {
    if (failed(checkDimension(input, dim)))
      return failure();
    Box box = build_.boxOf(input);
    box[dim.getZExtValue()] = build_.share(box[dim.getZExtValue()].size, group);
    return build_.slice(input, box);
  }

  FailureOr<Value> lower(shard::AllSliceOp op, const Group &group, Value input) {
    return ownShare(group, input, op.getSliceAxis());
  }

  FailureOr<Value> lower(shard::AllGatherOp op, const Group &group, Value input) {
    return build_.move(group, joined(group, input, op.getGatherAxis().getZExtValue()));
  }

  FailureOr<Value> lower(shard::GatherOp op, const Group &group, Value input) {
    RankBuilder::Move move = joined(group, input, op.getGatherAxis().getZExtValue());
    move.wants = isRoot(op, group);
    return build_.move(group, move);
  }

  FailureOr<Value> lower(shard::BroadcastOp op, const Group &group, Value input) {
    RankBuilder::Move move = sameBox(input);
    move.offers = isRoot(op, group);
    return build_.move(group, move);
  }

  FailureOr<Value> lower(shard::ScatterOp op, const Group &group, Value input) {
    if (failed(checkDimension(input, op.getScatterAxis())))
      return failure();
    RankBuilder::Move move = sameBox(input);
    Range &range = move.to[op.getScatterAxis().getZExtValue()];
    range = build_.share(range.size, group);
    move.offers = isRoot(op, group);
    return build_.move(group, move);
  }

  FailureOr<Value> lower(shard::AllToAllOp op, const Group &group, Value input) {
    if (failed(checkDimension(input, op.getSplitAxis())) ||
        failed(checkDimension(input, op.getConcatAxis())))
      return failure();
    const uint64_t split = op.getSplitAxis().getZExtValue();
    const uint64_t concat = op.getConcatAxis().getZExtValue();
    if (split == concat)
      return exchangeAlong(group, input, split);
    RankBuilder::Move move = joined(group, input, concat);
    move.to[split] = build_.share(move.to[split].size, group);
    return build_.move(group, move);
  }

  /// An all-to-all that splits and joins one dimension: the pieces are joined along a new one.
  Value exchangeAlong(const Group &group, Value input, uint64_t dim) {
    SmallVector<ReassociationIndices> pairs;
    SmallVector<OpFoldResult> sizes;
    for (auto [position, size] : llvm::enumerate(build_.sizesOf(input))) {
      pairs.push_back({std::ssize(sizes)});
      if (position == dim) {
        sizes.push_back(build_.getIndexAttr(1));
        pairs.back().push_back(std::ssize(sizes));
      }
      sizes.push_back(folded(size));
    }
    auto type = cast<RankedTensorType>(input.getType());
    SmallVector<int64_t> shape(type.getShape());
    shape.insert(shape.begin() + dim, 1);
    RankBuilder::Move move = joined(
        group, tensor::ExpandShapeOp::create(build_, type.clone(shape), input, pairs, sizes), dim);
    move.to[dim + 1] = build_.share(move.to[dim + 1].size, group);
    return tensor::CollapseShapeOp::create(build_, build_.move(group, move), pairs);
  }

  Value toSignless(Value number) {
    if (!number.getType().isInteger())
      return number;
    return withSign(number, build_.getIntegerType(number.getType().getIntOrFloatBitWidth()));
  }

  Value withSign(Value number, Type type) {
    if (number.getType() == type)
      return number;
    return UnrealizedConversionCastOp::create(build_, type, number).getResult(0);
  }

  Value convert(Value number, Type type) {
    const bool isUnsigned = number.getType().isUnsignedInteger() || number.getType().isInteger(1) ||
                            (isa<FloatType>(number.getType()) && type.isUnsignedInteger());
    const Type signless =
        type.isInteger() ? build_.getIntegerType(type.getIntOrFloatBitWidth()) : type;
    return withSign(
        convertScalarToDtype(build_, build_.getLoc(), toSignless(number), signless, isUnsigned),
        type);
  }

  Value divide(Value sum, Index count) {
    const Type type = sum.getType();
    const Value wide = build_.createOrFold<arith::IndexCastOp>(build_.getI64Type(), count.value);
    if (isa<ComplexType>(type))
      return complex::DivOp::create(build_, sum, convert(wide, type));
    if (isa<FloatType>(type))
      return arith::DivFOp::create(build_, sum, convert(wide, type));
    const Value dividend = convert(sum, wide.getType());
    return convert(type.isUnsignedInteger()
                       ? arith::DivUIOp::create(build_, dividend, wide).getResult()
                       : arith::DivSIOp::create(build_, dividend, wide).getResult(),
                   type);
  }

  template <typename Reducing>
  FailureOr<Value> reduce(Reducing op, const Group &group, Value input) {
    const Type element = getElementTypeOrSelf(op.getType());
    const std::optional<abi::Reduction> reduction = reductionOf(op.getReduction());
    if (!reduction)
      return op.emitOpError("cannot run a generic reduction, which names no operation");
    const FailureOr<rt_element_type> type = reducibleType(op, element, *reduction);
    if (failed(type))
      return failure();
    if (getElementTypeOrSelf(input) != element)
      input = build_.map(input, element, [&](Value number) { return convert(number, element); });
    const Value result = build_.allReduce(group, input, *type, *reduction);
    if (op.getReduction() != shard::ReductionKind::Average)
      return result;
    return build_.map(result, element, [&](Value sum) { return divide(sum, group.size); });
  }

  FailureOr<Value> lower(shard::AllReduceOp op, const Group &group, Value input) {
    return reduce(op, group, input);
  }

  FailureOr<Value> lower(shard::ReduceOp op, const Group &group, Value input) {
    isRoot(op, group); // for its check
    return reduce(op, group, input);
  }

  FailureOr<Value> lower(shard::ReduceScatterOp op, const Group &group, Value input) {
    const FailureOr<Value> all = reduce(op, group, input);
    return failed(all) ? all : ownShare(group, *all, op.getScatterAxis());
  }

  FailureOr<Value> lower(shard::SendOp op, const Group &group, Value input) {
    build_.send(group, input, memberAt(group, op.getDestination(), op.getDestinationDynamic()));
    return input;
  }

  FailureOr<Value> lower(shard::RecvOp op, const Group &group, Value input) {
    return build_.receive(group, input,
                          op.getSource() ? memberAt(group, *op.getSource(), op.getSourceDynamic())
                                         : build_.index(abi::kAnyRank));
  }

  FailureOr<Value> lower(shard::ShiftOp op, const Group &, Value input) {
    const Group line = build_.group(build_.grid(op.getGridAttr()),
                                    static_cast<int16_t>(op.getShiftAxis().getZExtValue()));
    const auto memberAfter = [&](int64_t step) {
      const Index member = line.me + step;
      return op.getRotate() ? member - floorDiv(member, line.size) * line.size
                            : neighbor(line, step);
    };
    const auto offset = static_cast<int64_t>(op.getOffset());
    build_.send(line, input, memberAfter(offset));
    return build_.receive(line, input, memberAfter(-offset));
  }

  RankBuilder &build_;
  Operation *op_;
};

} // namespace

Replacement lowerShardOp(RankBuilder &build, Operation *op) {
  return ShardOpLowering(build, op).run();
}

} // namespace rt::spmd
