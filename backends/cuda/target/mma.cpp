#include "mma.h"

#include "llvm/IR/IntrinsicsNVPTX.h"

using namespace llvm;

namespace rt::backends::cuda {
namespace {

using device::MatrixElement;

struct MmaShape {
  Intrinsic::ID intrinsic;
  int64_t rows, depth;
  /// How many elements that are neighbours along the depth share a register.
  int64_t packed;
};

/// There is none for f32, which the unit would round to tf32.
std::optional<MmaShape> mmaShapeOf(int capability, MatrixElement element) {
  using namespace Intrinsic;
  if (capability == 75 && element == MatrixElement::F16)
    return MmaShape{nvvm_mma_m16n8k8_row_col_f32_f32, 16, 8, 2};
  if (capability < 80)
    return std::nullopt;
  switch (element) {
  case MatrixElement::I8:
    return MmaShape{nvvm_mma_m16n8k32_row_col_s8, 16, 32, 4};
  case MatrixElement::F16:
    return MmaShape{nvvm_mma_m16n8k16_row_col_f32_f32, 16, 16, 2};
  case MatrixElement::BF16:
    return MmaShape{nvvm_mma_m16n8k16_row_col_bf16, 16, 16, 2};
  case MatrixElement::F64:
    return MmaShape{nvvm_mma_m8n8k4_row_col_f64, 8, 4, 1};
  case MatrixElement::F32:
    break;
  }
  return std::nullopt;
}

/// One register of each lane makes 8 rows, each of which 4 lanes share. Further registers go down
/// first, and then across.
device::FragmentLayout rowMajorFragments(int64_t rows, int64_t columns, int64_t packed) {
  device::FragmentLayout layout;
  layout.laneBits = {{0, packed}, {0, 2 * packed}, {1, 0}, {2, 0}, {4, 0}};
  for (int64_t step = 1; step < packed; step *= 2)
    layout.placeBits.push_back({0, step});
  if (rows > 8)
    layout.placeBits.push_back({8, 0});
  if (columns > 4 * packed)
    layout.placeBits.push_back({0, 4 * packed});
  return layout;
}

device::FragmentLayout transposed(device::FragmentLayout layout) {
  for (device::FragmentLayout::Step &step :
       concat<device::FragmentLayout::Step>(layout.laneBits, layout.placeBits))
    std::swap(step.row, step.column);
  return layout;
}

} // namespace

std::optional<device::MatrixUnit> describeMma(int capability, MatrixElement element) {
  constexpr int64_t kColumns = 8;
  const std::optional<MmaShape> shape = mmaShapeOf(capability, element);
  if (!shape)
    return std::nullopt;
  return device::MatrixUnit{
      .rows = shape->rows,
      .columns = kColumns,
      .depth = shape->depth,
      .a = rowMajorFragments(shape->rows, shape->depth, shape->packed),
      .b = transposed(rowMajorFragments(kColumns, shape->depth, shape->packed)),
      .c = rowMajorFragments(shape->rows, kColumns, /*packed=*/2),
      .isVerified = true};
}

SmallVector<Value *> emitMma(IRBuilder<> &builder, int capability,
                             const device::MatrixOperands &operands) {
  Function *mma = Intrinsic::getOrInsertDeclaration(
      builder.GetInsertBlock()->getModule(), mmaShapeOf(capability, operands.element)->intrinsic);
  Type *type = mma->getArg(0)->getType();
  const size_t words = type->getPrimitiveSizeInBits() / 32;
  SmallVector<Value *> arguments;
  for (ArrayRef<Value *> rest : {operands.a, operands.b})
    for (; !rest.empty(); rest = rest.drop_front(words))
      arguments.push_back(words == 1 ? builder.CreateBitCast(rest.front(), type)
                                     : device::packVector(builder, rest.take_front(words), type));
  append_range(arguments, operands.c);
  return device::unpackMembers(builder, builder.CreateCall(mma, arguments));
}

} // namespace rt::backends::cuda
