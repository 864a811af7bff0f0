// sort and topk. Each row is copied to scratch memory and merge-sorted there, which is stable, and
// stays in bounds whatever the body answers.
#include "compiler/tm_tensor/sorting.h"

#include "compiler/tm_tensor/loop_builder.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace rt::tm_tensor {
namespace {

/// topk sorts once it has found this many new candidates, or k if that is more.
constexpr int64_t kFewestCandidates = 16;

/// Whether one record, an element of each operand, goes strictly before another.
using Order = function_ref<Value(ValueRange, ValueRange)>;

/// The strict order that the op's body stands for, whether it says `<` or `<=`.
Value precedes(LoopBuilder &emit, Operation *op, ValueRange a, ValueRange b) {
  using enum arith::CmpFPredicate;
  Block &body = op->getRegion(0).front();
  // torch-mlir's comparisons give NaN no place, which would leave the numbers around it unsorted.
  // In PyTorch it is the greatest.
  if (auto plain = body.getTerminator()->getOperand(0).getDefiningOp<arith::CmpFOp>();
      plain && plain.getLhs() == body.getArgument(0) && plain.getRhs() == body.getArgument(1) &&
      llvm::is_contained({OLT, OLE, OGT, OGE}, plain.getPredicate())) {
    bool ascends = plain.getPredicate() == OLT || plain.getPredicate() == OLE;
    Value low = ascends ? a[0] : b[0], high = ascends ? b[0] : a[0];
    Value isNumber = emit.apply<arith::CmpFOp>(ORD, low, low);
    return emit.both(isNumber, emit.apply<arith::CmpFOp>(ULT, low, high));
  }
  auto allows = [&](ValueRange first, ValueRange second) {
    Values arguments;
    for (auto [x, y] : llvm::zip_equal(first, second))
      arguments.append({x, y});
    return emit.callBody(arguments);
  };
  Value forwards = allows(a, b);
  return emit.both(forwards, emit.negate(allows(b, a)));
}

/// One line of each of some buffers, along a dimension.
struct Row {
  LoopBuilder &emit;
  Values buffers;
  Values others;
  size_t dimension = 0;

  Values load(Value i) const {
    Values record;
    for (Value buffer : buffers)
      record.push_back(emit.load(buffer, inserted(others, dimension, i)));
    return record;
  }

  void store(ValueRange record, Value i) const {
    for (auto [element, buffer] : llvm::zip_equal(record, buffers))
      emit.store(element, buffer, inserted(others, dimension, i));
  }

  void copyFrom(const Row &source, Value offset, Value count) const {
    emit.forEach(emit.index(0), count,
                 [&](Value i) { store(source.load(emit.add(offset, i)), i); });
  }
};

/// Two halves of `capacity` records each, between which the passes of a sort alternate.
class Scratch : public Row {
public:
  Scratch(const Row &like, Value capacity) : Row{like.emit, {}, {}}, capacity(capacity) {
    OpFoldResult size = getAsOpFoldResult(emit.add(capacity, capacity));
    for (Value buffer : like.buffers)
      buffers.push_back(memref::AllocOp::create(emit, size, getElementTypeOrSelf(buffer)));
  }

  /// Sorts the first `count` records, and returns where they start now.
  Value sort(Value count, Order order) const {
    auto hasRuns = [&](ValueRange state) { return emit.less(state[0], count); };
    auto mergeRuns = [&](ValueRange state) -> Values {
      Value width = state[0], from = state[1], to = emit.subtract(capacity, from);
      Value twice = emit.add(width, width), end = emit.add(from, count);
      auto mergePair = [&](Value offset) {
        Value left = emit.add(from, offset);
        merge(left, emit.min(emit.add(left, width), end), emit.min(emit.add(left, twice), end),
              emit.add(to, offset), order);
      };
      emit.forEach(emit.index(0), count, mergePair, twice);
      return {twice, to};
    };
    return emit.repeat({emit.index(1), emit.index(0)}, hasRuns, mergeRuns)[1];
  }

private:
  /// The choice of a side is a select, since no predictor would guess a branch.
  void merge(Value begin, Value middle, Value end, Value target, Order order) const {
    Value one = emit.index(1), zero = emit.index(0);
    Value shift = emit.subtract(target, emit.add(begin, middle));
    auto bothRemain = [&](ValueRange next) {
      return emit.both(emit.less(next[0], middle), emit.less(next[1], end));
    };
    auto targetOf = [&](ValueRange next) { return emit.add(shift, emit.add(next[0], next[1])); };
    Values rest = emit.repeat({begin, middle}, bothRemain, [&](ValueRange next) -> Values {
      Values left = load(next[0]);
      Value takesRight = order(load(next[1]), left);
      store(load(emit.select(takesRight, next[1], next[0])), targetOf(next));
      Value step = emit.select(takesRight, one, zero);
      return {emit.add(next[0], emit.subtract(one, step)), emit.add(next[1], step)};
    });
    emit.forEach(rest[0], middle, [&](Value i) { store(load(i), targetOf({i, rest[1]})); });
    emit.forEach(rest[1], end, [&](Value j) { store(load(j), targetOf({middle, j})); });
  }

