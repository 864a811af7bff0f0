// Gives quantized matmuls and convolutions one form, which multiplies bytes and sums in i32.
//
//   %a = generic ins(%qa) { (q - 3) * sa }         %start = generic ins(%sums_of_qb) { -3 * sum }
//   %b = generic ins(%qb) { q * sb }          =>   %i = generic ins(%qa, %qb) outs(%start)
//   %y = linalg.matmul ins(%a, %b) outs(%bias)     %y = generic ins(%i, %bias) { i * sa * sb + bias
//   }
//
// linalg.quantized_matmul and the like only lose their zero points, which changes no result.
#include "compiler/graph/rewrites.h"
#include "compiler/quant/contraction.h"
#include "compiler/quant/dequantized.h"
#include "compiler/quant/passes.h"
#include "compiler/settings.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;

namespace rt::qdq {
namespace {

/// The source of an element that is either used as it is or widened, and whether with zeros.
std::optional<std::pair<Mapped, bool>> widenedSource(const Element &element) {
  Operation *op = element.value.getDefiningOp();
  bool widened = isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp>(op);
  std::optional<Mapped> source = sourceOf(widened ? element.operand(0) : element);
  if (!source)
    return std::nullopt;
  return std::pair(*source, isa_and_nonnull<arith::ExtUIOp>(op));
}

std::optional<IntegerFactor> integerFactorOf(const Contraction &contraction, Element element) {
  IntegerFactor factor;
  if (element.value.getDefiningOp<arith::SubIOp>()) {
    auto zeroPoint = widenedSource(element.operand(1));
    if (!zeroPoint || !contraction.isInvariant(zeroPoint->first))
      return std::nullopt;
    std::tie(factor.zeroPoint, factor.zeroPointIsUnsigned) = *zeroPoint;
    element = element.operand(0);
  }
  auto stored = widenedSource(element);
  if (!stored || stored->first.isScalar() ||
      !getElementTypeOrSelf(stored->first.value).isInteger(8))
    return std::nullopt;
  std::tie(factor.stored, factor.isUnsigned) = *stored;
  return factor;
}

/// Whether these operands alone give the size of every loop.
bool boundAllLoops(const Contraction &contraction, const Mapped &left, const Mapped &right) {
  return static_cast<bool>(inversePermutation(
      concatAffineMaps({left.map, right.map, contraction.sums.map}, left.map.getContext())));
}

Value withoutZeroPoints(ImplicitLocOpBuilder &builder, const Contraction &contraction) {
  std::optional<IntegerFactor> left = integerFactorOf(contraction, contraction.left);
  std::optional<IntegerFactor> right = integerFactorOf(contraction, contraction.right);
  if (!left || !right || (!left->zeroPoint && !right->zeroPoint) ||
      !boundAllLoops(contraction, left->stored, right->stored))
    return {};
  return buildIntegerSums(builder, contraction, *left, *right, contraction.sums.value);
}

/// Infinite if it is not known.
double termsInSum(const Contraction &contraction) {
  linalg::LinalgOp op = contraction.op;
  double terms = 1;
  for (auto [loop, extent] : llvm::enumerate(op.getStaticLoopRanges()))
    if (contraction.reduces(loop))
      terms *= ShapedType::isDynamic(extent) ? HUGE_VAL : static_cast<double>(extent);
  return terms;
}

std::optional<Dequantized> realFactorOf(ImplicitLocOpBuilder &builder,
                                        const Contraction &contraction, const Element &element) {
  std::optional<Dequantized> factor = traceDequantized(builder, element);
  auto isInvariant = [&](const Mapped &parameter) { return contraction.isInvariant(parameter); };
  if (!factor || factor->stored.isScalar() || !llvm::all_of(factor->scales, isInvariant) ||
      (factor->zeroPoint && !isInvariant(*factor->zeroPoint)))
    return std::nullopt;
  return factor;
}

/// `start + sums * scales...`, computed in f32 or wider.
Value scaleSums(ImplicitLocOpBuilder &builder, Value sums, ArrayRef<Mapped> scales, Value start) {
  Type real = getElementTypeOrSelf(start);
  auto isDouble = [](const Mapped &scale) { return getElementTypeOrSelf(scale.value).isF64(); };
  Type working =
      real.isF64() || llvm::any_of(scales, isDouble) ? builder.getF64Type() : builder.getF32Type();
  Mapped bias = withoutBroadcast(builder, start);
  bool updatesStart = bias.value == start;
  SmallVector<Mapped> inputs{Mapped::whole(sums)};
  llvm::append_range(inputs, scales);
  if (!updatesStart)
    inputs.push_back(bias);
  auto scale = [&](ImplicitLocOpBuilder &body, ValueRange elements) {
    auto convert = [&](Value value, Type to) {
      return convertScalarToDtype(body, body.getLoc(), value, to, /*isUnsignedCast=*/false);
    };
    Value factor = arith::ConstantOp::create(body, body.getFloatAttr(working, 1));
    for (Value each : elements.slice(1, scales.size()))
      factor = body.createOrFold<arith::MulFOp>(convert(each, working), factor);
    Value product = body.createOrFold<arith::MulFOp>(convert(elements[0], working), factor);
    Value offset = convert(elements[1 + scales.size()], working);
    return convert(arith::AddFOp::create(body, product, offset), real);
  };
  Value destination = updatesStart ? start : emptyOfShape(builder, start, real);
  return buildGeneric(builder, inputs, Mapped::whole(destination), scale);
}

Value withoutFloats(ImplicitLocOpBuilder &builder, const Contraction &contraction) {
  std::optional<Dequantized> left = realFactorOf(builder, contraction, contraction.left);
  std::optional<Dequantized> right =
      left ? realFactorOf(builder, contraction, contraction.right) : std::nullopt;
  if (!right || !boundAllLoops(contraction, left->stored, right->stored) ||
      !(termsInSum(contraction) * static_cast<double>(left->reach() * right->reach()) <= INT32_MAX))
    return {};

  auto integers = [](const Dequantized &real) {
    return IntegerFactor{real.stored, real.isUnsigned, real.zeroPoint, real.isUnsigned};
  };
  Value start = contraction.sums.value;
  Value zeros = filledWith(builder, emptyOfShape(builder, start, builder.getI32Type()),
                           arith::ConstantIntOp::create(builder, 0, 32));
  Value sums = buildIntegerSums(builder, contraction, integers(*left), integers(*right), zeros);
  SmallVector<Mapped> scales;
  for (const Mapped &scale : llvm::concat<Mapped>(left->scales, right->scales))
    scales.push_back(contraction.fromResult(scale));
  return scaleSums(builder, sums, scales, start);
}

struct IntegerContractionsPass : PassWrapper<IntegerContractionsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(IntegerContractionsPass)
  StringRef getArgument() const override { return "rt-integer-contractions"; }

