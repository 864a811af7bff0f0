#include "compiler/sparse/point.h"

#include "compiler/graph/kernels.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace rt::sparse {

Evaluator::Evaluator(const Plan &plan, Callee &kernel, Walker &walker)
    : plan_(plan), kernel_(kernel), emit_(kernel.emit), walker_(walker) {
  if (widthOfBody(plan.op, emit_.settings) == 1)
    kernel.keepChecks();
  for (const Input &input : plan.inputs) {
    if (input.tensor) {
      inputs_[input.argument] =
          levelAccess(kernel.pointer(input.tensor->values()), input.pattern, input.trailing);
    } else if (isa<TensorType>(input.value.getType())) {
      Builder outside(emit_.getLoc(), plan.op);
      inputs_[input.argument] =
          denseAccess(kernel.pointer(input.value), input.map, sizesOf(outside, input.value));
    }
  }
  if (!emit_.settings.reference)
    walker.lookAhead = std::bind_front(&Evaluator::prefetchRows, this);
}

void Evaluator::prefetchRows(unsigned loop, const Site &site) {
  constexpr int64_t kMostLines = 8;
  for (const Input &input : plan_.inputs) {
    auto found = inputs_.find(input.argument);
    if (found == inputs_.end())
      continue;
    const Access &access = found->second;
    if (input.pattern >= 0 && (site.present >> input.pattern & 1))
      prefetchLines(emit_, placeOf(access, site), 2);
    if (input.pattern >= 0 || !plan_.laneLoop || !plan_.isFree(*plan_.laneLoop) ||
        access.strides[loop].is(0) || !access.strides[*plan_.laneLoop].is(1))
      continue;
    Pointer row = codegen::resolved(emit_, placeOf(access, site));
    int64_t line = codegen::kCacheLineBytes / codegen::bytesOf(row.element);
    if (site.lanes.width == 1)
      emit_.loop(0, min(walker_.extentOf(*plan_.laneLoop), kMostLines * line), line,
                 [&](const Index &at) { prefetchLines(emit_, row + at, 1); });
    else
      prefetchLines(emit_, row, llvm::divideCeilSigned(site.lanes.width, line));
  }
}

Access Evaluator::denseAccess(const Pointer &start, AffineMap map, const Sizes &sizes) {
  Access access{start};
  access.strides.resize(plan_.loops.size());
  Index stride = 1;
  for (auto [expr, size] : llvm::reverse(llvm::zip_equal(map.getResults(), sizes))) {
    graph::LinearForm form = *graph::linearForm(expr, map.getNumDims());
    access.start = access.start + stride * form.constant;
    for (auto [loopStride, loop] : llvm::zip_equal(access.strides, plan_.loops))
      if (int64_t coefficient = form.coefficients[loop.source])
        loopStride = loopStride + stride * (coefficient * loop.weight());
    stride = stride * kernel_.index(size);
  }
  return access;
}

Access Evaluator::levelAccess(const Pointer &start, int pattern, ArrayRef<unsigned> trailing) {
  Access access{start, pattern, 1, SmallVector<Index>(plan_.loops.size())};
  for (unsigned loop : llvm::reverse(trailing)) {
    access.strides[loop] = access.positionStride;
    access.positionStride = access.positionStride * walker_.extentOf(loop);
  }
  return access;
}

/// Of the first lane. Where the lanes are entries, their coordinate counts as zero.
Pointer Evaluator::placeOf(const Access &access, const Site &site) {
  Pointer place = access.start;
  if (access.pattern >= 0)
    place = place + site.cursors[access.pattern].position * access.positionStride;
  for (unsigned loop : plan_.order)
    if (!access.strides[loop].is(0))
      place = place + site.coordinates[loop] * access.strides[loop];
  return place;
}

Index Evaluator::laneStrideOf(const Access &access, const Site &site) const {
  if (site.lanePattern >= 0)
    return access.pattern == site.lanePattern ? access.positionStride : 0;
  return site.lanes.width == 1 ? 0 : access.strides[*plan_.laneLoop];
}

/// How far each lane is from `placeOf`, as indices.
Value Evaluator::laneOffsets(const Site &site, const Index &stride) {
  int64_t width = site.lanes.width;
  Value steps;
  if (site.laneCoordinates)
    steps = arith::IndexCastUIOp::create(emit_, codegen::withWidth(emit_.getIndexType(), width),
                                         site.laneCoordinates);
  else
    steps = arith::ConstantOp::create(emit_,
                                      emit_.getIndexVectorAttr(llvm::to_vector(llvm::seq(width))));
  return emit_.createOrFold<arith::MulIOp>(steps, emit_.splat(stride.value(emit_), width));
}

Value Evaluator::read(const Access &access, const Site &site) {
  Pointer place = placeOf(access, site);
  if (site.lanePattern < 0 || access.strides[*plan_.laneLoop].is(0))
    return codegen::load(emit_, place, site.lanes, laneStrideOf(access, site));

  int64_t width = site.lanes.width;
  Value offsets = arith::IndexCastOp::create(emit_, codegen::withWidth(emit_.getI64Type(), width),
                                             laneOffsets(site, access.strides[*plan_.laneLoop]));
  Value base = codegen::resolved(emit_, place).base;
  Value addresses = LLVM::GEPOp::create(emit_, VectorType::get(width, base.getType()),
                                        place.element, base, ValueRange(offsets));
  Value mask = codegen::maskOf(emit_, site.lanes);
  return LLVM::masked_gather::create(emit_, codegen::withWidth(place.element, width), addresses,
                                     mask, emit_.zero(place.element, width),
                                     emit_.getI32IntegerAttr(codegen::bytesOf(place.element)));
}

