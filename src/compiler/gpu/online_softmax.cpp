#include "compiler/gpu/online_softmax.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace rt::codegen::grid {

Values OnlineSoftmax::State::flatten() const {
  return llvm::to_vector<4>(llvm::concat<const Value>(peaks, totals, outputs));
}

OnlineSoftmax::OnlineSoftmax(Emitter &emit, Workgroup &workgroup, const AttentionTiles &tiles,
                             Type sum, Type weight, Type value)
    : emit_(emit), workgroup_(workgroup), tiles_(tiles), sum_(sum),
      operand_(tiles.outputs.instruction.element ? value : sum) {
  const Layout &scores = tiles.scores.sums;
  for (int64_t place = 0; place < placeCount(scores); ++place)
    if (int64_t row = positionOf(place, scores.placeBits).row; !llvm::is_contained(rows_, row))
      rows_.push_back(row);
  if (operand_ != sum && operand_ != weight)
    terms_ = operand_.isF16() ? 2 : 3;
  // No power is above 1, so this keeps the small ones out of the subnormals of f16.
  if (operand_.isF16())
    scale_ = 0x1p15;
}

Value OnlineSoftmax::number(double value) const {
  return emit_.constant(emit_.getFloatAttr(sum_, value), 1);
}

Value OnlineSoftmax::isHidden(Value peak) const {
  return arith::CmpFOp::create(emit_, arith::CmpFPredicate::OEQ, peak, number(-HUGE_VAL));
}

size_t OnlineSoftmax::rowOf(const Layout &layout, int64_t place) const {
  return llvm::find(rows_, positionOf(place, layout.placeBits).row) - rows_.begin();
}

template <typename Op>
Value OnlineSoftmax::acrossRow(Value value) const {
  for (auto [bit, step] : llvm::enumerate(tiles_.scores.sums.laneBits))
    if (step.column != 0)
      value = Op::create(emit_, value, workgroup_.exchange(value, int64_t{1} << bit));
  return value;
}

OnlineSoftmax::State OnlineSoftmax::start(Values peaks) const {
  return {std::move(peaks), Values(rows_.size(), number(0)),
          Values(placeCount(tiles_.outputs.sums), number(-0.0))};
}

OnlineSoftmax::State OnlineSoftmax::unflatten(ArrayRef<Value> values) const {
  const size_t rows = rows_.size();
  return {Values(values.take_front(rows)), Values(values.slice(rows, rows)),
          Values(values.drop_front(2 * rows))};
}

// A NaN need not reach the peak: its power is NaN, and so is the total that divides its whole row.
Values OnlineSoftmax::absorb(State &state, const Values &scores) const {
  const Layout &layout = tiles_.scores.sums;
  Values highest = state.peaks;
  for (int64_t place = 0; place < placeCount(layout); ++place) {
    Value &peak = highest[rowOf(layout, place)];
    peak = arith::MaxNumFOp::create(emit_, peak, scores[place]);
  }
  const auto powerOf = [&](Value score, Value shift) -> Value {
    return math::ExpOp::create(emit_, arith::SubFOp::create(emit_, score, shift));
  };
  Values shifts, factors;
  for (auto [peak, total, own] : llvm::zip_equal(state.peaks, state.totals, highest)) {
    Value raised = acrossRow<arith::MaxNumFOp>(own);
    // While all of a row's keys have been hidden, its powers are zeros.
    shifts.push_back(arith::SelectOp::create(emit_, isHidden(raised), number(0), raised));
    factors.push_back(powerOf(peak, shifts.back()));
    total = arith::MulFOp::create(emit_, total, factors.back());
    peak = raised;
  }
  for (int64_t place = 0; place < std::ssize(state.outputs); ++place)
    state.outputs[place] = arith::MulFOp::create(emit_, state.outputs[place],
                                                 factors[rowOf(tiles_.outputs.sums, place)]);
  return llvm::map_to_vector<4>(llvm::seq(placeCount(layout)), [&](int64_t place) -> Value {
    const size_t row = rowOf(layout, place);
    Value power = powerOf(scores[place], shifts[row]);
    state.totals[row] = arith::AddFOp::create(emit_, state.totals[row], power);
    return scale_ == 1 ? power : arith::MulFOp::create(emit_, power, number(scale_));
  });
}

