// Ops on whole tensors that do not bufferize, or that hide from fusion, as linalg and scf ops.
#include "compiler/import/rewrites.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace rt {
namespace {

bool isRankedTensor(Value value) { return isa<RankedTensorType>(value.getType()); }

linalg::GenericOp parallelGeneric(OpBuilder &builder, Location loc, ValueRange inputs,
                                  ValueRange destinations,
                                  function_ref<void(OpBuilder &, Location, ValueRange)> body) {
  int64_t rank = cast<ShapedType>(destinations.front().getType()).getRank();
  SmallVector<AffineMap> maps(inputs.size() + destinations.size(),
                              builder.getMultiDimIdentityMap(rank));
  SmallVector<utils::IteratorType> iterators(rank, utils::IteratorType::parallel);
  return linalg::GenericOp::create(builder, loc, destinations.getTypes(), inputs, destinations,
                                   maps, iterators, body);
}

Value toIndex(OpBuilder &builder, Location loc, Value integer) {
  return getValueOrCreateCastToIndexLike(builder, loc, builder.getIndexType(), integer);
}

/// Relates the compact tensor of a gather or scatter to the large one that it indexes.
struct Indexing {
  TypedValue<RankedTensorType> indices;
  ArrayRef<int64_t> indexedDimensions;
  int64_t largeRank, compactRank;

  int64_t batchRank() const { return indices.getType().getRank() - 1; }

  /// For each dimension of the compact tensor after the batch, the one of the large tensor.
  SmallVector<int64_t> slicedDimensions() const {
    bool keepsUnitDimensions = compactRank == batchRank() + largeRank;
    return llvm::filter_to_vector(llvm::seq(largeRank), [&](int64_t dimension) {
      return keepsUnitDimensions || !llvm::is_contained(indexedDimensions, dimension);
    });
  }

  SmallVector<Value> largePosition(OpBuilder &builder, Location loc, ValueRange compact) const {
    SmallVector<Value> position(largeRank);
    for (auto [dimension, index] : llvm::zip(slicedDimensions(), compact.drop_front(batchRank())))
      position[dimension] = index;
    for (auto [coordinate, dimension] : llvm::enumerate(indexedDimensions)) {
      SmallVector<Value> at = compact.take_front(batchRank());
      at.push_back(arith::ConstantIndexOp::create(builder, loc, coordinate));
      position[dimension] =
          toIndex(builder, loc, tensor::ExtractOp::create(builder, loc, indices, at));
    }
    return position;
  }
};

SmallVector<ReassociationIndices> oneGroup(int64_t rank) {
  return {llvm::to_vector<2>(llvm::seq(rank))};
}

/// Applies an elementwise op to its operands' elements in a row, and gives that their shape.
void expandUnrankedElementwise(RewriterBase &rewriter, Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), rewriter);
  auto isTensorValue = [](Value value) { return isa<TensorType>(value.getType()); };
  auto rowOf = [](Type type) {
    return RankedTensorType::get(ShapedType::kDynamic, getElementTypeOrSelf(type));
  };
  Value sample = *llvm::find_if(op->getOperands(), isTensorValue);
  Value rank = tensor::RankOp::create(builder, sample);
  Value zero = arith::ConstantIndexOp::create(builder, 0);
  Value one = arith::ConstantIndexOp::create(builder, 1);
  Value noSizes = tensor::EmptyOp::create(builder, rowOf(rank.getType()), rank);
  auto measure = [&](OpBuilder &body, Location loc, Value dim, ValueRange carried) {
    Value size = tensor::DimOp::create(body, loc, sample, dim);
    Value sizes = tensor::InsertOp::create(body, loc, size, carried[0], dim);
    Value count = arith::MulIOp::create(body, loc, carried[1], size);
    scf::YieldOp::create(body, loc, ValueRange{sizes, count});
  };
  auto measured = scf::ForOp::create(builder, zero, rank, one, ValueRange{noSizes, one}, measure);
  Value rowShape = tensor::FromElementsOp::create(builder, measured.getResult(1));

  IRMapping rows;
  for (Value operand : llvm::make_filter_range(op->getOperands(), isTensorValue))
    rows.map(operand,
             tensor::ReshapeOp::create(builder, rowOf(operand.getType()), operand, rowShape));
  Operation *flat = builder.clone(*op, rows);
  SmallVector<Value> results;
  for (Value result : flat->getResults()) {
    auto type = cast<TensorType>(result.getType());
    result.setType(rowOf(type));
    Value shaped = tensor::ReshapeOp::create(
        builder, UnrankedTensorType::get(type.getElementType()), result, measured.getResult(0));
    results.push_back(builder.createOrFold<tensor::CastOp>(type, shaped));
  }
  rewriter.replaceOp(op, results);
  rewriter.setInsertionPoint(flat);
  expandElementwise(rewriter, flat);
}

} // namespace

