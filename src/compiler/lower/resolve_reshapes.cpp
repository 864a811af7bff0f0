// Computes the strides of the reshapes that upstream's expand-strided-metadata gets wrong: it
// crashes on a dimension that is split into two dynamic ones, and takes a merged dimension's stride
// from a part whose dynamic size may be 1, where any stride is possible.
//
//   memref.expand_shape %m [[0, 1]] output_shape [%a, %b]
//     ==>  memref.reinterpret_cast %base to sizes: [%a, %b], strides: [%b * %stride, %stride]

#include "compiler/lower/emitter.h"
#include "compiler/lower/rewriting.h"
#include "compiler/lower/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace rt::lower {
namespace {

/// What the result's type states, and `computed` where that is dynamic.
SmallVector<OpFoldResult> asTypeStates(Builder &builder, ArrayRef<int64_t> stated,
                                       ValueRange computed) {
  SmallVector<OpFoldResult> mixed;
  for (auto [constant, value] : llvm::zip(stated, computed))
    mixed.push_back(ShapedType::isStatic(constant) ? OpFoldResult(builder.getIndexAttr(constant))
                                                   : OpFoldResult(value));
  return mixed;
}

void replaceWithView(Operation *reshape, memref::ExtractStridedMetadataOp source, ValueRange sizes,
                     ValueRange strides) {
  Emitter emit(reshape);
  auto type = cast<MemRefType>(reshape->getResultTypes().front());
  const auto [statedStrides, statedOffset] = type.getStridesAndOffset();
  Value view = memref::ReinterpretCastOp::create(
      emit, type, source.getBaseBuffer(), asTypeStates(emit, statedOffset, source.getOffset())[0],
      asTypeStates(emit, type.getShape(), sizes), asTypeStates(emit, statedStrides, strides));
  replace(reshape, view);
}

int64_t mostDynamicInOneGroup(MemRefType expanded, ArrayRef<ReassociationIndices> groups) {
  int64_t most = 0;
  for (const ReassociationIndices &group : groups)
    if (group.size() > 1)
      most = std::max<int64_t>(most, llvm::count_if(group, [&](int64_t dimension) {
                                 return expanded.isDynamicDim(dimension);
                               }));
  return most;
}

void resolve(memref::ExpandShapeOp expand) {
  const auto groups = expand.getReassociationIndices();
  if (mostDynamicInOneGroup(expand.getResultType(), groups) < 2 || !expand.getSrcType().isStrided())
    return;
  Emitter emit(expand);
  auto source = memref::ExtractStridedMetadataOp::create(emit, expand.getSrc());
  const SmallVector<Value> sizes =
      getValueOrCreateConstantIndexOp(emit, emit.getLoc(), expand.getMixedOutputShape());
  SmallVector<Value> strides(sizes.size());
  for (auto [group, innermost] : llvm::zip(groups, source.getStrides())) {
    Value stride = innermost;
    for (const int64_t dimension : llvm::reverse(group)) {
      strides[dimension] = stride;
      stride = arith::MulIOp::create(emit, stride, sizes[dimension]);
    }
  }
  replaceWithView(expand, source, sizes, strides);
}

void resolve(memref::CollapseShapeOp collapse) {
  const auto groups = collapse.getReassociationIndices();
  MemRefType type = collapse.getSrcType();
  if (mostDynamicInOneGroup(type, groups) == 0 || type.getLayout().isIdentity() ||
      !type.isStrided())
    return;
  Emitter emit(collapse);
  auto source = memref::ExtractStridedMetadataOp::create(emit, collapse.getSrc());
  Value one = arith::ConstantIndexOp::create(emit, 1);
  SmallVector<Value> sizes(groups.size(), one);
  SmallVector<Value> strides(groups.size(), one);
  for (auto [group, size, stride] : llvm::zip(groups, sizes, strides)) {
    for (const int64_t dimension : group) {
      Value part = source.getSizes()[dimension];
      Value isUnit = arith::CmpIOp::create(emit, arith::CmpIPredicate::eq, part, one);
      stride = arith::SelectOp::create(emit, isUnit, stride, source.getStrides()[dimension]);
      size = arith::MulIOp::create(emit, size, part);
    }
  }
  replaceWithView(collapse, source, sizes, strides);
}

/// Upstream loads a shape of dynamic length as indices, whatever its type.
void resolve(memref::ReshapeOp reshape) {
  auto type = cast<MemRefType>(reshape.getShape().getType());
  if (type.hasStaticShape() || type.getElementType().isIndex())
    return;
  Emitter emit(reshape);
  Value zero = arith::ConstantIndexOp::create(emit, 0);
  Value rank = memref::DimOp::create(emit, reshape.getShape(), zero);
  Value wide =
      memref::AllocaOp::create(emit, MemRefType::get(type.getShape(), emit.getIndexType()), rank);
  auto loop = scf::ForOp::create(emit, zero, rank, arith::ConstantIndexOp::create(emit, 1));
  emit.setInsertionPointToStart(loop.getBody());
  Value size = memref::LoadOp::create(emit, reshape.getShape(), loop.getInductionVar());
  memref::StoreOp::create(emit, arith::IndexCastOp::create(emit, emit.getIndexType(), size), wide,
                          loop.getInductionVar());
  reshape.getShapeMutable().set(wide);
}

} // namespace

LogicalResult resolveReshapes(ModuleOp module) {
  for (auto expand : collect<memref::ExpandShapeOp>(module))
    resolve(expand);
  for (auto collapse : collect<memref::CollapseShapeOp>(module))
    resolve(collapse);
  for (auto reshape : collect<memref::ReshapeOp>(module))
    resolve(reshape);
  RewritePatternSet patterns(module.getContext());
  memref::populateExpandOpsPatterns(patterns);
  rewriteOps(module, std::move(patterns));
  return success();
}

} // namespace rt::lower
