// Upstream slices an operand as if each index grew evenly with the loops. An input with another
// index is read by the body instead.
//
//   linalg.generic (i) -> (i floordiv 3) ins(%a)   =>   linalg.generic (i) -> (0) ins(%a)
//     ^bb(%x): use %x                                     use tensor.extract %a[index floordiv 3]
#include "compiler/checks/mend_tiling.h"

#include "compiler/checks/check_builder.h"
#include "compiler/graph/kernels.h"
#include "compiler/settings.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Linalg/TransformOps/LinalgTransformOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace rt::checks {
namespace {

bool isTiling(Operation *transform) {
  StringRef name = transform->getName().getStringRef();
  return isa<transform::SplitOp, transform::ScalarizeOp>(transform) ||
         name.starts_with("transform.structured.tile") ||
         name.starts_with("transform.structured.fuse");
}

/// Upstream makes a loop with no iterations of it, and so drops the computation.
bool hasNegativeSize(Operation *transform, const transform::TransformState &state) {
  auto isNegative = [](int64_t size) { return size < 0 && ShapedType::isStatic(size); };
  auto holdsNegative = [&](Attribute attribute) {
    if (auto sizes = dyn_cast<DenseI64ArrayAttr>(attribute))
      return llvm::any_of(sizes.asArrayRef(), isNegative);
    auto isNegativeSize = [&](Attribute size) {
      return isNegative(getConstantIntValue(size).value_or(0));
    };
    auto sizes = dyn_cast<ArrayAttr>(attribute);
    return sizes ? llvm::any_of(sizes, isNegativeSize) : isNegativeSize(attribute);
  };
  for (Value handle : transform->getOperands())
    if (isa<transform::TransformParamTypeInterface>(handle.getType()) &&
        llvm::any_of(state.getParams(handle), holdsNegative))
      return true;
  return llvm::any_of(transform->getAttrs(), [&](NamedAttribute named) {
    StringRef name = named.getName();
    return (name.ends_with("sizes") || name.ends_with("threads")) &&
           holdsNegative(named.getValue());
  });
}

bool growsEvenly(AffineExpr index, unsigned loopCount) {
  std::optional<graph::LinearForm> form = graph::linearForm(index, loopCount);
  return form && llvm::all_of(form->coefficients, [](int64_t factor) { return factor >= 0; });
}

void readInBody(linalg::GenericOp op, OpOperand &input) {
  Location loc = op.getLoc();
  auto builder = OpBuilder::atBlockBegin(op.getBody());
  auto loops = llvm::map_to_vector(llvm::seq(op.getNumLoops()), [&](unsigned loop) -> Value {
    return linalg::IndexOp::create(builder, loc, loop);
  });
  SmallVector<Value> position =
      *affine::expandAffineMap(builder, loc, op.getMatchingIndexingMap(&input), loops);
  Value element = isa<TensorType>(input.get().getType())
                      ? Value(tensor::ExtractOp::create(builder, loc, input.get(), position))
                      : Value(memref::LoadOp::create(builder, loc, input.get(), position));
  op.getMatchingBlockArgument(&input).replaceAllUsesWith(element);
}

LogicalResult evenOutIndices(linalg::GenericOp op) {
  Builder builder(op);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (auto [operand, map] : llvm::zip_equal(op->getOpOperands(), maps)) {
    auto even = llvm::map_to_vector(map.getResults(), [&](AffineExpr index) {
      return growsEvenly(index, op.getNumLoops()) ? index : builder.getAffineConstantExpr(0);
    });
    if (map.getResults() == ArrayRef(even))
      continue;
    if (op.isDpsInit(&operand))
      return op.emitOpError("cannot be tiled: the index of an output runs backwards or divides");
    readInBody(op, operand);
    map = AffineMap::get(op.getNumLoops(), 0, even, op.getContext());
  }
  op.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
  return success();
}

/// Upstream would normalize each piece of a row by itself.
void keepRowsWhole(linalg::SoftmaxOp op, Operation *transform) {
  auto dim = static_cast<int64_t>(op.getDimension());
  CheckBuilder checks(op.getContext());
  checks.guard(op);
  for (StringRef name : {"static_sizes", "static_tile_sizes", "static_num_threads"}) {
    auto sizes = transform->getAttrOfType<DenseI64ArrayAttr>(name);
    bool countsThreads = name.ends_with("threads");
    if (!sizes || dim >= sizes.size() || sizes[dim] == 0 || (countsThreads && sizes[dim] == 1))
      continue;
    Index row = checks.sizeOf(op.getInput(), dim);
    checks.requireOfOp(row <= (countsThreads ? 1 : sizes[dim]),
                       "the schedule splits dimension " + Twine(dim) +
                           " of size %d, which must stay whole; decompose the op first",
                       row);
  }
}

SetVector<Operation *> opsToTile(Operation *transform, const transform::TransformState &state) {
  SetVector<Operation *> ops;
  if (transform->getNumOperands() > 0 &&
      isa<transform::TransformHandleTypeInterface>(transform->getOperand(0).getType()))
    ops.insert_range(state.getPayloadOps(transform->getOperand(0)));
  for (size_t next = 0; isa<transform::FuseOp>(transform) && next < ops.size(); ++next)
    for (Value operand : ops[next]->getOperands())
      if (auto producer = operand.getDefiningOp<TilingInterface>();
          producer && !isa<linalg::SoftmaxOp>(*producer))
        ops.insert(producer);
  return ops;
}

/// A thread that is left without work gets a tile of size 0 past the end. Its window `i + k` must
/// be empty too, but upstream gives it the size of `k` less one.
void emptyIdleWindows(linalg::LinalgOp op) {
  SmallVector<Value> tileSizes;
  SmallVector<OpOperand *> windowSizes;
  for (OpOperand &operand : op->getOpOperands()) {
    auto slice = operand.get().getDefiningOp<OffsetSizeAndStrideOpInterface>();
    ArrayRef<AffineExpr> indices = op.getMatchingIndexingMap(&operand).getResults();
    if (!slice || slice->getBlock() != op->getBlock() || !slice->hasOneUse() ||
        slice.getStaticSizes().size() != indices.size())
      continue;
    for (auto [dim, index] : llvm::enumerate(indices)) {
      if (!slice.isDynamicSize(dim))
        continue;
      if (isa<AffineDimExpr>(index))
        tileSizes.push_back(slice.getDynamicSize(dim));
      else if (!slice.getDynamicSize(dim).getDefiningOp<arith::SelectOp>())
        windowSizes.push_back(&slice->getOpOperand(slice.getIndexOfDynamicSize(dim)));
    }
  }
  for (OpOperand *size : windowSizes) {
    size->getOwner()->moveBefore(op);
    ImplicitLocOpBuilder builder(op.getLoc(), size->getOwner());
    Value zero = arith::ConstantIndexOp::create(builder, 0);
    for (Value tileSize : tileSizes) {
      Value idle = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, tileSize, zero);
      size->set(arith::SelectOp::create(builder, idle, zero, size->get()));
    }
  }
}

} // namespace

LogicalResult prepareTiling(Operation *transform, const transform::TransformState &state) {
  if (!isTiling(transform))
    return success();
  if (hasNegativeSize(transform, state))
    return emitError(transform->getLoc(), "a tile size or a number of threads is negative");
  for (Operation *op : opsToTile(transform, state)) {
    if (auto generic = dyn_cast<linalg::GenericOp>(op); generic && failed(evenOutIndices(generic)))
      return failure();
    if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op); softmax && Settings::of(op).checks)
      keepRowsWhole(softmax, transform);
  }
  return success();
}

void finishTiling(Operation *transform, Operation *payload) {
  auto tile = dyn_cast<transform::TileUsingForallOp>(transform);
  if (!tile || (tile.getMixedNumThreads().empty() && !tile.getPackedNumThreads()))
    return;
  payload->walk([](scf::ForallOp loop) {
    llvm::for_each(llvm::to_vector(loop.getOps<linalg::LinalgOp>()), emptyIdleWindows);
  });
}

} // namespace rt::checks
