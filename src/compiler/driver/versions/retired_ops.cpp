#include "compiler/driver/versions/retired_ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "retired_ops.h.inc"
#define GET_OP_CLASSES
#include "retired_ops.cpp.inc"

namespace rt {
namespace {

/// The op that takes the place of a retired one.
using Upgraded = FailureOr<Operation *>;

Upgraded rename(OpBuilder &builder, Operation *op, StringRef name) {
  return builder.create(op->getLoc(), builder.getStringAttr(name), op->getOperands(),
                        op->getResultTypes(), op->getAttrs());
}

SmallVector<OpFoldResult> positionOf(OpBuilder &builder, Value position) {
  if (!position)
    return {};
  return {getValueOrCreateCastToIndexLike(builder, position.getLoc(), builder.getIndexType(),
                                          position)};
}

/// MLIR's builders of linalg bodies crash on other types.
template <typename OpT>
LogicalResult checkOperands(OpT op, size_t inputCount) {
  if (op.getInputs().size() != inputCount || op.getOutputs().size() != 1)
    return op.emitOpError() << "expects " << inputCount << " inputs and 1 output";
  auto isNumber = [](Type type) {
    return isa<IntegerType, FloatType, ComplexType>(getElementTypeOrSelf(type));
  };
  if (!llvm::all_of(op->getOperandTypes(), isNumber))
    return op.emitOpError("expects integer, floating-point or complex elements");
  return success();
}

/// `transposed` is the position of the operand whose last two dimensions are swapped.
template <typename NewOp, typename OldOp>
Upgraded upgradeMatmul(OpBuilder &builder, OldOp op, unsigned transposed) {
  if (failed(checkOperands(op, 2)))
    return failure();
  SmallVector<AffineMap> maps = NewOp::getDefaultIndexingMaps(op.getContext());
  SmallVector<AffineExpr> results(maps[transposed].getResults());
  std::swap(results.back(), results[results.size() - 2]);
  maps[transposed] = AffineMap::get(maps[transposed].getNumDims(), 0, results, op.getContext());

  NamedAttrList attributes(op->getDiscardableAttrDictionary());
  attributes.erase("linalg.memoized_indexing_maps");
  attributes.set("indexing_maps", builder.getAffineMapArrayAttr(maps));
  if (auto cast = op->template getAttrOfType<linalg::TypeFnAttr>("cast"))
    attributes.set("cast", cast);
  return NewOp::create(builder, op.getLoc(), op.getResultTypes(), op.getInputs(), op.getOutputs(),
                       attributes.getAttrs())
      .getOperation();
}

bool isDefinedFor(StringRef function, size_t inputCount, Type type) {
  if (isa<FloatType>(type))
    return function != "div_unsigned";
  if (inputCount == 1 || function == "powf")
    return false;
  if (isa<ComplexType>(type))
    return llvm::is_contained({"add", "sub", "mul", "div"}, function);
  return !type.isInteger(1) || (function != "sub" && !function.starts_with("div"));
}

/// Yields `function` of the inputs, once they are cast to the output's type.
LogicalResult buildElemwiseBody(Block &body, Location location, StringRef function,
                                bool isUnsigned) {
  auto builder = ImplicitLocOpBuilder::atBlockEnd(location, &body);
  Type type = body.getArguments().back().getType();
  Region scratch;
  Block &applied = scratch.emplaceBlock();
  for (BlockArgument argument : body.getArguments())
    applied.addArgument(type, argument.getLoc());
  SmallVector<Value> operands = llvm::map_to_vector(body.getArguments(), [&](Value argument) {
    return convertScalarToDtype(builder, location, argument, type, isUnsigned);
  });

  auto kind = linalg::ElementwiseKindAttr::get(builder.getContext(),
                                               *linalg::symbolizeElementwiseKind(function));
  builder.setInsertionPointToStart(&applied);
  linalg::ElementwiseOp::regionBuilder(builder, applied, {builder.getNamedAttr("kind", kind)},
                                       [&] { return emitError(location); });
  if (applied.empty() || !isa<linalg::YieldOp>(applied.back()))
    return failure();
  IRRewriter(builder.getContext()).inlineBlockBefore(&applied, &body, body.end(), operands);
  return success();
}

/// Unlike linalg.elementwise, these cast their inputs, and broadcast those of rank 0.
template <typename OldOp>
Upgraded upgradeElemwise(OpBuilder &builder, OldOp op, size_t inputCount, StringRef function) {
  if (failed(checkOperands(op, inputCount)))
    return failure();
  auto output = cast<ShapedType>(op.getOutputs()[0].getType());
  if (!output.hasRank() || !isDefinedFor(function, inputCount, output.getElementType()))
    return op.emitOpError() << "cannot compute " << function << " into " << output;

  SmallVector<AffineMap> maps = llvm::map_to_vector(op->getOperandTypes(), [&](Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    bool isScalar = !shaped || (shaped.hasRank() && shaped.getRank() == 0);
    return isScalar ? AffineMap::get(output.getRank(), 0, op.getContext())
                    : builder.getMultiDimIdentityMap(output.getRank());
  });
  SmallVector<utils::IteratorType> iterators(output.getRank(), utils::IteratorType::parallel);
  auto generic = linalg::GenericOp::create(builder, op.getLoc(), op.getResultTypes(),
                                           op.getInputs(), op.getOutputs(), maps, iterators);
  Block &body = generic.getRegion().emplaceBlock();
  for (Type type : op->getOperandTypes())
    body.addArgument(getElementTypeOrSelf(type), op.getLoc());
  auto castKind = dyn_cast_or_null<linalg::TypeFnAttr>(op.getCastAttr());
  bool isUnsigned = castKind && castKind.getValue() == linalg::TypeFn::cast_unsigned;
  if (failed(buildElemwiseBody(body, op.getLoc(), function, isUnsigned)))
    return failure();
  return generic.getOperation();
}

template <typename FunctionAttr>
StringRef functionName(Attribute function, StringRef byDefault) {
  auto typed = dyn_cast_or_null<FunctionAttr>(function);
  return typed ? linalg::stringifyEnum(typed.getValue()) : byDefault;
}

Upgraded upgrade(OpBuilder &builder, Operation *retiredOp) {
  using namespace retired;
  Location location = retiredOp->getLoc();
  return TypeSwitch<Operation *, Upgraded>(retiredOp)
      .Case([&](ToMemrefOp op) { return rename(builder, op, "bufferization.to_buffer"); })
      .Case([&](PackOp op) { return rename(builder, op, "linalg.pack"); })
      .Case([&](UnpackOp op) { return rename(builder, op, "linalg.unpack"); })
      .Case([&](SplatOp op) { return rename(builder, op, "vector.broadcast"); })
      .Case([&](FlatTransposeOp op) { return rename(builder, op, "llvm.intr.matrix.transpose"); })
      .Case([&](MatrixMultiplyOp op) { return rename(builder, op, "llvm.intr.matrix.multiply"); })
      .Case([&](MatmulTransposeAOp op) { return upgradeMatmul<linalg::MatmulOp>(builder, op, 0); })
      .Case([&](MatmulTransposeBOp op) { return upgradeMatmul<linalg::MatmulOp>(builder, op, 1); })
      .Case([&](BatchMatmulTransposeAOp op) {
        return upgradeMatmul<linalg::BatchMatmulOp>(builder, op, 0);
      })
      .Case([&](BatchMatmulTransposeBOp op) {
        return upgradeMatmul<linalg::BatchMatmulOp>(builder, op, 1);
      })
      .Case([&](ElemwiseUnaryOp op) {
        return upgradeElemwise(builder, op, 1,
                               functionName<linalg::UnaryFnAttr>(op.getFunAttr(), "exp"));
      })
      .Case([&](ElemwiseBinaryOp op) {
        return upgradeElemwise(builder, op, 2,
                               functionName<linalg::BinaryFnAttr>(op.getFunAttr(), "add"));
      })
      .Case([&](ExtractElementOp op) -> Upgraded {
        return vector::ExtractOp::create(builder, location, op.getVector(),
                                         positionOf(builder, op.getPosition()))
            .getOperation();
      })
      .Case([&](InsertElementOp op) -> Upgraded {
        return vector::InsertOp::create(builder, location, op.getElement(), op.getVector(),
                                        positionOf(builder, op.getPosition()))
            .getOperation();
      })
      .Default(failure());
}

/// Before MLIR 22 the body took no argument for the output.
void addOutputArgument(linalg::MapOp map) {
  if (map->getNumRegions() != 1 || map.getMapper().empty() || map->getNumOperands() == 0)
    return;
  Block &body = map.getMapper().front();
  if (body.getNumArguments() + 1 == map->getNumOperands())
    body.addArgument(getElementTypeOrSelf(map->getOperands().back()), map.getLoc());
}

template <typename... Ops>
struct OpList {
  static bool contains(Operation *op) { return isa<Ops...>(op); }
  static void registerIn(MLIRContext &context) {
    (RegisteredOperationName::insert<Ops>(
         *context.getLoadedDialect(Ops::getOperationName().split('.').first)),
     ...);
  }
};

using RetiredOps = OpList<
#define GET_OP_LIST
#include "retired_ops.cpp.inc"
    >;

} // namespace

void registerRetiredOps(MLIRContext &context) { RetiredOps::registerIn(context); }

LogicalResult upgradeRetiredOps(ModuleOp module) {
  WalkResult result = module.walk([](Operation *op) -> WalkResult {
    if (auto map = dyn_cast<linalg::MapOp>(op))
      addOutputArgument(map);
    if (!RetiredOps::contains(op))
      return success();
    if (failed(op->getName().verifyInvariants(op)))
      return failure();
    OpBuilder builder(op);
    Upgraded replacement = upgrade(builder, op);
    if (failed(replacement))
      return failure();
    op->replaceAllUsesWith(*replacement);
    op->erase();
    return success();
  });
  return failure(result.wasInterrupted());
}

} // namespace rt
