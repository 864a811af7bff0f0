// Turns scan, scatter, sort and topk on buffers into loops, with what is independent on threads.
//
//   tm_tensor.scan dimension(1) ins(%x) outs(%y, %last)
//     =>   scf.parallel (%i) { scf.for %j { %y[%i, %j] = body(%y[%i, %j - 1], %x[%i, %j]) } }
#include "compiler/tm_tensor/dialect.h"
#include "compiler/tm_tensor/loop_builder.h"
#include "compiler/tm_tensor/passes.h"
#include "compiler/tm_tensor/sorting.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::tm_tensor {
namespace {

/// How many contiguous elements one thread takes, where those are independent.
constexpr int64_t kStripe = 256;

void buildLoops(ScanOp op) {
  LoopBuilder emit(op);
  Value input = op.getInputs()[0], output = op.getOutputs()[0], accumulator = op.getOutputs()[1];
  size_t axis = op.getDimension();
  Values sizes = emit.sizesOf(input), others = without(sizes, axis);
  Value zero = emit.index(0), one = emit.index(1), length = sizes[axis];
  // Across an outer dimension, neighbouring rows advance together.
  bool isStriped = axis + 1 < sizes.size();
  Values steps(others.size(), one);
  if (isStriped)
    steps.back() = emit.index(kStripe);

  auto scanRows = [&](ValueRange first) {
    auto forEachRow = [&](function_ref<void(ValueRange)> body) {
      if (!isStriped)
        return body(first);
      Value end = emit.min(emit.add(first.back(), steps.back()), others.back());
      emit.forEach(first.back(), end,
                   [&](Value j) { body(inserted(first.drop_back(), first.size() - 1, j)); });
    };
    forEachRow([&](ValueRange row) {
      Values start = inserted(row, axis, zero);
      emit.store(op.getInclusive() ? emit.load(input, start) : emit.load(accumulator, row), output,
                 start);
    });
    emit.forEach(one, length, [&](Value i) {
      forEachRow([&](ValueRange row) {
        Values here = inserted(row, axis, i), before = inserted(row, axis, emit.subtract(i, one));
        Value total = emit.load(output, before);
        Value element = emit.load(input, op.getInclusive() ? here : before);
        emit.store(emit.callBody({total, element}), output, here);
      });
    });
    forEachRow([&](ValueRange row) {
      emit.store(emit.load(output, inserted(row, axis, emit.subtract(length, one))), accumulator,
                 row);
    });
  };
  emit.when(emit.less(zero, length), [&] { emit.inParallel(others, steps, scanRows); });
}

class ScatterBuilder {
public:
  explicit ScatterBuilder(ScatterOp op)
      : op(op), emit(op), updates(op.getInputs()[0]), original(op.getOutputs()[0]),
        sizes(emit.sizesOf(updates)), rank(cast<MemRefType>(original.getType()).getRank()),
        windowStart(rank + 1 - std::ssize(sizes)) {}

  // The updates stay in order even with `unique_indices`, which torch-mlir sets on any index_put
  // that does not accumulate. Threads share the last dimension, if no index moves it.
  void build() {
    Values begins(sizes.size(), emit.index(0)), ends = sizes;
    if (windowStart == rank || llvm::is_contained(op.getDimensionMap(), rank - 1))
      return applyUpdates(begins, ends);
    Value stripe = emit.index(kStripe);
    emit.inParallel(sizes.back(), stripe, [&](ValueRange first) {
      begins.back() = first[0];
      ends.back() = emit.min(emit.add(first[0], stripe), sizes.back());
      applyUpdates(begins, ends);
    });
  }

private:
  void applyUpdates(ValueRange begins, ValueRange ends) {
    emit.forEach(begins[0], ends[0], [&](Value update) {
      Values corner(rank, emit.index(0));
      for (auto [column, dimension] : llvm::enumerate(op.getDimensionMap()))
        corner[dimension] = getValueOrCreateCastToIndexLike(
            emit, emit.getLoc(), emit.getIndexType(),
            emit.load(op.getInputs()[1], {update, emit.index(column)}));
      applyWindow({update}, corner, begins, ends);
    });
  }

  /// Adds a loop for each dimension of the updates that `source` has no index for yet.
  void applyWindow(Values source, Values target, ValueRange begins, ValueRange ends) {
    if (size_t loop = source.size(); loop < sizes.size())
      return emit.forEach(begins[loop], ends[loop], [&](Value i) {
        Value &index = target[windowStart + loop - 1];
        index = emit.add(index, i);
        applyWindow(inserted(source, loop, i), target, begins, ends);
      });
    // These two get bounds checks, like a user's own.
    Value old = memref::LoadOp::create(emit, original, target);
    memref::StoreOp::create(emit, emit.callBody({emit.load(updates, source), old}), original,
                            target);
  }

  ScatterOp op;
  LoopBuilder emit;
  Value updates, original;
  Values sizes;
  int64_t rank;
  /// The first dimension of the original that the windows span.
  int64_t windowStart;
};

void buildLoops(ScatterOp op) { ScatterBuilder(op).build(); }

} // namespace

LogicalResult lowerToLoops(ModuleOp module) {
  auto lower = [](auto op) -> WalkResult {
    if (!op.hasPureBufferSemantics())
      return op.emitOpError("could not be bufferized");
    buildLoops(op);
    op.erase();
    return WalkResult::advance();
  };
  WalkResult result = module.walk([&](Operation *op) {
    return TypeSwitch<Operation *, WalkResult>(op)
        .Case<ScanOp, ScatterOp, SortOp, TopkOp>(lower)
        .Default(WalkResult::advance());
  });
  return failure(result.wasInterrupted());
}

} // namespace rt::tm_tensor