  void runOnOperation() override {
    SmallVector<linalg::LinalgOp> candidates;
    bool hasBytes = false, hasMutableTensors = false;
    getOperation().walk([&](Operation *op) {
      hasMutableTensors |= isa<bufferization::ToTensorOp>(op);
      auto structured = dyn_cast<linalg::LinalgOp>(op);
      if (!structured)
        return;
      candidates.push_back(structured);
      hasBytes |= llvm::any_of(op->getOperandTypes(),
                               [](Type type) { return getElementTypeOrSelf(type).isInteger(8); });
    });
    if (!hasBytes)
      return markAllAnalysesPreserved();

    // The bytes are read later than the program read them, which a tensor on a buffer might show.
    bool floatsToo = !Settings::of(getOperation()).strictFp && !hasMutableTensors;
    for (linalg::LinalgOp op : candidates) {
      std::optional<Contraction> contraction = Contraction::match(op);
      if (!contraction)
        continue;
      ImplicitLocOpBuilder builder(op.getLoc(), op);
      Type sum = getElementTypeOrSelf(contraction->sums.value);
      Value result;
      if (sum.isSignlessInteger(32))
        result = withoutZeroPoints(builder, *contraction);
      else if (floatsToo && isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(sum))
        result = withoutFloats(builder, *contraction);
      if (result)
        IRRewriter(op).replaceOp(op, result);
    }
    graph::eraseDeadOps(getOperation());
  }
};

} // namespace

std::unique_ptr<Pass> createIntegerContractionsPass() {
  return std::make_unique<IntegerContractionsPass>();
}

} // namespace rt::qdq
