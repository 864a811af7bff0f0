// The quant dialect as arithmetic on the stored integers:
//
//   qcast x = clamp(roundeven(x / scale) + zeroPoint)        dcast q = (q - zeroPoint) * scale
//
// Upstream's lower-quant-ops truncates and does not clamp.
#include "compiler/import/rewrites.h"
#include "compiler/lower/records.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"

using namespace mlir;

namespace rt {
namespace {

/// Scales and zero points, as row-major tables with one entry for each block of elements.
struct Parameters {
  SmallVector<double> scales, zeroPoints;
  struct Axis {
    int64_t dimension, blockSize, blocks;
  };
  SmallVector<Axis> axes;
};

std::optional<Parameters> parametersOf(quant::QuantizedType type) {
  if (auto whole = dyn_cast<quant::UniformQuantizedType>(type))
    return Parameters{{whole.getScale()}, {static_cast<double>(whole.getZeroPoint())}, {}};
  Parameters parameters;
  if (auto perAxis = dyn_cast<quant::UniformQuantizedPerAxisType>(type)) {
    llvm::append_range(parameters.scales, perAxis.getScales());
    llvm::append_range(parameters.zeroPoints, perAxis.getZeroPoints());
    parameters.axes = {{perAxis.getQuantizedDimension(), 1, std::ssize(parameters.scales)}};
    return parameters;
  }
  auto blocked = dyn_cast<quant::UniformQuantizedSubChannelType>(type);
  if (!blocked)
    return std::nullopt;
  for (const APFloat &scale : blocked.getScales().getValues<APFloat>())
    parameters.scales.push_back(scale.convertToDouble());
  for (const APInt &zeroPoint : blocked.getZeroPoints().getValues<APInt>())
    parameters.zeroPoints.push_back(zeroPoint.roundToDouble(type.isSigned()));
  for (auto [dimension, blockSize] : blocked.getBlockSizeInfo())
    parameters.axes.push_back(
        {dimension, blockSize, blocked.getScales().getType().getDimSize(dimension)});
  llvm::sort(parameters.axes, [](auto &a, auto &b) { return a.dimension < b.dimension; });
  return parameters;
}

/// Wide enough to hold the expressed values and every stored integer.
FloatType workingType(quant::QuantizedType type) {
  Builder builder(type.getContext());
  return type.getExpressedType().isF64() || type.getStorageTypeIntegralWidth() > 24
             ? builder.getF64Type()
             : builder.getF32Type();
}

Value floatConstant(ImplicitLocOpBuilder &builder, Type type, double value) {
  return arith::ConstantOp::create(builder, builder.getFloatAttr(type, value));
}

Value tableConstant(OpBuilder &builder, Location loc, ArrayRef<double> table, Type type) {
  auto entries = llvm::map_to_vector(
      table, [&](double value) -> Attribute { return builder.getFloatAttr(type, value); });
  return arith::ConstantOp::create(
      builder, loc,
      DenseElementsAttr::get(RankedTensorType::get(std::ssize(table), type), entries));
}

Value lookUp(ImplicitLocOpBuilder &builder, OpBuilder &outside, const Parameters &parameters,
             ArrayRef<double> table, Type type) {
  if (llvm::all_equal(table))
    return floatConstant(builder, type, table.front());
  auto index = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, value);
  };
  Value entry = index(0);
  for (const Parameters::Axis &axis : parameters.axes) {
    Value block = builder.createOrFold<arith::DivUIOp>(
        linalg::IndexOp::create(builder, axis.dimension), index(axis.blockSize));
    entry = builder.createOrFold<arith::AddIOp>(
        builder.createOrFold<arith::MulIOp>(entry, index(axis.blocks)), block);
  }
  return tensor::ExtractOp::create(builder, tableConstant(outside, builder.getLoc(), table, type),
                                   entry);
}

Value convert(ImplicitLocOpBuilder &builder, Value value, Type to, bool isUnsigned = false) {
  return convertScalarToDtype(builder, builder.getLoc(), value, to, isUnsigned);
}

Value quantize(ImplicitLocOpBuilder &builder, Value real, quant::QuantizedType type, Value scale,
               Value zeroPoint) {
  Type working = scale.getType();
  Value steps = math::RoundEvenOp::create(
      builder, arith::DivFOp::create(builder, convert(builder, real, working), scale));
  Value shifted = arith::AddFOp::create(builder, steps, zeroPoint);
  // A NaN becomes the lowest value.
  Value raised = arith::MaxNumFOp::create(
      builder, shifted, floatConstant(builder, working, type.getStorageTypeMin()));
  Value clamped = arith::MinNumFOp::create(
      builder, raised, floatConstant(builder, working, type.getStorageTypeMax()));
  return convert(builder, clamped, type.getStorageType(), !type.isSigned());
}

