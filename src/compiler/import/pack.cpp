// linalg.pack is pad, expand_shape, transpose. linalg.unpack is transpose, collapse_shape,
// extract_slice. Upstream's lowerPack and lowerUnPack refuse tiles of a dynamic size.
#include "compiler/import/rewrites.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace rt {
namespace {

/// Describes the shape between the two: the plain one, with each tiled dimension split in two.
struct SplitShape {
  SmallVector<ReassociationIndices> groups;
  /// Where each dimension lies in the packed tensor.
  SmallVector<int64_t> packedDimensions;
  SmallVector<OpFoldResult> sizes;

  template <typename Op>
  SplitShape(OpBuilder &builder, Op op, Value packed, int64_t plainRank) {
    SmallVector<int64_t> outer = op.getOuterDimsPerm().empty()
                                     ? llvm::to_vector(llvm::seq(plainRank))
                                     : invertPermutationVector(op.getOuterDimsPerm());
    ArrayRef<int64_t> tiled = op.getInnerDimsPos();
    for (int64_t dimension : llvm::seq(plainRank)) {
      auto add = [&](int64_t packedDimension) {
        groups.back().push_back(packedDimensions.size());
        packedDimensions.push_back(packedDimension);
      };
      groups.emplace_back();
      add(outer[dimension]);
      if (const int64_t *tile = llvm::find(tiled, dimension); tile != tiled.end())
        add(plainRank + (tile - tiled.begin()));
    }
    sizes = applyPermutation(tensor::getMixedSizes(builder, op.getLoc(), packed), packedDimensions);
  }

  RankedTensorType type(Type element) const {
    return RankedTensorType::get(decomposeMixedValues(sizes).first, element);
  }
};

Value castTo(OpBuilder &builder, Location loc, Type type, Value tensor) {
  return builder.createOrFold<tensor::CastOp>(loc, type, tensor);
}

Value transposeInto(OpBuilder &builder, Location loc, Value source, Value destination,
                    ArrayRef<int64_t> permutation) {
  return linalg::TransposeOp::create(builder, loc, source, destination, permutation)->getResult(0);
}

Value padToWholeTiles(OpBuilder &builder, linalg::PackOp op, const SplitShape &split) {
  Location loc = op.getLoc();
  AffineExpr tiles, tile, size;
  bindSymbols(builder.getContext(), tiles, tile, size);
  SmallVector<OpFoldResult> low(split.groups.size(), builder.getIndexAttr(0)), high = low;
  for (auto [dimension, group] : llvm::enumerate(split.groups))
    if (group.size() == 2)
      high[dimension] = affine::makeComposedFoldedAffineApply(
          builder, loc, tiles * tile - size,
          {split.sizes[group[0]], split.sizes[group[1]],
           tensor::getMixedSize(builder, loc, op.getSource(), dimension)});
  return builder.createOrFold<tensor::PadOp>(loc, Type(), op.getSource(), low, high,
                                             op.getPaddingValue());
}

} // namespace

void expandPack(RewriterBase &rewriter, linalg::PackOp op) {
  Location loc = op.getLoc();
  SplitShape split(rewriter, op, op.getDest(), op.getSourceRank());
  RankedTensorType splitType = split.type(getElementTypeOrSelf(op.getSource()));
  Value plain = op.getPaddingValue() ? padToWholeTiles(rewriter, op, split) : op.getSource();
  plain = castTo(rewriter, loc,
                 tensor::CollapseShapeOp::inferCollapsedType(splitType, split.groups), plain);
  Value expanded = rewriter.createOrFold<tensor::ExpandShapeOp>(loc, splitType, plain, split.groups,
                                                                split.sizes);
  rewriter.replaceOp(op, transposeInto(rewriter, loc, expanded, op.getDest(),
                                       invertPermutationVector(split.packedDimensions)));
}

void expandUnpack(RewriterBase &rewriter, linalg::UnPackOp op) {
  Location loc = op.getLoc();
  int64_t rank = op.getDestRank();
  SplitShape split(rewriter, op, op.getSource(), rank);
  Value empty =
      tensor::EmptyOp::create(rewriter, loc, split.sizes, getElementTypeOrSelf(op.getSource()));
  Value padded = rewriter.createOrFold<tensor::CollapseShapeOp>(
      loc, transposeInto(rewriter, loc, op.getSource(), empty, split.packedDimensions),
      split.groups);
  SmallVector<OpFoldResult> zeros(rank, rewriter.getIndexAttr(0));
  SmallVector<OpFoldResult> ones(rank, rewriter.getIndexAttr(1));
  Value plain = rewriter.createOrFold<tensor::ExtractSliceOp>(
      loc, padded, zeros, tensor::getMixedSizes(rewriter, loc, op.getDest()), ones);
  if (op.getDest().getDefiningOp<tensor::EmptyOp>() && plain == padded)
    return rewriter.replaceOp(op, castTo(rewriter, loc, op.getType(), plain));
  rewriter.replaceOpWithNewOp<linalg::CopyOp>(op, plain, op.getDest());
}

} // namespace rt
