// Every instruction here makes 16 by 16 sums. The low four bits of a lane's number give its row of
// `a`, and its column of `b` and of the sums.

#include "matrix_units.h"

#include "llvm/IR/IntrinsicsAMDGPU.h"

using namespace llvm;

namespace rt::backends::rocm {
namespace {

using device::MatrixElement;
using device::MatrixUnit;

constexpr int64_t kSide = 16;

/// The steps along the other axis: of the upper bits of a lane's number, and of the places.
struct Spread {
  SmallVector<int64_t, 2> lanes;
  SmallVector<int64_t, 4> places;
};

MatrixUnit unitWith(int64_t depth, const Spread &operands, const Spread &sums, bool isVerified) {
  const auto byColumn = [](const Spread &rows) {
    device::FragmentLayout layout{{{0, 1}, {0, 2}, {0, 4}, {0, 8}}, {}};
    for (const int64_t step : rows.lanes)
      layout.laneBits.push_back({step, 0});
    for (const int64_t step : rows.places)
      layout.placeBits.push_back({step, 0});
    return layout;
  };
  device::FragmentLayout a = byColumn(operands);
  for (auto &step : concat<device::FragmentLayout::Step>(a.laneBits, a.placeBits))
    std::swap(step.row, step.column);
  return {kSide, kSide, depth, a, byColumn(operands), byColumn(sums), isVerified};
}

MatrixUnit mfmaUnit(StringRef chip, MatrixElement element) {
  const Spread fours{{4, 8}, {1, 2}}, ones{{1, 2}, {}};
  // The tests interpret gfx942. gfx90a has the same instructions, but for that on bytes.
  switch (element) {
  case MatrixElement::I8:
    return chip == "gfx942" ? unitWith(32, {{8, 16}, {1, 2, 4}}, fours, /*isVerified=*/true)
                            : unitWith(16, fours, fours, /*isVerified=*/false);
  case MatrixElement::F16:
  case MatrixElement::BF16:
    return unitWith(16, fours, fours, /*isVerified=*/true);
  case MatrixElement::F32:
    return unitWith(4, ones, fours, /*isVerified=*/true);
  case MatrixElement::F64:
    break;
  }
  return unitWith(4, ones, {{1, 2}, {4, 8}}, /*isVerified=*/true);
}

std::optional<MatrixUnit> wmmaUnit(StringRef chip, MatrixElement element) {
  if (element == MatrixElement::F32 || element == MatrixElement::F64)
    return std::nullopt;
  if (chip.starts_with("gfx11")) // both halves of a wave hold all of each operand
    return unitWith(16, {{0}, {1, 2, 4, 8}}, {{1}, {2, 4, 8}}, /*isVerified=*/false);
  const Spread eights{{8}, {1, 2, 4}}, fours{{4}, {1, 2, 8}};
  return unitWith(16, element == MatrixElement::I8 ? eights : fours, eights, /*isVerified=*/false);
}

Intrinsic::ID mfmaIntrinsic(StringRef chip, MatrixElement element) {
  switch (element) {
  case MatrixElement::I8:
    return chip == "gfx942" ? Intrinsic::amdgcn_mfma_i32_16x16x32_i8
                            : Intrinsic::amdgcn_mfma_i32_16x16x16i8;
  case MatrixElement::F16:
    return Intrinsic::amdgcn_mfma_f32_16x16x16f16;
  case MatrixElement::BF16:
    return Intrinsic::amdgcn_mfma_f32_16x16x16bf16_1k;
  case MatrixElement::F32:
    return Intrinsic::amdgcn_mfma_f32_16x16x4f32;
  case MatrixElement::F64:
    break;
  }
  return Intrinsic::amdgcn_mfma_f64_16x16x4f64;
}

Value *emitMfma(IRBuilder<> &builder, StringRef chip, const device::MatrixOperands &operands) {
  const Intrinsic::ID id = mfmaIntrinsic(chip, operands.element);
  Type *type = Intrinsic::getType(builder.getContext(), id)->getParamType(0);
  Value *noBroadcast = builder.getInt32(0);
  return builder.CreateIntrinsic(id, {device::packVector(builder, operands.a, type),
                                      device::packVector(builder, operands.b, type),
                                      device::packVector(builder, operands.c), noBroadcast,
                                      noBroadcast, noBroadcast});
}

Value *emitWmma(IRBuilder<> &builder, const device::MatrixOperands &operands) {
  const bool isHalf = operands.element == MatrixElement::F16;
  Type *type = operands.element == MatrixElement::I8
                   ? nullptr
                   : FixedVectorType::get(isHalf ? builder.getHalfTy() : builder.getInt16Ty(),
                                          2 * operands.a.size());
  Value *a = device::packVector(builder, operands.a, type);
  Value *b = device::packVector(builder, operands.b, type);
  Value *c = device::packVector(builder, operands.c);
  if (operands.element == MatrixElement::I8) {
    Value *isSigned = builder.getTrue(), *saturates = builder.getFalse();
    return builder.CreateIntrinsic(c->getType(), Intrinsic::amdgcn_wmma_i32_16x16x16_iu8,
                                   {isSigned, a, isSigned, b, c, saturates});
  }
  return builder.CreateIntrinsic(c->getType(),
                                 isHalf ? Intrinsic::amdgcn_wmma_f32_16x16x16_f16
                                        : Intrinsic::amdgcn_wmma_f32_16x16x16_bf16,
                                 {a, b, c});
}

} // namespace

std::optional<MatrixUnit> matrixUnitOf(StringRef chip, MatrixElement element) {
  return chip.starts_with("gfx9") ? mfmaUnit(chip, element) : wmmaUnit(chip, element);
}

SmallVector<Value *> emitMatrixInstruction(IRBuilder<> &builder, StringRef chip,
                                           const device::MatrixOperands &operands) {
  return device::unpackMembers(builder, chip.starts_with("gfx9") ? emitMfma(builder, chip, operands)
                                                                 : emitWmma(builder, operands));
}

} // namespace rt::backends::rocm