/// Where lanes have different scores but need the same operand, it comes from the one that has it.
Value OnlineSoftmax::powerAt(const Values &powers, const Step &position) const {
  const Layout &have = tiles_.scores.sums, &need = tiles_.outputs.left;
  Steps ownBits;
  int64_t sourceBits = 0;
  bool isShared = false;
  for (size_t bit = 0; bit < llvm::Log2_64(emit_.settings.subgroupSize); ++bit) {
    const bool differs = have.laneBits[bit].column != need.laneBits[bit].column;
    isShared |= differs;
    ownBits.push_back(differs ? 0 : int64_t{1} << bit);
    if (differs && (position.column & have.laneBits[bit].column) != 0)
      sourceBits |= int64_t{1} << bit;
  }
  int64_t place = 0;
  for (auto [bit, step] : llvm::enumerate(have.placeBits))
    if (((position.row & step.row) | (position.column & step.column)) != 0)
      place |= int64_t{1} << bit;
  return isShared
             ? workgroup_.readLane(powers[place], spread(workgroup_.thread(), ownBits) + sourceBits)
             : powers[place];
}

Values OnlineSoftmax::split(Value power) const {
  if (operand_ == sum_)
    return {power};
  const auto word = [&](int32_t value) {
    return emit_.constant(emit_.getI32IntegerAttr(value), 1);
  };
  const int dropped = 24 - static_cast<int>(cast<FloatType>(operand_).getFPMantissaWidth());
  Values terms;
  while (std::ssize(terms) < terms_ - 1) {
    // Strictly below, so that something is left: a term of zero would make NaN of an infinite
    // value.
    Value bits = arith::BitcastOp::create(emit_, emit_.getI32Type(), power);
    bits = arith::MaxSIOp::create(emit_, arith::SubIOp::create(emit_, bits, word(1)), word(0));
    bits = arith::AndIOp::create(emit_, bits, word(-(1 << dropped)));
    terms.push_back(
        arith::TruncFOp::create(emit_, operand_, arith::BitcastOp::create(emit_, sum_, bits)));
    power = arith::SubFOp::create(emit_, power, arith::ExtFOp::create(emit_, sum_, terms.back()));
  }
  terms.push_back(arith::TruncFOp::create(emit_, operand_, power));
  return terms;
}

SmallVector<Fragments> OnlineSoftmax::operandsAt(const Values &powers, int64_t depthRepeat) const {
  const TileLayout &tile = tiles_.outputs;
  const int64_t count = placeCount(tile.instruction.unit.a);
  SmallVector<Fragments> sets(terms_);
  for (int64_t repeat = 0; repeat < tile.rowRepeats; ++repeat) {
    SmallVector<Values> elements(terms_);
    for (int64_t own = 0; own < count; ++own) {
      const int64_t place = (depthRepeat * tile.rowRepeats + repeat) * count + own;
      const Values terms = split(powerAt(powers, positionOf(place, tile.left.placeBits)));
      for (auto [list, term] : llvm::zip_equal(elements, terms))
        list.push_back(term);
    }
    for (auto [set, list] : llvm::zip_equal(sets, elements))
      set.push_back(tile.instruction.element ? packWords(emit_, list) : list);
  }
  return sets;
}

Values OnlineSoftmax::totalsOf(const State &state) const {
  return llvm::map_to_vector<4>(state.totals,
                                [&](Value own) { return acrossRow<arith::AddFOp>(own); });
}

Values OnlineSoftmax::finish(const State &state, const Values &divisors,
                             const Index &keyCount) const {
  Value hasKeys = arith::CmpIOp::create(emit_, arith::CmpIPredicate::sgt, keyCount.value(emit_),
                                        Index(0).value(emit_));
  Values factors;
  for (auto [peak, divisor] : llvm::zip_equal(state.peaks, divisors)) {
    Value factor = arith::DivFOp::create(emit_, number(1 / scale_), divisor);
    // As written, a peak of -inf is subtracted from scores of -inf.
    factor = arith::SelectOp::create(emit_, isHidden(peak), number(NAN), factor);
    factors.push_back(arith::SelectOp::create(emit_, hasKeys, factor, number(1)));
  }
  return llvm::map_to_vector<4>(llvm::seq(std::ssize(state.outputs)), [&](int64_t place) -> Value {
    return arith::MulFOp::create(emit_, state.outputs[place],
                                 factors[rowOf(tiles_.outputs.sums, place)]);
  });
}

} // namespace rt::codegen::grid