  Value capacity;
};

void forEachRow(LoopBuilder &emit, ValueRange buffers, size_t dimension,
                function_ref<void(const Row &)> body) {
  Values others = without(emit.sizesOf(buffers[0]), dimension);
  emit.inParallel(others, Values(others.size(), emit.index(1)),
                  [&](ValueRange position) { body({emit, buffers, position, dimension}); });
}

} // namespace

void buildLoops(SortOp op) {
  LoopBuilder emit(op);
  Value length = emit.sizesOf(op.getOutputs()[0])[op.getDimension()];
  forEachRow(emit, op.getOutputs(), op.getDimension(), [&](const Row &row) {
    Scratch scratch(row, length);
    scratch.copyFrom(row, emit.index(0), length);
    Value sorted =
        scratch.sort(length, [&](ValueRange a, ValueRange b) { return precedes(emit, op, a, b); });
    row.copyFrom(scratch, sorted, length);
  });
}

// The best k so far stay in the output. The elements that beat the last of them are collected, and
// sorted together with them in batches: O(n log k) at worst, and one comparison for most elements.
void buildLoops(TopkOp op) {
  LoopBuilder emit(op);
  size_t dimension = op.getDimension();
  Value zero = emit.index(0), one = emit.index(1);
  Value length = emit.sizesOf(op.getInputs()[0])[dimension];
  Value k = emit.sizesOf(op.getOutputs()[0])[dimension];
  Value capacity = emit.add(k, emit.apply<arith::MaxSIOp>(k, emit.index(kFewestCandidates)));
  auto isBetter = [&](ValueRange a, ValueRange b) {
    Value wins = precedes(emit, op, a[0], b[0]);
    Value holds = emit.negate(precedes(emit, op, b[0], a[0]));
    return emit.either(wins, emit.both(holds, emit.less(a[1], b[1])));
  };

  auto selectBest = [&](const Row &best) {
    Row input{emit, op.getInputs(), best.others, dimension};
    Scratch scratch(best, capacity);
    // A state is the next input's position, and how many records the scratch holds.
    auto keepBest = [&](ValueRange state) {
      scratch.copyFrom(best, zero, k);
      best.copyFrom(scratch, scratch.sort(state[1], isBetter), k);
      return emit.less(state[0], length);
    };
    auto collect = [&](ValueRange start) {
      Values last = best.load(emit.subtract(k, one));
      auto goesOn = [&](ValueRange state) {
        return emit.both(emit.less(state[0], length), emit.less(state[1], capacity));
      };
      return emit.repeat({start[0], k}, goesOn, [&](ValueRange state) -> Values {
        Values record = input.load(state[0]);
        if (record.size() == 1)
          record.push_back(
              getValueOrCreateCastToIndexLike(emit, emit.getLoc(), last[1].getType(), state[0]));
        Value qualifies = isBetter(record, last);
        emit.when(qualifies, [&] { scratch.store(record, state[1]); });
        return {emit.add(state[0], one), emit.add(state[1], emit.select(qualifies, one, zero))};
      });
    };
    emit.repeat({zero, k}, keepBest, collect);
  };
  emit.when(emit.less(zero, k), [&] { forEachRow(emit, op.getOutputs(), dimension, selectBest); });
}

} // namespace rt::tm_tensor
