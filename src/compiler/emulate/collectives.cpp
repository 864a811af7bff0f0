// Where threads meet. Each first writes its operand to an array, and then reads the others'.

#include "compiler/dialect/rt_dialect.h"
#include "compiler/emulate/device_functions.h"
#include "compiler/emulate/workgroup.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/GPU/Utils/GPUUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::emulate {
namespace {

using arith::CmpIPredicate;

class Meeting {
public:
  Meeting(Workgroup &group, Operation *op, Value mask)
      : group_(group), emit_(group.emit()), op_(op), mask_(mask), lanes_(group.lanes()) {}

  void run() {
    if (isa<gpu::BarrierOp, gpu::AllReduceOp>(op_))
      requireAllThreads();
    if (isa<gpu::BarrierOp>(op_))
      return;
    offered_ = group_.newArray(op_->getOperand(0).getType());
    group_.forEachThread(mask_, [&](Turn &turn) {
      group_.store(turn.get(op_->getOperand(0)), offered_, turn.thread());
    });
    if (auto reduction = dyn_cast<gpu::AllReduceOp>(op_))
      return reduceAll(reduction);
    group_.forEachThread(mask_, [&](Turn &turn) {
      self_ = turn.thread();
      lane_ = apply<arith::RemUIOp>(self_, constant(lanes_));
      TypeSwitch<Operation *>(op_)
          .Case<gpu::ShuffleOp, gpu::RotateOp, gpu::SubgroupBroadcastOp, gpu::SubgroupReduceOp>(
              [&](auto op) { exchange(turn, op); });
    });
  }

private:
  Value constant(int64_t value) { return group_.constant(value); }
  template <typename OpT>
  Value apply(Value left, Value right) {
    return OpT::create(emit_, left, right);
  }
  Value isBelow(Value value, Value limit) {
    return arith::CmpIOp::create(emit_, CmpIPredicate::ult, value, limit);
  }
  Value select(Value condition, Value yes, Value no) {
    return arith::SelectOp::create(emit_, condition, yes, no);
  }
  Value indexOf(Turn &turn, Value original) {
    return arith::IndexCastOp::create(emit_, emit_.getIndexType(), turn.get(original));
  }
  std::string name() const { return op_->getName().getStringRef().str(); }

  void requireAllThreads() {
    if (!mask_)
      return;
    group_.forEachThread(nullptr, [&](Turn &turn) {
      ir::CheckOp::create(emit_, group_.load(mask_, turn.thread()),
                          name() + " is under divergent control: thread %d of the workgroup does "
                                   "not reach it, but others do",
                          turn.thread());
    });
  }

  /// A lane of this thread's subgroup. One that is not there offers this thread's own value.
  struct Offer {
    Value value;
    Value isThere;
  };

  Offer offerOf(Value lane) {
    Value thread = apply<arith::AddIOp>(apply<arith::SubIOp>(self_, lane_), lane);
    Value isThere = isBelow(lane, constant(lanes_));
    isThere = apply<arith::AndIOp>(isThere, isBelow(thread, group_.size()));
    if (mask_)
      isThere = apply<arith::AndIOp>(isThere, group_.load(mask_, select(isThere, thread, self_)));
    return {group_.load(offered_, select(isThere, thread, self_)), isThere};
  }

  /// Lanes past the first `width` get no valid result, but exchange in groups as on hardware.
  void exchangeWithin(Turn &turn, Value width, function_ref<Value(Value)> sourceOf) {
    ir::CheckOp::create(
        emit_, isBelow(apply<arith::SubIOp>(width, constant(1)), constant(lanes_)),
        name() + " has width %d, but a subgroup has " + std::to_string(lanes_) + " lanes", width);
    Value position = apply<arith::RemUIOp>(lane_, width);
    Value source = sourceOf(position);
    Value isWithin = isBelow(source, width);
    const Offer offer = offerOf(apply<arith::AddIOp>(apply<arith::SubIOp>(lane_, position),
                                                     select(isWithin, source, position)));
    turn.keep(op_->getResult(0), offer.value);
    Value valid = apply<arith::AndIOp>(isWithin, isBelow(lane_, width));
    turn.keep(op_->getResult(1), apply<arith::AndIOp>(valid, offer.isThere));
  }

