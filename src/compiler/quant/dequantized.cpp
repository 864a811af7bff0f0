#include "compiler/quant/dequantized.h"

#include "compiler/graph/rewrites.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <cmath>

using namespace mlir;

namespace rt::qdq {
namespace {

/// Both sides of a product are searched, so a chain of squarings would take exponential time.
constexpr int kMostTracedSteps = 200;

bool isByte(Value value) { return getElementTypeOrSelf(value).isSignlessInteger(8); }

bool widensUnsigned(Operation *op) { return isa_and_nonnull<arith::ExtUIOp, arith::UIToFPOp>(op); }

/// Whether the type holds every difference of two bytes exactly.
bool holdsDifferences(Type type) {
  return type.isIntOrFloat() && type.getIntOrFloatBitWidth() >= 16;
}

bool isWideCast(Operation *op) {
  return isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp, arith::SIToFPOp,
                         arith::UIToFPOp, arith::ExtFOp, arith::TruncFOp>(op) &&
         holdsDifferences(op->getResult(0).getType());
}

bool isZeros(Value value) {
  std::optional<SmallVector<double>> numbers = value ? numbersOf(value) : std::nullopt;
  return numbers && *numbers == SmallVector<double>{0};
}

std::pair<double, double> byteRange(bool isUnsigned) {
  return isUnsigned ? std::pair(0, 255) : std::pair(-128, 127);
}

class Tracer {
public:
  explicit Tracer(ImplicitLocOpBuilder &builder) : builder_(builder) {}

  std::optional<Dequantized> trace(const Element &element) {
    if (++steps_ > kMostTracedSteps)
      return std::nullopt;
    std::optional<Mapped> source = sourceOf(element);
    if (source && !source->isScalar())
      return trace(*source);
    Operation *op = (source ? source->value : element.value).getDefiningOp();
    if (!op)
      return std::nullopt;
    Element computed = element.sibling(op->getResult(0));
    if (isWideCast(op))
      return traceCast(op, computed.operand(0));
    if (isa<arith::SubIOp, arith::SubFOp>(op) && holdsDifferences(element.value.getType()))
      return traceDifference(computed.operand(0), computed.operand(1));
    if (!isa<arith::MulFOp>(op))
      return std::nullopt;
    std::optional<Dequantized> product = traceProduct(computed.operand(0), computed.operand(1));
    return product ? product : traceProduct(computed.operand(1), computed.operand(0));
  }

private:
  std::optional<Dequantized> trace(const Mapped &tensor) {
    if (std::optional<Element> producer = producerOf(tensor))
      return trace(*producer);
    std::optional<Dequantized> found = traceMove(tensor.value.getDefiningOp());
    if (!found)
      return std::nullopt;
    found->stored = found->stored.after(tensor.map);
    for (Mapped *parameter : parametersOf(*found))
      *parameter = parameter->after(tensor.map);
    return found;
  }

  std::optional<Dequantized> traceCast(Operation *cast, const Element &from) {
    if (isByte(from.value)) {
      std::optional<Mapped> stored = sourceOf(from);
      if (!stored)
        return std::nullopt;
      return Dequantized{*stored, widensUnsigned(cast), std::nullopt, {}};
    }
    std::optional<Dequantized> found = trace(from);
    if (found && widensUnsigned(cast) && (!found->isUnsigned || found->zeroPoint))
      return std::nullopt;
    return found;
  }

  std::optional<Dequantized> traceDifference(const Element &steps, const Element &zeroPoint) {
    std::optional<Dequantized> found = trace(steps);
    if (!found || found->zeroPoint || !found->scales.empty())
      return std::nullopt;
    found->zeroPoint = constantZeroPoint(zeroPoint, found->isUnsigned);
    if (found->zeroPoint)
      return found;
    std::optional<Dequantized> bytes = trace(zeroPoint);
    if (!bytes || bytes->isUnsigned != found->isUnsigned || bytes->zeroPoint ||
        !bytes->scales.empty())
      return std::nullopt;
    found->zeroPoint = simplified(bytes->stored);
    return found;
  }

