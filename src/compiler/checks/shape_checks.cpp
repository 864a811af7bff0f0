// Checks of the sizes that tensor, memref and relayout ops take for granted.
#include "compiler/checks/op_checks.h"
#include "compiler/tm_tensor/dialect.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::checks {
namespace {

ShapedType typeOf(Value shaped) { return cast<ShapedType>(shaped.getType()); }

std::string dimensionOf(size_t dim, const Twine &what) {
  return ("dimension " + Twine(dim) + " of " + what).str();
}

void checkAllocation(CheckBuilder &checks, ShapedType type, ValueRange dynamicSizes) {
  SmallVector<Index> sizes =
      checks.indices(getMixedValues(type.getShape(), dynamicSizes, type.getContext()));
  for (auto [dim, size] : llvm::enumerate(sizes))
    checks.requireOfOp(size >= 0,
                       "cannot allocate the negative size %d for dimension " + Twine(dim), size);
  // A tensor may never be allocated; if it is, its buffer gets this check.
  if (isa<TensorType>(type))
    return;
  int64_t bytes = elementBytes(type.getElementType());
  checks.requireOfOp(countProduct(countProduct(checks, sizes), bytes) >= 0,
                     "cannot allocate " +
                         llvm::join(SmallVector<StringRef>(sizes.size(), "%d"), "x") +
                         " elements of " + Twine(bytes) + " bytes: the allocation's size overflows",
                     sizes);
}

void checkSameShape(CheckBuilder &checks, Value a, const Twine &aName, Value b,
                    const Twine &bName) {
  if (typeOf(a).hasRank() && typeOf(b).hasRank()) {
    for (int64_t dim : llvm::seq(std::min(typeOf(a).getRank(), typeOf(b).getRank())))
      requireSameSize(checks, checks.sizeOf(a, dim), dimensionOf(dim, aName), checks.sizeOf(b, dim),
                      dimensionOf(dim, bName));
    return;
  }
  Index aRank = checks.rankOf(a), bRank = checks.rankOf(b);
  checks.requireOfOp(equal(aRank, bRank), aName + " has rank %d, but " + bName + " has rank %d",
                     {aRank, bRank});
  checks.forEach(aRank.constant() ? aRank : bRank, [&](Index dim) {
    Index aSize = checks.sizeOf(a, dim), bSize = checks.sizeOf(b, dim);
    checks.requireOfOp(equal(aSize, bSize),
                       "size mismatch: dimension %d of " + aName + " is %d, but that of " + bName +
                           " is %d",
                       {dim, aSize, bSize});
  });
}

/// Where the result's type states a size, it is the one that `actual` computes.
void checkStaticSizes(CheckBuilder &checks, Value result, function_ref<Index(int64_t)> actual) {
  for (auto [dim, size] : llvm::enumerate(typeOf(result).getShape())) {
    if (ShapedType::isDynamic(size))
      continue;
    Index found = actual(static_cast<int64_t>(dim));
    checks.requireOfOp(equal(found, size),
                       "expected size " + Twine(size) + " in dimension " + Twine(dim) + ", got %d",
                       found);
  }
}

void checkCast(CheckBuilder &checks, Value source, Value result) {
  if (!typeOf(result).hasRank())
    return;
  int64_t expected = typeOf(result).getRank();
  Index rank = checks.rankOf(source);
  checks.requireOfOp(equal(rank, expected), "expected rank " + Twine(expected) + ", got rank %d",
                     rank);
  checkStaticSizes(checks, result,
                   [&](int64_t dim) { return checks.sizeOf(source, checks.index(dim)); });
}

void checkElementwise(CheckBuilder &checks, Operation *op) {
  OpOperand *first = nullptr;
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<TensorType>(operand.get().getType()))
      continue;
    if (first)
      checkSameShape(checks, operand.get(), "operand " + Twine(operand.getOperandNumber()),
                     first->get(), "operand " + Twine(first->getOperandNumber()));
    else
      first = &operand;
  }
  for (Value result : op->getResults())
    if (first && isa<TensorType>(result.getType()))
      checkCast(checks, first->get(), result);
}

void checkSlice(CheckBuilder &checks, OffsetSizeAndStrideOpInterface op, Value whole) {
  SmallVector<Index> offsets = checks.indices(op.getMixedOffsets());
  SmallVector<Index> sizes = checks.indices(op.getMixedSizes());
  SmallVector<Index> strides = checks.indices(op.getMixedStrides());
  for (auto [dim, limit] : llvm::enumerate(checks.sizesOf(whole))) {
    Index offset = offsets[dim], size = sizes[dim], stride = strides[dim];
    Condition fits = (offset >= 0) & (size >= 0) & (size <= limit - offset);
    if (stride.constant() != 1) {
      Index span = countProduct(size - 1, max(stride, stride * -1));
      Index room = select(stride < 0, offset, limit - 1 - offset);
      fits = within(offset, limit) & (span >= 0) & (span <= room);
    }
    checks.requireOfOp(fits | equal(size, 0),
                       "the slice with offset %d, size %d and stride %d is out of bounds for "
                       "dimension " +
                           Twine(dim) + " of size %d",
                       {offset, size, stride, limit});
  }
}

