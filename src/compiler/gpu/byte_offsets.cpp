#include "compiler/gpu/byte_offsets.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace rt::codegen::grid {
namespace {

Value wordOfBytes(Emitter &emit, uint8_t byte) {
  return Run::filled(emit, emit.getI8Type(), 4, byte).parts.front();
}

void flipSigns(Emitter &emit, Fragments &fragments) {
  for (Fragment &fragment : fragments)
    for (Value &word : fragment)
      word = arith::XOrIOp::create(emit, word, wordOfBytes(emit, 0x80));
}

} // namespace

int64_t ByteOffsets::leftSums() const {
  return isNeededFor(right_) ? tile_.rowRepeats * placeCount(tile_.instruction.unit.c) : 0;
}

int64_t ByteOffsets::rightSums() const {
  return isNeededFor(left_) ? tile_.columnRepeats * placeCount(tile_.instruction.unit.c) : 0;
}

Values ByteOffsets::start() const {
  return Values(placeCount(tile_.sums) + leftSums() + rightSums(),
                emit_.zero(emit_.getI32Type(), 1));
}

void ByteOffsets::multiply(Fragments lefts, Fragments rights, Values &sums) const {
  if (left_.isUnsigned)
    flipSigns(emit_, lefts);
  if (right_.isUnsigned)
    flipSigns(emit_, rights);
  const auto onesLike = [&](const Fragments &fragments) {
    return Fragments{Fragment(fragments.front().size(), wordOfBytes(emit_, 1))};
  };
  const Instruction &instruction = tile_.instruction;
  multiplyFragments(emit_, instruction, lefts, rights, sums, {});
  MutableArrayRef<Value> rest = MutableArrayRef<Value>(sums).drop_front(placeCount(tile_.sums));
  if (leftSums() > 0)
    multiplyFragments(emit_, instruction, lefts, onesLike(rights), rest, {});
  if (rightSums() > 0)
    multiplyFragments(emit_, instruction, onesLike(lefts), rights, rest.drop_front(leftSums()), {});
}

Values ByteOffsets::finish(const Values &sums, const Index &terms, Type type,
                           MultiplyAdd written) const {
  const auto narrowed = [&](int64_t position) -> Value {
    return type.isInteger(32) ? sums[position]
                              : arith::TruncIOp::create(emit_, type, sums[position]);
  };
  // The offsets follow from the products of the bytes that the unit sees as 0 and as 1.
  const auto productOf = [&](uint8_t a, uint8_t b) {
    Value left = Run::filled(emit_, emit_.getI8Type(), 1, paddingFor(left_) + a).parts.front();
    Value right = Run::filled(emit_, emit_.getI8Type(), 1, paddingFor(right_) + b).parts.front();
    return written(left, right, emit_.zero(type, 1));
  };
  Value both = productOf(0, 0);
  Value ofLeft = arith::SubIOp::create(emit_, productOf(0, 1), both);
  Value ofRight = arith::SubIOp::create(emit_, productOf(1, 0), both);
  Value count = arith::IndexCastOp::create(emit_, type, terms.value(emit_));

  const int64_t places = placeCount(tile_.sums), own = placeCount(tile_.instruction.unit.c);
  const int64_t inColumn = own * tile_.rowRepeats;
  return llvm::map_to_vector<4>(llvm::seq(places), [&](int64_t place) {
    Value sum = narrowed(place);
    const auto add = [&](Value a, Value b) {
      sum = arith::AddIOp::create(emit_, sum, arith::MulIOp::create(emit_, a, b));
    };
    if (leftSums() > 0)
      add(ofRight, narrowed(places + place % inColumn));
    if (rightSums() > 0)
      add(ofLeft, narrowed(places + leftSums() + place / inColumn * own + place % own));
    if (leftSums() > 0 && rightSums() > 0)
      add(both, count);
    return sum;
  });
}

} // namespace rt::codegen::grid