  std::optional<Dequantized> traceProduct(const Element &steps, const Element &scale) {
    std::optional<Dequantized> found = trace(steps);
    std::optional<Mapped> factor = found ? parameterOf(scale) : std::nullopt;
    if (!factor)
      return std::nullopt;
    found->scales.push_back(*factor);
    return found;
  }

  /// An operand, or what can be computed outside the body.
  std::optional<Mapped> parameterOf(const Element &element) {
    if (std::optional<Mapped> source = sourceOf(element))
      return simplified(*source);
    Operation *op = element.value.getDefiningOp();
    if (!isa<arith::ConstantOp, tensor::ExtractOp>(op) && !isWideCast(op))
      return std::nullopt;
    IRMapping outside;
    for (Value operand : op->getOperands()) {
      std::optional<Mapped> known = isa<ShapedType>(operand.getType())
                                        ? Mapped::scalar(operand, 0)
                                        : parameterOf(element.sibling(operand));
      if (!known || known->value.getType() != operand.getType())
        return std::nullopt;
      outside.map(operand, known->value);
    }
    SmallVector<Value> folded;
    Operation *copy = builder_.clone(*op, outside);
    bool folds = succeeded(builder_.tryFold(copy, folded)) && !folded.empty();
    return Mapped::scalar(folds ? folded[0] : copy->getResult(0), element.loops.getNumDims());
  }

  /// A scalar for a constant whose elements are all equal.
  Mapped simplified(Mapped parameter) {
    parameter = skipMoves(parameter);
    std::optional<SmallVector<double>> numbers = numbersOf(parameter.value);
    if (parameter.isScalar() || !numbers || numbers->size() != 1)
      return parameter;
    Type type = getElementTypeOrSelf(parameter.value);
    auto number = isa<FloatType>(type)
                      ? TypedAttr(builder_.getFloatAttr(type, numbers->front()))
                      : builder_.getIntegerAttr(type, std::llround(numbers->front()));
    return Mapped::scalar(arith::ConstantOp::create(builder_, number), parameter.map.getNumDims());
  }

  /// Wide constants, as the bytes that hold them.
  std::optional<Mapped> constantZeroPoint(const Element &element, bool isUnsigned) {
    std::optional<Mapped> wide = parameterOf(element);
    std::optional<SmallVector<double>> numbers = wide ? numbersOf(wide->value) : std::nullopt;
    if (!numbers)
      return std::nullopt;
    auto [lowest, highest] = byteRange(isUnsigned);
    SmallVector<int8_t> bytes;
    for (double number : *numbers) {
      if (number < lowest || number > highest || number != std::floor(number))
        return std::nullopt;
      bytes.push_back(static_cast<int8_t>(std::lround(number)));
    }
    if (wide->isScalar())
      return Mapped{arith::ConstantIntOp::create(builder_, bytes[0], 8), wide->map};
    auto type = cast<RankedTensorType>(wide->value.getType()).clone(builder_.getI8Type());
    return Mapped{
        arith::ConstantOp::create(builder_, DenseElementsAttr::get(type, ArrayRef(bytes))),
        wide->map};
  }

  static SmallVector<Mapped *> parametersOf(Dequantized &numbers) {
    auto parameters = llvm::to_vector(llvm::make_pointer_range(numbers.scales));
    if (numbers.zeroPoint)
      parameters.push_back(&*numbers.zeroPoint);
    return {parameters.begin(), parameters.end()};
  }

