// sin, cos and atan2 in f64.
#include "compiler/math/double_functions.h"
#include "compiler/math/float_functions.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

#include <cmath>
#include <numbers>

namespace rt::numerics::f64 {
namespace {

constexpr std::array kHalfPi{0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};

/// x = n pi/2 + rest.
struct QuarterTurns {
  /// n, in the low bits of an integer.
  Expr count;
  Wide rest;
};

QuarterTurns reduceModerateAngle(Expr x) {
  Expr shifted = mulAdd(x, 2 / std::numbers::pi, f32::kWideRounder);
  Expr n = shifted - f32::kWideRounder;
  return {shifted.bits(), Wide{mulAdd(n, -kHalfPi[0], x), n * -kHalfPi[2]} +
                              exactProduct(n, x.constant(-kHalfPi[1]))};
}

/// Payne and Hanek's way: of x 2/pi only the remainder by 4 counts, and 192 bits of 2/pi give it.
QuarterTurns reduceHugeAngle(Expr x) {
  // 2/pi, with one word before the point.
  constexpr std::array<uint64_t, 20> kWords{
      0x0000000000000000, 0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041,
      0xFE5163ABDEBBC561, 0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E,
      0xE88235F52EBB4484, 0xE99C7026B45F7E41, 0x3991D639835339F4, 0x9C845F8BBDF9283B,
      0x1FF897FFDE05980F, 0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D,
      0x7527BAC7EBE5F17B, 0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB};
  ExprBuilder &builder = x.builder();
  const auto literal = [&](uint64_t word) {
    return Expr(builder,
                mlir::arith::ConstantIntOp::create(builder, static_cast<int64_t>(word), 64));
  };
  Expr bits = abs(x).bits();
  Expr mantissa = (bits & (0x1p52 - 1)) | 0x1p52;
  Expr skipped = (bits >> 52) - 1013;
  llvm::SmallVector<Expr, 4> words;
  for (size_t position = 0; position < 4; ++position)
    words.push_back(literal(kWords[position]));
  for (int whole = 1; whole + words.size() <= kWords.size(); ++whole) {
    Expr isFirst = equal(skipped >> 6, whole);
    for (auto [position, word] : llvm::enumerate(words))
      word = select(isFirst, literal(kWords[whole + position]), word);
  }
  const auto product = [&](int position) {
    Expr shift = skipped & 63;
    Expr window = (words[position] << shift) | (words[position + 1] >> 1 >> (63 - shift));
    auto both = mlir::arith::MulUIExtendedOp::create(builder, mantissa.value(), window.value());
    return std::pair(Expr(builder, both.getHigh()), Expr(builder, both.getLow()));
  };
  // Quarter turns, with 126 bits after the point.
  auto [middleHigh, middleLow] = product(1);
  Expr low = middleLow + product(2).first;
  Expr carry(builder, mlir::arith::CmpIOp::create(builder, mlir::arith::CmpIPredicate::ult,
                                                  low.value(), middleLow.value()));
  Expr high = product(0).second + middleHigh + carry.cast<mlir::arith::ExtUIOp>(low.type());
  Expr fraction = (high << 2) | (low >> 62);
  Wide turns = exactSum((fraction & -0x1p32).toF64(), (fraction & (0x1p32 - 1)).toF64()) +
               Wide{(low << 2 >> 11).toF64() * 0x1p-53, x.constant(0)};
  Expr sign = copySign(x.constant(0x1p-64), x);
  Expr count = (high + 0x1p61) >> 62;
  return {select(x < 0, -count, count), turns * Wide{sign * kHalfPi[0], sign * kHalfPi[1]}};
}

QuarterTurns reduceAngle(Expr x) {
  ExprBuilder &builder = x.builder();
  const auto yield = [&](QuarterTurns angle) {
    mlir::scf::YieldOp::create(
        builder,
        mlir::ValueRange{angle.count.value(), angle.rest.high.value(), angle.rest.low.value()});
  };
  auto branch = mlir::scf::IfOp::create(
      builder, ((abs(x) > 0x1p30) & (abs(x) < INFINITY)).value(),
      [&](mlir::OpBuilder &, mlir::Location) { yield(reduceHugeAngle(x)); },
      [&](mlir::OpBuilder &, mlir::Location) { yield(reduceModerateAngle(x)); });
  const auto part = [&](unsigned position) { return Expr(builder, branch.getResult(position)); };
  return {part(0), {part(1), part(2)}};
}

} // namespace

SineAndCosine sincos(Expr x) {
  constexpr auto kSine = series<8>([](int k) { return -alternating(k) / factorial(2 * k + 3); });
  constexpr auto kCosine = series<9>([](int k) { return -alternating(k) / factorial(2 * k + 2); });
  auto [count, rest] = reduceAngle(x);
  Expr square = rest.high * rest.high;
  Expr sine = rest.high + mulAdd(rest.high * square, polynomial(square, kSine), rest.low);
  Expr cosine = 1 + mulAdd(square, polynomial(square, kCosine), -rest.high * rest.low);
  const auto turned = [&](Expr quarters) {
    Expr value = select(equal(quarters & 1, 0), sine, cosine);
    return select(equal(quarters & 2, 0), value, -value);
  };
  return {select(equal(x, 0), x, turned(count)), turned(count + 1)};
}

Expr atan2(Expr y, Expr x) {
  constexpr auto kTerms = series<26>([](int k) { return -alternating(k) / (2 * k + 3); });
  Expr steep = abs(y) > abs(x);
  Expr slope = abs(select(steep, x, y) / select(steep, y, x));
  slope = select(equal(y, 0) & equal(x, 0), 0, select(isInfinite(y) & isInfinite(x), 1, slope));
  Expr diagonal = slope > 0.5;
  slope = select(diagonal, (slope - 1) / (slope + 1), slope);
  Expr square = slope * slope;
  Expr rest = mulAdd(slope * square, polynomial(square, kTerms), slope);

  // The angle is quarters pi/2 + rest, and is mirrored twice.
  Expr quarters = select(diagonal, x.constant(0.5), 0);
  quarters = select(steep, 1 - quarters, quarters);
  quarters = select(hasSignBit(x), 2 - quarters, quarters);
  rest = select(steep ^ hasSignBit(x), -rest, rest);
  return copySign(mulAdd(quarters, kHalfPi[0], mulAdd(quarters, kHalfPi[1], rest)), y);
}

} // namespace rt::numerics::f64
