#include "compiler/gpu/online_softmax.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace rt::codegen::grid {
namespace {

Value floatOf(Emitter &emit, Type type, double value) {
  return emit.constant(emit.getFloatAttr(type, value), 1);
}

/// `instead` if all of the row's keys have been hidden, and otherwise `value`.
Value unlessHidden(Emitter &emit, Value peak, Value value, double instead) {
  Value isHidden = arith::CmpFOp::create(emit, arith::CmpFPredicate::OEQ, peak,
                                         floatOf(emit, peak.getType(), -HUGE_VAL));
  return arith::SelectOp::create(emit, isHidden, floatOf(emit, peak.getType(), instead), value);
}

/// What is subtracted from the scores. Hidden ones then have powers of zero.
Value shiftFor(Emitter &emit, Value peak) { return unlessHidden(emit, peak, peak, 0); }

Value powerOf(Emitter &emit, Value score, Value shift) {
  return math::ExpOp::create(emit, arith::SubFOp::create(emit, score, shift));
}

} // namespace

Values OnlineSoftmax::State::flatten() const {
  return llvm::to_vector<4>(llvm::concat<const Value>(peaks, totals, outputs));
}

OnlineSoftmax::OnlineSoftmax(Emitter &emit, Workgroup &workgroup, const AttentionTiles &tiles,
                             Type sum, Type weight, Type value)
    : emit_(emit), workgroup_(workgroup), tiles_(tiles), sum_(sum), operand_(sum) {
  if (tiles.outputs.instruction.element == device::MatrixElement::F16 ||
      tiles.outputs.instruction.element == device::MatrixElement::BF16)
    operand_ = value;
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

Value OnlineSoftmax::number(double value) const { return floatOf(emit_, sum_, value); }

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
  Values shifts, factors;
  for (auto [peak, total, own] : llvm::zip_equal(state.peaks, state.totals, highest)) {
    Value raised = acrossRow<arith::MaxNumFOp>(own);
    shifts.push_back(shiftFor(emit_, raised));
    factors.push_back(powerOf(emit_, peak, shifts.back()));
    total = arith::MulFOp::create(emit_, total, factors.back());
    peak = raised;
  }
  for (int64_t place = 0; place < std::ssize(state.outputs); ++place)
    state.outputs[place] = arith::MulFOp::create(emit_, state.outputs[place],
                                                 factors[rowOf(tiles_.outputs.sums, place)]);
  return llvm::map_to_vector<4>(llvm::seq(placeCount(layout)), [&](int64_t place) -> Value {
    const size_t row = rowOf(layout, place);
    Value power = powerOf(emit_, scores[place], shifts[row]);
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

Values OnlineSoftmax::outputsOf(const State &state, Values factors) const {
  for (Value &factor : factors)
    factor = arith::MulFOp::create(emit_, factor, number(1 / scale_));
  return llvm::map_to_vector<4>(llvm::seq(std::ssize(state.outputs)), [&](int64_t place) -> Value {
    return arith::MulFOp::create(emit_, state.outputs[place],
                                 factors[rowOf(tiles_.outputs.sums, place)]);
  });
}

Value OnlineSoftmax::reciprocal(Emitter &emit, Value peak, Value divisor) {
  Value quotient = arith::DivFOp::create(emit, floatOf(emit, peak.getType(), 1), divisor);
  // As written, a peak of -inf is subtracted from scores of -inf.
  return unlessHidden(emit, peak, quotient, NAN);
}

OnlineSoftmax::State OnlineSoftmax::merge(Emitter &emit, Type sum, const Index &parts,
                                          function_ref<State(const Index &)> stateOf) {
  const Values peaks = emit.loop(
      0, parts, 1, {floatOf(emit, sum, -HUGE_VAL)}, [&](const Index &part, const Values &peak) {
        return Values{arith::MaxNumFOp::create(emit, peak.front(), stateOf(part).peaks.front())};
      });
  Value shift = shiftFor(emit, peaks.front());
  const Values sums =
      emit.loop(0, parts, 1, Values(2, floatOf(emit, sum, -0.0)),
                [&](const Index &part, const Values &before) {
                  const State own = stateOf(part);
                  Value factor = powerOf(emit, own.peaks.front(), shift);
                  return Values{math::FmaOp::create(emit, own.totals.front(), factor, before[0]),
                                math::FmaOp::create(emit, own.outputs.front(), factor, before[1])};
                });
  return {peaks, {sums[0]}, {sums[1]}};
}

} // namespace rt::codegen::grid