  /// Whether the op's result holds only elements of its first operand, and zeros.
  static bool isMove(Operation *op) {
    if (!op || !graph::isRewritable(op) || !isa<RankedTensorType>(op->getResult(0).getType()))
      return false;
    if (auto pad = dyn_cast<tensor::PadOp>(op))
      return isZeros(pad.getConstantPaddingValue());
    if (auto insertion = dyn_cast<tensor::InsertSliceOp>(op))
      return isZeros(skipMoves(Mapped::whole(insertion.getDest())).value);
    return isa<tensor::ExpandShapeOp, tensor::CollapseShapeOp, tensor::CastOp,
               tensor::ExtractSliceOp>(op);
  }

  std::optional<Dequantized> traceMove(Operation *op) {
    if (!isMove(op) || ++steps_ > kMostTracedSteps)
      return std::nullopt;
    Value source = op->getOperand(0);
    std::optional<Dequantized> found = trace(Mapped::whole(source));
    if (!found)
      return std::nullopt;
    Value border;
    if (isa<tensor::PadOp, tensor::InsertSliceOp>(op) && !(border = borderOf(*found)))
      return std::nullopt;
    for (Mapped *parameter : parametersOf(*found)) {
      std::optional<Mapped> moved = mapAcross(builder_, *parameter, op);
      if (!moved)
        return std::nullopt;
      *parameter = *moved;
    }
    found->stored = Mapped::whole(moveBytes(op, inShapeOf(source, found->stored), border));
    return found;
  }

  /// The one byte that stands for zero, or null.
  Value borderOf(const Dequantized &numbers) {
    if (!numbers.zeroPoint)
      return arith::ConstantIntOp::create(builder_, 0, 8);
    const Mapped &zeroPoint = *numbers.zeroPoint;
    if (zeroPoint.isScalar())
      return zeroPoint.value;
    if (!zeroPoint.map.isConstant())
      return {};
    auto position = llvm::map_to_vector(zeroPoint.map.getConstantResults(), [&](int64_t index) {
      return Value(arith::ConstantIndexOp::create(builder_, index));
    });
    return tensor::ExtractOp::create(builder_, zeroPoint.value, position);
  }

  Value inShapeOf(Value sample, const Mapped &bytes) {
    Type type = cast<RankedTensorType>(sample.getType()).clone(builder_.getI8Type());
    if (!bytes.isScalar() && bytes.map.isIdentity())
      return builder_.createOrFold<tensor::CastOp>(type, bytes.value);
    return buildGeneric(builder_, bytes,
                        Mapped::whole(emptyOfShape(builder_, sample, builder_.getI8Type())),
                        [](ImplicitLocOpBuilder &, ValueRange elements) { return elements[0]; });
  }

  Value moveBytes(Operation *op, Value bytes, Value border) {
    Type type = cast<RankedTensorType>(op->getResult(0).getType()).clone(builder_.getI8Type());
    if (auto pad = dyn_cast<tensor::PadOp>(op))
      return tensor::PadOp::create(builder_, type, bytes, pad.getMixedLowPad(),
                                   pad.getMixedHighPad(), border);
    Value zeros;
    if (border)
      zeros =
          filledWith(builder_, emptyOfShape(builder_, op->getOperand(1), border.getType()), border);
    Operation *copy = builder_.clone(*op);
    copy->setOperand(0, bytes);
    if (zeros)
      copy->setOperand(1, zeros);
    copy->getResult(0).setType(type);
    return copy->getResult(0);
  }

  ImplicitLocOpBuilder &builder_;
  int steps_ = 0;
};

} // namespace

int64_t Dequantized::reach() const {
  auto [lowest, highest] = byteRange(isUnsigned);
  SmallVector<double> zeroPoints{0};
  if (zeroPoint)
    zeroPoints =
        numbersOf(zeroPoint->value, isUnsigned).value_or(SmallVector<double>{lowest, highest});
  return std::lround(
      std::max(*llvm::max_element(zeroPoints) - lowest, highest - *llvm::min_element(zeroPoints)));
}

std::optional<Dequantized> traceDequantized(ImplicitLocOpBuilder &builder, const Element &element) {
  return Tracer(builder).trace(element);
}

} // namespace rt::qdq