Value emptyLike(OpBuilder &builder, Location loc, RankedTensorType type, Value sample) {
  SmallVector<Value> sizes;
  for (int64_t dimension : llvm::seq(type.getRank()))
    if (type.isDynamicDim(dimension))
      sizes.push_back(builder.createOrFold<tensor::DimOp>(loc, sample, dimension));
  return tensor::EmptyOp::create(builder, loc, type, sizes);
}

Value mapElements(OpBuilder &builder, Location loc, ValueRange inputs, Value destination,
                  function_ref<Value(OpBuilder &, ValueRange)> body) {
  auto yieldBody = [&](OpBuilder &inner, Location, ValueRange elements) {
    linalg::YieldOp::create(inner, loc, body(inner, elements.drop_back()));
  };
  return parallelGeneric(builder, loc, inputs, destination, yieldBody).getResult(0);
}

SmallVector<Value> currentPosition(OpBuilder &builder, Location loc, int64_t rank) {
  return llvm::map_to_vector(llvm::seq(rank), [&](int64_t dimension) -> Value {
    return linalg::IndexOp::create(builder, loc, dimension);
  });
}

void expandBitcast(RewriterBase &rewriter, tensor::BitcastOp op) {
  Location loc = op.getLoc();
  auto type = dyn_cast<RankedTensorType>(op.getType());
  if (!type || !isRankedTensor(op.getSource()))
    return;
  // arith has only signless integers.
  auto convert = [&](OpBuilder &body, Value value, Type to) -> Value {
    Type from = value.getType();
    if (from.isSignlessIntOrFloat() && to.isSignlessIntOrFloat())
      return body.createOrFold<arith::BitcastOp>(loc, to, value);
    return UnrealizedConversionCastOp::create(body, loc, to, value).getResult(0);
  };
  Type bits = rewriter.getIntegerType(type.getElementTypeBitWidth());
  rewriter.replaceOp(
      op, mapElements(rewriter, loc, op.getSource(), emptyLike(rewriter, loc, type, op.getSource()),
                      [&](OpBuilder &body, ValueRange x) {
                        return convert(body, convert(body, x[0], bits), type.getElementType());
                      }));
}

// Upstream's convert-elementwise-to-linalg writes into an operand, which stands in the way of
// fusion.
void expandElementwise(RewriterBase &rewriter, Operation *op) {
  if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<UnrankedTensorType>) ||
      llvm::any_of(op->getResultTypes(), llvm::IsaPred<UnrankedTensorType>))
    return expandUnrankedElementwise(rewriter, op);
  Location loc = op->getLoc();
  SmallVector<Value> tensors = llvm::filter_to_vector(op->getOperands(), isRankedTensor);
  SmallVector<Value> destinations;
  for (Type type : op->getResultTypes())
    destinations.push_back(emptyLike(rewriter, loc, cast<RankedTensorType>(type), tensors.front()));
  auto scalarOp = [&](OpBuilder &body, Location, ValueRange elements) {
    IRMapping mapping;
    mapping.map(tensors, elements);
    Operation *scalar = body.clone(*op, mapping);
    for (Value result : scalar->getResults())
      result.setType(getElementTypeOrSelf(result));
    linalg::YieldOp::create(body, loc, scalar->getResults());
  };
  rewriter.replaceOp(op, parallelGeneric(rewriter, loc, tensors, destinations, scalarOp));
}

