// Lowers TOSA op by op, inferring each result's shape from the operands'.
//
//   tosa.add %a, %b : tensor<?x4xui8>   =>   linalg.generic ins(%a, %b : tensor<?x4xi8>, ...)
//
// Upstream's tosa-to-linalg fails on valid ops, such as a clamp of an unsigned type.
#include "compiler/tosa/lower_tosa.h"

#include "compiler/import/rewrites.h"
#include "compiler/tosa/lowering.h"

#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToMLProgram/TosaToMLProgram.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace rt::from_tosa {
namespace {

bool isLeftToUpstream(Operation *op) {
  if (isa<tosa::ApplyScaleOp>(op))
    return !isa<TensorType>(op->getResult(0).getType());
  return isa<tosa::IfOp, tosa::WhileOp, tosa::YieldOp, tosa::ScatterOp, tosa::VariableOp,
             tosa::VariableReadOp, tosa::VariableWriteOp>(op);
}

bool startsUnsigned(TypeRange types) {
  Type element = types.empty() ? Type() : getElementTypeOrSelf(types.front());
  if (auto quantized = dyn_cast_if_present<quant::QuantizedType>(element))
    return !quantized.isSigned();
  return element && element.isUnsignedInteger();
}

/// Signless, and with i4 and i48, which TOSA never lets overflow, in whole words.
IntegerType plainInteger(IntegerType type) {
  unsigned width = type.getWidth();
  return IntegerType::get(type.getContext(), width == 4 ? 8 : width == 48 ? 64 : width);
}

void replaceIntegerTypes(ModuleOp module, ArrayRef<Operation *> ops) {
  DenseSet<Type> odd;
  for (Operation *op : ops)
    for (TypeRange types : {TypeRange(op->getOperandTypes()), TypeRange(op->getResultTypes())})
      for (Type type : types)
        if (auto integer = dyn_cast<IntegerType>(getElementTypeOrSelf(type)))
          if (integer != plainInteger(integer))
            odd.insert(integer);
  if (odd.empty())
    return;

  auto widened = [](const APInt &value, IntegerType type) {
    unsigned width = plainInteger(type).getWidth();
    return type.isUnsigned() ? value.zext(width) : value.sext(width);
  };
  AttrTypeReplacer replacer;
  replacer.addReplacement(
      [&](IntegerType type) { return odd.contains(type) ? plainInteger(type) : type; });
  replacer.addReplacement([&](IntegerAttr attribute) -> std::optional<Attribute> {
    auto type = dyn_cast<IntegerType>(attribute.getType());
    if (!odd.contains(attribute.getType()))
      return std::nullopt;
    return IntegerAttr::get(plainInteger(type), widened(attribute.getValue(), type));
  });
  replacer.addReplacement([&](DenseIntElementsAttr attribute) -> std::optional<Attribute> {
    auto type = dyn_cast<IntegerType>(attribute.getElementType());
    if (!odd.contains(attribute.getElementType()))
      return std::nullopt;
    if (plainInteger(type).getWidth() == type.getWidth())
      return attribute.bitcast(plainInteger(type));
    return attribute.mapValues(plainInteger(type),
                               [&](const APInt &x) { return widened(x, type); });
  });
  replaceTypesInCode(module, replacer);
}

/// Upstream's tosa-to-scf takes only a condition of rank 0.
void flattenCondition(Lowering &lowering) {
  Operation *op = lowering.op;
  auto loop = dyn_cast<tosa::WhileOp>(op->getParentOp());
  bool endsTest = loop && isa<tosa::YieldOp>(op) && op->getParentRegion() == &loop.getCondGraph();
  if ((endsTest || isa<tosa::IfOp>(op)) && isa<RankedTensorType>(lowering.input(0).getType()))
    op->setOperand(0, lowering.reshaped(lowering.input(0), {}));
}

/// The verifier could say little of an op whose operands were unranked.
LogicalResult verifyWithRanks(Lowering &lowering) {
  Operation *op = lowering.op;
  if (llvm::none_of(op->getOperandTypes(), llvm::IsaPred<UnrankedTensorType>))
    return success();
  for (unsigned index = 0; index < op->getNumOperands(); ++index) {
    op->setOperand(index, lowering.input(index));
    if (isa<UnrankedTensorType>(op->getOperand(index).getType()))
      return op->emitOpError("needs to know the rank of operand ") << index;
  }
  return op->getName().verifyInvariants(op);
}

LogicalResult lowerOne(Lowering &lowering, KnownSizes &known) {
  Operation *op = lowering.op;
  if (isLeftToUpstream(op)) {
    flattenCondition(lowering);
    return success();
  }
  if (isa<tosa::CustomOp>(op))
    return op->emitOpError(
        "is not supported: declare a function instead, and bind it when loading");
  if (failed(verifyWithRanks(lowering)))
    return failure();
  if (isa<tosa::shapeType>(op->getResult(0).getType())) {
    std::optional<Sizes> sizes = evaluateShape(lowering);
    if (!sizes)
      return op->emitOpError("is not supported with these operands");
    known[op->getResult(0)] = *sizes;
    return success();
  }

  Results results;
  for (auto lower : {lowerMovement, lowerElementwise, lowerContraction, lowerReduction})
    if (results.empty())
      results = lower(lowering);
  if (results.empty())
    return op->emitOpError("is not supported with these operands");
  for (auto [declared, result] : llvm::zip_equal(op->getResults(), results)) {
    if (result.getType() != declared.getType() &&
        !tensor::CastOp::areCastCompatible(result.getType(), declared.getType()))
      return op->emitOpError("gives ") << result.getType() << ", not " << declared.getType();
    Value same = result.getType() == declared.getType()
                     ? result
                     : tensor::CastOp::create(lowering, declared.getType(), result);
    declared.replaceAllUsesWith(same);
  }
  return success();
}

} // namespace
} // namespace rt::from_tosa

namespace rt {

LogicalResult lowerTosaOps(ModuleOp module) {
  using namespace from_tosa;
  SmallVector<Operation *> ops;
  SmallVector<Signs> signs;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa_and_nonnull<tosa::TosaDialect>(op->getDialect()))
      return;
    ops.push_back(op);
    signs.push_back({startsUnsigned(op->getOperandTypes()), startsUnsigned(op->getResultTypes())});
  });
  if (failed(expandQuantization(module)))
    return failure();
  replaceIntegerTypes(module, ops);

  KnownSizes known;
  for (auto [op, sign] : llvm::zip_equal(ops, signs))
    if (Lowering lowering(op, sign, known); failed(lowerOne(lowering, known)))
      return failure();
  for (Operation *op : llvm::reverse(ops)) {
    if (isLeftToUpstream(op))
      continue;
    if (!op->use_empty())
      return op->emitOpError("gives a shape, which only TOSA's ops can take");
    op->erase();
  }
  return success();
}

void addRemainingTosaPasses(OpPassManager &passes) {
  passes.addPass(createTosaToMLProgram());
  passes.addNestedPass<func::FuncOp>(createTosaToSCFPass());
  TosaToArithPassOptions arithmetic;
  arithmetic.includeApplyRescale = true;
  passes.addNestedPass<func::FuncOp>(createTosaToArithPass(arithmetic));
  passes.addPass(createCanonicalizerPass());
}

} // namespace rt