  void exchange(Turn &turn, gpu::ShuffleOp shuffle) {
    Value offset = indexOf(turn, shuffle.getOffset());
    exchangeWithin(turn, indexOf(turn, shuffle.getWidth()), [&](Value position) {
      switch (shuffle.getMode()) {
      case gpu::ShuffleMode::XOR:
        return apply<arith::XOrIOp>(position, offset);
      case gpu::ShuffleMode::DOWN:
        return apply<arith::AddIOp>(position, offset);
      case gpu::ShuffleMode::UP:
        return apply<arith::SubIOp>(position, offset);
      case gpu::ShuffleMode::IDX:
        break;
      }
      return offset;
    });
  }

  void exchange(Turn &turn, gpu::RotateOp rotate) {
    Value width = constant(rotate.getWidth());
    exchangeWithin(turn, width, [&](Value position) {
      return apply<arith::RemUIOp>(apply<arith::AddIOp>(position, constant(rotate.getOffset())),
                                   width);
    });
  }

  /// Combines, in order, the offers of the lanes that are there among `count` from `first` on.
  Value combineLanes(Value first, int64_t count, int64_t stride,
                     function_ref<Value(Value, Value)> combine) {
    const SmallVector<Value> initial = {group_.load(offered_, self_),
                                        arith::ConstantIntOp::create(emit_, 0, 1)};
    return group_.fold(constant(0), constant(count), initial, [&](Value step, ValueRange carried) {
      Value total = carried[0], hasBegun = carried[1];
      const Offer offer =
          offerOf(apply<arith::AddIOp>(first, apply<arith::MulIOp>(step, constant(stride))));
      Value next = select(hasBegun, combine(total, offer.value), offer.value);
      return SmallVector<Value>{select(offer.isThere, next, total),
                                apply<arith::OrIOp>(hasBegun, offer.isThere)};
    })[0];
  }

  void exchange(Turn &turn, gpu::SubgroupBroadcastOp broadcast) {
    const auto keepFirst = [](Value first, Value) { return first; };
    turn.keep(broadcast.getResult(), broadcast.getLane()
                                         ? offerOf(indexOf(turn, broadcast.getLane())).value
                                         : combineLanes(constant(0), lanes_, 1, keepFirst));
  }

  void exchange(Turn &turn, gpu::SubgroupReduceOp reduction) {
    const int64_t count = reduction.getClusterSize().value_or(lanes_);
    const int64_t stride = reduction.getClusterStride();
    if (count * stride > lanes_)
      ir::CheckOp::create(emit_, arith::ConstantIntOp::create(emit_, 0, 1),
                          name() + " has clusters that span " + std::to_string(count * stride) +
                              " lanes, but a subgroup has " + std::to_string(lanes_),
                          ValueRange());
    // Both are powers of two, so some bits of a lane's number are its place in its cluster.
    Value first = apply<arith::AndIOp>(lane_, constant(~((count - 1) * stride)));
    turn.keep(reduction.getResult(), combineLanes(first, count, stride, [&](Value a, Value b) {
                return combine(reduction.getOp(), a, b);
              }));
  }

  Value combine(gpu::AllReduceOperation kind, Value a, Value b) {
    return vector::makeArithReduction(emit_, emit_.getLoc(), gpu::convertReductionKind(kind), a, b);
  }

  void reduceAll(gpu::AllReduceOp reduction) {
    const auto step = [&](Value thread, ValueRange total) -> SmallVector<Value> {
      Value next = group_.load(offered_, thread);
      if (const std::optional<gpu::AllReduceOperation> kind = reduction.getOp())
        return {combine(*kind, total[0], next)};
      return inlineBody(emit_, reduction.getBody(), {total[0], next}, next.getType());
    };
    Value first = group_.load(offered_, constant(0));
    Value total = group_.fold(constant(1), group_.size(), first, step)[0];
    group_.forEachThread(nullptr, [&](Turn &turn) { turn.keep(reduction.getResult(), total); });
  }

  Workgroup &group_;
  lower::Emitter &emit_;
  Operation *op_;
  Value mask_;
  int64_t lanes_;
  Value offered_;
  /// Of the turn that is being built.
  Value self_;
  Value lane_;
};

} // namespace

void emitCollective(Workgroup &group, Operation *op, Value mask) { Meeting(group, op, mask).run(); }

} // namespace rt::emulate