template <typename InsertOp>
void checkInsertion(CheckBuilder &checks, InsertOp op) {
  checkSlice(checks, op, op.getDest());
  // The verifier has matched the static sizes.
  for (auto [dim, size] : llvm::enumerate(op.getSourceType().getShape()))
    if (ShapedType::isDynamic(size))
      requireSameSize(checks, checks.sizeOf(op.getSource(), static_cast<int64_t>(dim)),
                      dimensionOf(dim, "the source"),
                      checks.index(op.getSizes()[op.getSourceType().getDynamicDimIndex(dim)]),
                      "the slice's size");
}

template <typename ExpandOp>
void checkExpansion(CheckBuilder &checks, ExpandOp op) {
  SmallVector<Index> sizes = checks.indices(op.getMixedOutputShape());
  for (auto [dim, group] : llvm::enumerate(op.getReassociationIndices())) {
    auto values = llvm::to_vector(ArrayRef(sizes).slice(group.front(), group.size()));
    Index whole = checks.sizeOf(op.getSrc(), static_cast<int64_t>(dim));
    Condition same = equal(countProduct(checks, values), whole);
    values.insert(values.begin(), whole);
    checks.requireOfOp(same,
                       "size mismatch: cannot split dimension " + Twine(dim) + " of size %d into " +
                           llvm::join(SmallVector<StringRef>(group.size(), "%d"), " x "),
                       values);
  }
  checkStaticSizes(checks, op.getResult(), [&](int64_t dim) { return sizes[dim]; });
}

void checkReshape(CheckBuilder &checks, Value source, Value shape, Value result) {
  auto wanted = [&](Index dim) {
    if (isa<TensorType>(shape.getType()))
      return checks.index(checks.createOrFold<tensor::ExtractOp>(shape, dim.value));
    return checks.index(memref::LoadOp::create(checks, shape, dim.value).getResult());
  };
  Index before = checks.reduce(checks.rankOf(source), checks.index(1), [&](Index total, Index dim) {
    return checks.sizeOf(source, dim) * total;
  });
  Index after =
      checks.reduce(checks.sizeOf(shape, 0), checks.index(1), [&](Index total, Index dim) {
        Index size = wanted(dim);
        checks.requireOfOp(size >= 0, "dimension %d has the negative size %d", {dim, size});
        return countProduct(total, size);
      });
  checks.requireOfOp(after >= 0, "the new shape's number of elements overflows");
  requireSameSize(checks, after, "the new shape's number of elements", before, "the source's");
  if (typeOf(result).hasRank())
    checkStaticSizes(checks, result, [&](int64_t dim) { return wanted(checks.index(dim)); });
}

void checkPad(CheckBuilder &checks, tensor::PadOp op) {
  SmallVector<Index> padded;
  for (auto [dim, size] : llvm::enumerate(checks.sizesOf(op.getSource()))) {
    Index low = checks.index(op.getMixedLowPad()[dim]);
    Index high = checks.index(op.getMixedHighPad()[dim]);
    checks.requireOfOp((low >= 0) & (high >= 0),
                       "the padding of dimension " + Twine(dim) + " is negative: low %d, high %d",
                       {low, high});
    padded.push_back(size + low + high);
    checks.requireOfOp((size + low >= 0) & (padded.back() >= 0),
                       "the size of dimension " + Twine(dim) + " overflows: %d + %d + %d",
                       {low, size, high});
  }
  checkStaticSizes(checks, op.getResult(), [&](int64_t dim) { return padded[dim]; });
}

void checkConcat(CheckBuilder &checks, tensor::ConcatOp op) {
  SmallVector<Index> sizes = checks.sizesOf(op.getInputs().front());
  for (auto [position, input] : llvm::drop_begin(llvm::enumerate(op.getInputs())))
    for (auto [dim, size] : llvm::enumerate(checks.sizesOf(input))) {
      if (dim == op.getDim())
        sizes[dim] = sizes[dim] + size;
      else
        requireSameSize(checks, size, dimensionOf(dim, "operand " + Twine(position)), sizes[dim],
                        dimensionOf(dim, "operand 0"));
    }
  checkStaticSizes(checks, op.getResult(), [&](int64_t dim) { return sizes[dim]; });
}