Value dequantize(ImplicitLocOpBuilder &builder, Value stored, quant::QuantizedType type,
                 Value scale, Value zeroPoint) {
  Value steps = arith::SubFOp::create(
      builder, convert(builder, stored, scale.getType(), !type.isSigned()), zeroPoint);
  return convert(builder, arith::MulFOp::create(builder, steps, scale), type.getExpressedType());
}

struct Cast {
  Operation *op;
  quant::QuantizedType type;
};

using Conversion = decltype(&quantize);

/// With the tables as operands, the loop has no gather, and the axis gets a size check.
Value convertPerAxis(OpBuilder &builder, Cast cast, const Parameters &parameters,
                     Conversion compute) {
  Location loc = cast.op->getLoc();
  Value input = cast.op->getOperand(0);
  auto type = llvm::cast<RankedTensorType>(cast.op->getResult(0).getType());
  AffineMap each = builder.getMultiDimIdentityMap(type.getRank());
  AffineMap axis = each.getSubMap(parameters.axes.front().dimension);
  Value scales = tableConstant(builder, loc, parameters.scales, workingType(cast.type));
  Value zeroPoints = tableConstant(builder, loc, parameters.zeroPoints, workingType(cast.type));
  auto body = [&](OpBuilder &nested, Location, ValueRange elements) {
    ImplicitLocOpBuilder inside(loc, nested);
    linalg::YieldOp::create(inside,
                            compute(inside, elements[0], cast.type, elements[1], elements[2]));
  };
  SmallVector<utils::IteratorType> iterators(type.getRank(), utils::IteratorType::parallel);
  return linalg::GenericOp::create(builder, loc, type, ValueRange{input, scales, zeroPoints},
                                   emptyLike(builder, loc, type, input),
                                   ArrayRef<AffineMap>{each, axis, axis, each}, iterators, body)
      .getResult(0);
}

/// Runs after the types have been replaced.
LogicalResult expandCast(Cast cast) {
  Operation *op = cast.op;
  IRRewriter rewriter(op);
  Value input = op->getOperand(0);
  if (isa<quant::StorageCastOp>(op)) {
    rewriter.replaceOp(op, input);
    return success();
  }
  std::optional<Parameters> parameters = parametersOf(cast.type);
  if (!parameters || isa<UnrankedTensorType>(input.getType()))
    return op->emitOpError("needs a ranked operand and a uniform quantized type");

  Conversion compute = isa<quant::QuantizeCastOp>(op) ? quantize : dequantize;
  if (isa<quant::UniformQuantizedPerAxisType>(cast.type)) {
    rewriter.replaceOp(op, convertPerAxis(rewriter, cast, *parameters, compute));
    return success();
  }
  auto outside = OpBuilder::atBlockBegin(op->getBlock());
  auto onElement = [&](OpBuilder &body, ValueRange element) {
    ImplicitLocOpBuilder builder(op->getLoc(), body);
    FloatType working = workingType(cast.type);
    Value scale = lookUp(builder, outside, *parameters, parameters->scales, working);
    Value zeroPoint = lookUp(builder, outside, *parameters, parameters->zeroPoints, working);
    return compute(builder, element.front(), cast.type, scale, zeroPoint);
  };
  auto tensor = dyn_cast<RankedTensorType>(op->getResult(0).getType());
  rewriter.replaceOp(op, tensor ? mapElements(rewriter, op->getLoc(), input,
                                              emptyLike(rewriter, op->getLoc(), tensor, input),
                                              onElement)
                                : onElement(rewriter, input));
  return success();
}

} // namespace

void replaceTypesInCode(ModuleOp module, AttrTypeReplacer &replacer) {
  module.walk([&](Operation *op) {
    StringRef record = op == module ? lower::kSignaturesAttr : lower::kDeclaredAttr;
    Attribute written = op->removeDiscardableAttr(record);
    replacer.replaceElementsIn(op, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                               /*replaceTypes=*/true);
    if (written)
      op->setDiscardableAttr(record, written);
  });
}

LogicalResult expandQuantization(ModuleOp module) {
  SmallVector<Cast> casts;
  module.walk([&](Operation *op) {
    if (!isa<quant::QuantizeCastOp, quant::DequantizeCastOp, quant::StorageCastOp>(op))
      return;
    Value quantized = isa<quant::QuantizeCastOp>(op) ? op->getResult(0) : op->getOperand(0);
    casts.push_back({op, dyn_cast<quant::QuantizedType>(getElementTypeOrSelf(quantized))});
  });
  AttrTypeReplacer replacer;
  replacer.addReplacement([](quant::QuantizedType type) { return type.getStorageType(); });
  replaceTypesInCode(module, replacer);
  return success(llvm::all_of(casts, [](Cast cast) { return succeeded(expandCast(cast)); }));
}

} // namespace rt