void Evaluator::write(const Access &access, const Site &site, Value value) {
  codegen::store(emit_, value, placeOf(access, site), site.lanes, laneStrideOf(access, site));
}

Value Evaluator::indexAt(unsigned source, const Site &site) {
  Index first = 0;
  for (auto [loop, coordinate] : llvm::zip_equal(plan_.loops, site.coordinates))
    if (loop.source == source)
      first = first + coordinate * loop.weight();
  Value index = emit_.splat(first.value(emit_), site.lanes.width);
  if (site.lanes.width == 1 || plan_.loops[*plan_.laneLoop].source != source)
    return index;
  return arith::AddIOp::create(emit_, index,
                               laneOffsets(site, plan_.loops[*plan_.laneLoop].weight()));
}

std::optional<Outcome> Evaluator::evaluateEither(Site site, unsigned pattern, Value running) {
  Value isThere = std::exchange(site.cursors[pattern].isThere, {});
  std::optional<Outcome> with = evaluate(site, running);
  site.present &= ~(1U << pattern);
  std::optional<Outcome> without = evaluate(site, running);
  if (!with && !without)
    return std::nullopt;
  auto keepOf = [&](const std::optional<Outcome> &outcome) {
    return outcome && outcome->keep ? outcome->keep : truth(emit_, outcome.has_value());
  };
  Value keep = keepOf(with);
  keep = emit_.createOrFold<arith::SelectOp>(isThere, keep, keepOf(without));
  if (!with || !without)
    return Outcome{with ? with->value : without->value, keep};
  return Outcome{arith::SelectOp::create(emit_, isThere, with->value, without->value), keep};
}

std::optional<Outcome> Evaluator::evaluate(const Site &site, Value running) {
  for (auto [pattern, cursor] : llvm::enumerate(site.cursors))
    if (cursor.isThere)
      return evaluateEither(site, pattern, running);
  if (!plan_.contributes[site.present])
    return std::nullopt;
  linalg::GenericOp op = plan_.op;
  int64_t width = site.lanes.width;
  return plan_.cases[site.present].emit(emit_, width, [&](Value value) {
    if (value == op.getRegionOutputArgs().front() &&
        (plan_.reduces || plan_.kind == OutputKind::Dense))
      return running;
    if (auto found = inputs_.find(value); found != inputs_.end())
      return read(found->second, site);
    if (auto index = value.getDefiningOp<linalg::IndexOp>(); index && op->isAncestor(index))
      return indexAt(index.getDim(), site);
    if (auto argument = dyn_cast<BlockArgument>(value);
        argument && argument.getOwner() == op.getBody())
      value = op.getMatchingOpOperand(argument)->get();
    return emit_.splat(kernel_.take(value), width);
  });
}

Value Evaluator::firstValue(const Site &site) {
  if (plan_.hasFirstValue(site.present))
    return read(inputs_.at(plan_.inputs[plan_.firstValue].argument), site);
  if (Value identity = identityOf(plan_.op))
    return emit_.splat(kernel_.take(identity), site.lanes.width);
  return emit_.zero(getElementTypeOrSelf(plan_.op->getResult(0)), site.lanes.width);
}

Outcome Evaluator::accumulate(const Site &outer, Value start) {
  Operation *combiner = nullptr;
  if (plan_.laneLoop && !plan_.loops[*plan_.laneLoop].indexesOutput)
    combiner = combinerOf(plan_.op, emit_.settings);
  Variable running(
      emit_, combiner ? emit_.constant(*arith::getNeutralElement(combiner), plan_.width) : start);
  Variable touched(emit_, truth(emit_, false));
  walker_.walk(plan_.settled, plan_.order.size(), outer, [&](const Site &site) {
    Value before = running.get();
    std::optional<Outcome> outcome = evaluate(site, before);
    if (!outcome)
      return;
    Value keep = outcome->keep;
    if (combiner && !site.lanes.full()) {
      Value mask = codegen::maskOf(emit_, site.lanes);
      keep = keep ? arith::AndIOp::create(emit_, keep, mask) : mask;
    }
    running.set(keep ? arith::SelectOp::create(emit_, keep, outcome->value, before)
                     : outcome->value);
    if (plan_.kind == OutputKind::Listed)
      touched.set(outcome->keep ? arith::OrIOp::create(emit_, touched.get(), outcome->keep)
                                : truth(emit_, true));
  });
  Value result = running.get();
  if (!combiner)
    return {result, touched.get()};
  auto combine = [&](Value a, Value b) -> Value {
    OperationState state(combiner->getLoc(), combiner->getName(), {a, b}, a.getType());
    return emit_.OpBuilder::create(state)->getResult(0);
  };
  for (int64_t half = plan_.width / 2; half > 0; half /= 2) {
    Value low = codegen::extractLanes(emit_, result, 0, half);
    result = combine(low, codegen::extractLanes(emit_, result, half, half));
  }
  return {combine(start, result), touched.get()};
}

} // namespace rt::sparse
