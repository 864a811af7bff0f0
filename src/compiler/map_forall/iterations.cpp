#include "compiler/map_forall/iterations.h"

#include "compiler/dialect/rt_dialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace rt::map_forall {
namespace {

/// A range's `size` is its upper bound here, as in linalg's loops.
SmallVector<Range> rangesOf(scf::ForallOp loop) {
  SmallVector<Range> ranges;
  for (auto [first, bound, step] :
       llvm::zip_equal(loop.getMixedLowerBound(), loop.getMixedUpperBound(), loop.getMixedStep()))
    ranges.push_back({first, bound, step});
  return ranges;
}

} // namespace

Iterations::Iterations(lower::Emitter &emit, ArrayRef<Range> ranges)
    : emit_(emit), count_(arith::ConstantIndexOp::create(emit, 1)) {
  const auto valueOf = [&](OpFoldResult index) {
    return getValueOrCreateConstantIndexOp(emit, emit.getLoc(), index);
  };
  for (size_t position : llvm::reverse(llvm::seq(ranges.size()))) {
    Value first = valueOf(ranges[position].offset), step = valueOf(ranges[position].stride);
    Value forward = emit.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sgt, step,
                                                     arith::ConstantIndexOp::create(emit, 0));
    if (!matchPattern(forward, m_One()))
      ir::CheckOp::create(emit, forward, "the step of a parallel loop is %d, not positive", step);
    Value end = emit.createOrFold<arith::MaxSIOp>(valueOf(ranges[position].size), first);
    Value count =
        emit.createOrFold<arith::CeilDivUIOp>(emit.createOrFold<arith::SubIOp>(end, first), step);
    dimensions_.push_back({position, first, step, count});
    count_ = emit.createOrFold<arith::MulIOp>(count, count_);
  }
}

Iterations::Iterations(lower::Emitter &emit, scf::ForallOp loop)
    : Iterations(emit, rangesOf(loop)) {
  const SmallVector<DeviceMappingAttrInterface> mapping = loop.getDeviceMappingAttrs();
  llvm::sort(dimensions_, [&](const Dimension &a, const Dimension &b) {
    return mapping[a.position].getMappingId() < mapping[b.position].getMappingId();
  });
}

void Iterations::share(Value self, int64_t workers, Body body) {
  if (getConstantIntValue(count_) == workers)
    return runOne(self, body);
  const OpBuilder::InsertionGuard guard(emit_);
  auto loop =
      scf::ForOp::create(emit_, self, count_, arith::ConstantIndexOp::create(emit_, workers));
  emit_.setInsertionPointToStart(loop.getBody());
  runOne(loop.getInductionVar(), body);
}

void Iterations::runOne(Value number, Body body) {
  SmallVector<Value> indices(dimensions_.size());
  for (const Dimension &dimension : dimensions_) {
    Value counter = number;
    if (&dimension != &dimensions_.back()) {
      counter = emit_.createOrFold<arith::RemUIOp>(number, dimension.count);
      number = emit_.createOrFold<arith::DivUIOp>(number, dimension.count);
    }
    indices[dimension.position] = emit_.createOrFold<arith::AddIOp>(
        emit_.createOrFold<arith::MulIOp>(counter, dimension.step), dimension.first);
  }
  body(indices);
}

} // namespace rt::map_forall