void expandGather(RewriterBase &rewriter, tensor::GatherOp op) {
  Location loc = op.getLoc();
  RankedTensorType type = op.getType();
  Indexing indexing{op.getIndices(), op.getGatherDims(), op.getSourceType().getRank(),
                    type.getRank()};
  SmallVector<int64_t> sliced = indexing.slicedDimensions();
  SmallVector<Value> sizes;
  for (int64_t dimension : llvm::seq(type.getRank())) {
    int64_t pastBatch = dimension - indexing.batchRank();
    if (type.isDynamicDim(dimension))
      sizes.push_back(
          pastBatch < 0 ? tensor::DimOp::create(rewriter, loc, op.getIndices(), dimension)
                        : tensor::DimOp::create(rewriter, loc, op.getSource(), sliced[pastBatch]));
  }
  auto fetch = [&](OpBuilder &body, ValueRange) -> Value {
    SmallVector<Value> position = currentPosition(body, loc, type.getRank());
    return tensor::ExtractOp::create(body, loc, op.getSource(),
                                     indexing.largePosition(body, loc, position));
  };
  rewriter.replaceOp(op, mapElements(rewriter, loc, {},
                                     tensor::EmptyOp::create(rewriter, loc, type, sizes), fetch));
}

void expandGenerate(RewriterBase &rewriter, tensor::GenerateOp op) {
  Location loc = op.getLoc();
  RankedTensorType type = op.getType();
  Block &original = op.getBody().front();
  auto compute = [&](OpBuilder &body, ValueRange) {
    IRMapping mapping;
    mapping.map(original.getArguments(), currentPosition(body, loc, type.getRank()));
    for (Operation &step : original.without_terminator())
      body.clone(step, mapping);
    return mapping.lookupOrDefault(original.getTerminator()->getOperand(0));
  };
  Value empty = tensor::EmptyOp::create(rewriter, loc, type, op.getDynamicExtents());
  rewriter.replaceOp(op, mapElements(rewriter, loc, {}, empty, compute));
}

void expandReshape(RewriterBase &rewriter, tensor::ReshapeOp op) {
  auto from = dyn_cast<RankedTensorType>(op.getSource().getType());
  auto to = dyn_cast<RankedTensorType>(op.getType());
  if (!from || !to || !from.hasStaticShape() || !to.hasStaticShape() || from.getRank() == 0 ||
      to.getRank() == 0)
    return;
  Value flat = rewriter.createOrFold<tensor::CollapseShapeOp>(op.getLoc(), op.getSource(),
                                                              oneGroup(from.getRank()));
  rewriter.replaceOp(op, rewriter.createOrFold<tensor::ExpandShapeOp>(op.getLoc(), to, flat,
                                                                      oneGroup(to.getRank())));
}

void expandScatter(RewriterBase &rewriter, tensor::ScatterOp op) {
  Location loc = op.getLoc();
  int64_t rank = op.getSourceType().getRank();
  Indexing indexing{op.getIndices(), op.getScatterDims(), op.getDestType().getRank(), rank};
  SmallVector<Value> zeros(rank, arith::ConstantIndexOp::create(rewriter, loc, 0));
  SmallVector<Value> ones(rank, arith::ConstantIndexOp::create(rewriter, loc, 1));
  SmallVector<Value> sizes = getValueOrCreateConstantIndexOp(
      rewriter, loc, tensor::getMixedSizes(rewriter, loc, op.getSource()));
  auto store = [&](OpBuilder &body, Location, ValueRange position, ValueRange carried) {
    Value element = tensor::ExtractOp::create(body, loc, op.getSource(), position);
    return scf::ValueVector{tensor::InsertOp::create(body, loc, element, carried.front(),
                                                     indexing.largePosition(body, loc, position))};
  };
  rewriter.replaceOp(
      op, scf::buildLoopNest(rewriter, loc, zeros, sizes, ones, op.getDest(), store).results);
}

} // namespace rt
