#include "compiler/gpu/machine.h"

#include "compiler/device/target.h"

using namespace mlir;

namespace rt::codegen::grid {
namespace {

using device::MatrixElement;

std::optional<MatrixElement> matrixElementOf(Type operand, Type sum) {
  // Integers wrap, so the low bits of an i32 are a narrower sum.
  if (operand.isInteger(8) && sum.isInteger() && sum.getIntOrFloatBitWidth() <= 32)
    return MatrixElement::I8;
  if (operand.isF64() && sum.isF64())
    return MatrixElement::F64;
  if (!sum.isF32())
    return std::nullopt;
  if (operand.isF16() || operand.isBF16())
    return operand.isF16() ? MatrixElement::F16 : MatrixElement::BF16;
  return operand.isF32() ? std::optional(MatrixElement::F32) : std::nullopt;
}

} // namespace

Machine::Machine(Operation *op) : subgroupSize_(Settings::of(op).subgroupSize) {
  const std::unique_ptr<device::Target> target = device::targetOf(op);
  if (!target)
    return;
  isGpu_ = true;
  limits_ = target->limits();
  for (MatrixElement element : {MatrixElement::I8, MatrixElement::F16, MatrixElement::BF16,
                                MatrixElement::F32, MatrixElement::F64})
    if (std::optional<device::MatrixUnit> unit = device::allowedMatrixUnit(op, *target, element))
      units_[element] = *unit;
}

int64_t Machine::widestRun(Type element) const {
  return isGpu_ && element.isIntOrFloat() && !element.isInteger(1)
             ? kWidestAccessBytes / bytesOf(element)
             : 1;
}

TileRequest Machine::request(ArrayRef<Type> operands, Type sum) const {
  TileRequest request{limits_, subgroupSize_, std::nullopt, bytesOf(sum)};
  // Floats of different types meet in that of their sum. Integers are not widened.
  const bool isAlike = llvm::all_equal(operands);
  if (!isAlike && !isa<FloatType>(sum))
    return request;
  std::optional<MatrixElement> element = matrixElementOf(isAlike ? operands.front() : sum, sum);
  if (element && units_.contains(*element)) {
    request.unit = {units_.at(*element), element};
    request.sumBytes = std::max<int64_t>(request.sumBytes, 4);
  }
  return request;
}

double plannedSize(const Index &size) {
  constexpr double kLarge = 4096;
  return size.known() ? size.estimate() : kLarge;
}

} // namespace rt::codegen::grid
