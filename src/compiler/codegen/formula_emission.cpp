// How a Formula emits its ops at one point.

#include "compiler/codegen/formula.h"
#include "compiler/codegen/memory_ops.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using linalg::GenericOp;

namespace rt::codegen {
namespace {

Value positions(Emitter &emit, const Index &first, const Index &stride, int64_t width) {
  Value value = emit.splat(first.value(emit), width);
  if (width == 1 || stride.is(0))
    return value;
  Value lanes =
      arith::ConstantOp::create(emit, emit.getIndexVectorAttr(llvm::to_vector(llvm::seq(width))));
  lanes = emit.createOrFold<arith::MulIOp>(lanes, emit.splat(stride.value(emit), width));
  return arith::AddIOp::create(emit, value, lanes);
}

} // namespace

Value Point::read(Emitter &emit, unsigned access) {
  Value &value = values[access];
  const Pointer &start = nest.accesses[access].start;
  Index stride = loop ? nest.stride(access, *loop) : 0;
  if (value)
    return value;
  if (start.base)
    value = load(emit, start, lanes, stride);
  else if (start.element)
    value = emit.zero(start.element, lanes.width); // a temporary that nothing has set
  else
    value = positions(emit, start.offset, stride, lanes.width);
  return value;
}

void Point::write(Emitter &emit, unsigned access, Value value) const {
  store(emit, value, nest.accesses[access].start, lanes, loop ? nest.stride(access, *loop) : 0);
}

Values Formula::identities(int64_t width) const {
  return llvm::map_to_vector<4>(
      combiners_, [&](const Combiner &combiner) { return combiner.identity(emit_, width); });
}

Values Formula::merge(ArrayRef<Value> a, ArrayRef<Value> b) const {
  Values merged;
  for (auto [combiner, left, right] : llvm::zip_equal(combiners_, a, b))
    merged.push_back(combiner.merge(emit_, left, right));
  return merged;
}

Values Formula::evaluateLaneByLane(GenericOp op, const Point &point) const {
  SmallVector<Values> lanes(op.getNumDpsInits());
  for (int64_t lane = 0; lane < point.lanes.width; ++lane) {
    Index live = min(lane, point.lanes.count - 1);
    Point one(point.loop ? point.nest.at(*point.loop, live) : point.nest);
    for (auto [access, vector] : point.values)
      one.values[access] =
          vector::ExtractOp::create(emit_, vector, getAsOpFoldResult(live.value(emit_)));
    for (auto [list, value] : llvm::zip_equal(lanes, evaluate(op, one, {})))
      list.push_back(value);
  }
  return llvm::map_to_vector<4>(lanes, [&](const Values &list) -> Value {
    return vector::FromElementsOp::create(emit_, withWidth(list[0].getType(), point.lanes.width),
                                          list);
  });
}

IRMapping Formula::evaluateFirstLane(GenericOp op, const Point &point,
                                     const Spreads &spreads) const {
  IRMapping values = kernelInputs_.values;
  Point first(point.nest);
  for (BlockArgument argument : op.getBody()->getArguments()) {
    if (spreads.of(argument) == Spread::Varying || argument.use_empty())
      continue;
    std::optional<unsigned> access = accessBehind(op, argument);
    values.map(argument, access ? first.read(emit_, *access)
                                : values.lookup(op.getMatchingOpOperand(argument)->get()));
  }
  for (Operation &nested : op.getBody()->without_terminator()) {
    if (isa<linalg::IndexOp>(nested))
      values.map(nested.getResult(0), first.read(emit_, indexAccesses_.at(&nested)));
    else if (spreads.isUniform(nested) || spreads.of(nested.getResult(0)) == Spread::Consecutive)
      emit_.clone(nested, values);
  }
  return values;
}

Values Formula::evaluate(GenericOp op, Point &point, const Values &accumulators) const {
  int64_t width = point.lanes.width;
  std::optional<Spreads> spreads;
  IRMapping firstLane;
  if (width > 1 && !vectorizes(op)) {
    spreads = spreadsAt(op, point);
    if (!spreads)
      return evaluateLaneByLane(op, point);
    firstLane = evaluateFirstLane(op, point, *spreads);
  }

  IRMapping values;
  auto valueOf = [&](Value value) {
    if (!values.contains(value))
      values.map(value,
                 emit_.splat((spreads ? firstLane : kernelInputs_.values).lookup(value), width));
    return values.lookup(value);
  };
  for (OpOperand &operand : op->getOpOperands()) {
    Value argument = op.getMatchingBlockArgument(&operand);
    if (op.isDpsInit(&operand) && !accumulators.empty())
      values.map(argument, accumulators[operand.getOperandNumber() - op.getNumDpsInputs()]);
    else if (!argument.use_empty())
      values.map(argument, operandAccesses_.contains(&operand)
                               ? point.read(emit_, accessOf(operand))
                               : valueOf(operand.get()));
  }

  bool combines = !accumulators.empty() && !combiners_.empty();
  for (Operation &nested : op.getBody()->without_terminator()) {
    auto isThisOp = [&](const Combiner &combiner) { return combiner.op() == &nested; };
    if ((combines && llvm::any_of(combiners_, isThisOp)) || (spreads && spreads->isUniform(nested)))
      continue;
    if (auto gather = dyn_cast<memref::LoadOp>(nested); gather && spreads) {
      values.map(gather.getResult(),
                 spreads->loadRun(emit_, gather, point.lanes,
                                  [&](Value operand) { return firstLane.lookup(operand); }));
      continue;
    }
    nested.walk([&](Operation *user) {
      for (Value operand : user->getOperands())
        if (spreads || !op.getRegion().isAncestor(operand.getParentRegion()))
          valueOf(operand);
    });
    if (isa<linalg::IndexOp>(nested)) {
      values.map(nested.getResult(0), point.read(emit_, indexAccesses_.at(&nested)));
      continue;
    }
    for (OpResult result : emit_.clone(nested, values)->getResults()) {
      if (isa<arith::ConstantOp>(nested))
        values.map(nested.getResult(0), emit_.splat(result, width));
      else
        result.setType(withWidth(result.getType(), width));
    }
  }

  if (!combines)
    return llvm::map_to_vector<4>(op.getBody()->getTerminator()->getOperands(), valueOf);
  Values next;
  for (auto [combiner, accumulator] : llvm::zip_equal(combiners_, accumulators))
    next.push_back(combiner.accumulate(emit_, accumulator, valueOf));
  return next;
}

void Formula::run(ArrayRef<graph::Member> members, Point &point) const {
  for (graph::Member member : members) {
    Values results = evaluate(member.op, point, {});
    for (auto [init, result] : llvm::zip_equal(member.op.getDpsInitsMutable(), results))
      point.values[accessOf(init)] = result;
  }
}

void Formula::placeTemporaries(LoopNest &nest, const DenseMap<Value, Pointer> &rooms) const {
  for (auto [number, access] : llvm::enumerate(nest.accesses))
    if (auto found = rooms.find(bufferOf(number)); found != rooms.end())
      access.start = found->second;
}

void Formula::map(Point point) const {
  for (const Access &access : point.nest.accesses)
    if (access.prefetched)
      prefetch(emit_, access.start, Cache::Second);
  run(ops_.members, point);
  storeOutputs(point);
}

void Formula::storeOutputs(const Point &point) const {
  for (auto [number, access] : llvm::enumerate(nest_.accesses))
    if (access.written)
      point.write(emit_, number, point.values.at(number));
}

Values Formula::start(Point point) const {
  run(ArrayRef(ops_.members).take_front(ops_.rootPosition), point);
  Values accumulators;
  for (auto [result, init] : llvm::enumerate(ops_.root().getDpsInitsMutable())) {
    Value value = point.read(emit_, accessOf(init));
    accumulators.push_back(combiners_.empty() ? value
                                              : combiners_[result].toAccumulator(emit_, value));
  }
  return accumulators;
}

Values Formula::step(Point point, const Values &accumulators) const {
  return evaluate(ops_.root(), point, accumulators);
}

void Formula::runAfterRoot(Point &point, const Values &accumulators) const {
  for (auto [result, init] : llvm::enumerate(ops_.root().getDpsInitsMutable()))
    point.values[accessOf(init)] = combiners_.empty()
                                       ? accumulators[result]
                                       : combiners_[result].toResult(emit_, accumulators[result]);
  run(ArrayRef(ops_.members).drop_front(ops_.rootPosition + 1), point);
}

void Formula::finish(Point point, const Values &accumulators) const {
  runAfterRoot(point, accumulators);
  storeOutputs(point);
}

Value Formula::resultIn(Value buffer, Point point, const Values &partials) const {
  runAfterRoot(point, merge(start(point), partials));
  return point.values.at(llvm::find(llvm::make_first_range(keys_), buffer).getCurrent() -
                         keys_.begin());
}

void Formula::mergeAndFinish(const Point &point, const Values &partials) const {
  finish(point, merge(start(point), partials));
}

} // namespace rt::codegen