template <typename RelayoutOp>
void checkTiles(CheckBuilder &checks, RelayoutOp op, Value plain, Value tiled, bool wholeTiles) {
  SmallVector<Index> outer = checks.sizesOf(plain);
  for (auto [position, tile] : llvm::enumerate(checks.indices(op.getMixedTiles()))) {
    int64_t dim = op.getInnerDimsPos()[position];
    size_t inner = outer.size() + position;
    checks.requireOfOp(tile > 0, "the tile size %d is not positive", tile);
    requireSameSize(checks, checks.sizeOf(tiled, static_cast<int64_t>(inner)),
                    dimensionOf(inner, "the tiled operand"), tile, "the tile size");
    Index count = floorDiv(outer[dim] - 1, max(tile, 1)) + 1;
    if (wholeTiles)
      checks.requireOfOp(equal(count * tile, outer[dim]),
                         "with no padding value, the tile size %d must divide dimension " +
                             Twine(dim) + " of size %d",
                         {tile, outer[dim]});
    outer[dim] = count;
  }
  ArrayRef<int64_t> order = op.getOuterDimsPerm();
  for (size_t dim : llvm::seq(outer.size()))
    requireSameSize(checks, checks.sizeOf(tiled, static_cast<int64_t>(dim)),
                    dimensionOf(dim, "the tiled operand"), outer[order.empty() ? dim : order[dim]],
                    "the number of tiles");
}

/// The slices are a batch like the indices, each with the dimensions of `dest` that are not
/// indexed.
void checkScatter(CheckBuilder &checks, tensor::ScatterOp op) {
  SmallVector<Index> expected = checks.sizesOf(op.getIndices());
  expected.pop_back();
  SmallVector<Index> sizes = checks.sizesOf(op.getSource()), whole = checks.sizesOf(op.getDest());
  bool keepsUnitDims = sizes.size() == expected.size() + whole.size();
  for (auto [dim, size] : llvm::enumerate(whole))
    if (bool isIndexed = llvm::is_contained(op.getScatterDims(), static_cast<int64_t>(dim));
        !isIndexed || keepsUnitDims)
      expected.push_back(isIndexed ? checks.index(1) : size);
  for (auto [dim, size] : llvm::enumerate(sizes))
    requireSameSize(checks, size, dimensionOf(dim, "the source"), expected[dim],
                    "that of the indices or the destination");
}

void checkDim(CheckBuilder &checks, Value shaped, Value position) {
  Index dim = checks.index(position), rank = checks.rankOf(shaped);
  checks.requireOfOp(within(dim, rank), "dimension %d is out of bounds for rank %d", {dim, rank});
}

} // namespace

void checkShapes(CheckBuilder &checks, Operation *operation) {
  if (operation->hasTrait<OpTrait::Elementwise>())
    return checkElementwise(checks, operation);
  for (const auto &[a, b] : tm_tensor::equalSizesOf(operation))
    requireSameSize(checks, checks.sizeOf(a.operand, a.dimension), a.describe(),
                    checks.sizeOf(b.operand, b.dimension), b.describe());
  TypeSwitch<Operation *>(operation)
      .Case<tensor::EmptyOp, tensor::SplatOp, memref::AllocOp, memref::AllocaOp>(
          [&](auto op) { checkAllocation(checks, op.getType(), op.getDynamicSizes()); })
      .Case([&](tensor::GenerateOp op) {
        checkAllocation(checks, op.getType(), op.getDynamicExtents());
      })
      .Case([&](bufferization::AllocTensorOp op) {
        if (!op.getCopy())
          checkAllocation(checks, op.getType(), op.getDynamicSizes());
      })
      .Case([&](memref::ReallocOp op) {
        checkAllocation(checks, op.getType(), op->getOperands().drop_front());
      })
      .Case<tensor::CastOp, tensor::BitcastOp, memref::CastOp, sparse_tensor::ConvertOp>(
          [&](Operation *op) { checkCast(checks, op->getOperand(0), op->getResult(0)); })
      .Case<tensor::DimOp, memref::DimOp>(
          [&](auto op) { checkDim(checks, op.getSource(), op.getIndex()); })
      .Case<tensor::ExtractSliceOp, memref::SubViewOp>(
          [&](auto op) { checkSlice(checks, op, op.getSource()); })
      .Case<tensor::InsertSliceOp, tensor::ParallelInsertSliceOp>(
          [&](auto op) { checkInsertion(checks, op); })
      .Case<tensor::ExpandShapeOp, memref::ExpandShapeOp>(
          [&](auto op) { checkExpansion(checks, op); })
      .Case<tensor::ReshapeOp, memref::ReshapeOp>(
          [&](auto op) { checkReshape(checks, op.getSource(), op.getShape(), op.getResult()); })
      .Case([&](tensor::ScatterOp op) { checkScatter(checks, op); })
      .Case([&](tensor::PadOp op) { checkPad(checks, op); })
      .Case([&](tensor::ConcatOp op) { checkConcat(checks, op); })
      .Case([&](linalg::PackOp op) {
        checkTiles(checks, op, op.getSource(), op.getDest(), !op.getPaddingValue());
      })
      .Case([&](linalg::UnPackOp op) {
        checkTiles(checks, op, op.getDest(), op.getSource(), /*wholeTiles=*/false);
      })
      .Case<memref::CopyOp, bufferization::MaterializeInDestinationOp, linalg::SoftmaxOp>(
          [&](Operation *op) {
            checkSameShape(checks, op->getOperand(0), "the source", op->getOperand(1),
                           "the destination");
          });
}

} // namespace rt::checks
