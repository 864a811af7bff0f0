// Spells out the copies for which upstream would call `memrefCopy` in its runner library.
//
//   memref.copy %a, %b : memref<3xi32, strided<[2]>> to memref<3xi32>
//     ==>  scf.for %i = 0 to 3 { %x = memref.load %a[%i]; memref.store %x, %b[%i] }

#include "compiler/dialect/rt_dialect.h"
#include "compiler/lower/any_rank.h"
#include "compiler/lower/copies.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/steps.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/Utils/MemRefUtils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;

namespace rt::lower {
namespace {

/// Upstream's condition for a plain memcpy.
bool isContiguous(Type type) {
  auto ranked = dyn_cast<MemRefType>(type);
  return ranked && (ranked.getLayout().isIdentity() ||
                    (ranked.hasStaticShape() && ranked.getNumElements() > 0 &&
                     memref::isStaticShapeAndContiguousRowMajor(ranked)));
}

void copyAnyRank(Emitter &emit, AnyRank source, AnyRank target, int64_t elementBytes) {
  const auto checkEqual = [&](StringRef what, Value from, Value to) {
    ir::CheckOp::create(emit, emit.compare(LLVM::ICmpPredicate::eq, from, to),
                        ("cannot copy a buffer of " + what + " %d to one of " + what + " %d").str(),
                        ValueRange{from, to});
  };
  checkEqual("rank", source.rank(), target.rank());
  Value count = repeat(emit, source.rank(), emit.i64(1), [&](Value dimension, ValueRange product) {
    Value size = source.size(dimension);
    checkEqual("size", size, target.size(dimension));
    return SmallVector<Value>{arith::MulIOp::create(emit, product[0], size)};
  })[0];

  repeat(emit, count, {}, [&](Value position, ValueRange) {
    const SmallVector<Value> start = {position, source.offset(), target.offset()};
    const ValueRange end = repeat(emit, source.rank(), start, [&](Value dimension, ValueRange at) {
      Value size = source.size(dimension);
      Value index = arith::RemUIOp::create(emit, at[0], size);
      const auto step = [&](Value offset, AnyRank &side) -> Value {
        return arith::AddIOp::create(emit, offset,
                                     arith::MulIOp::create(emit, index, side.stride(dimension)));
      };
      return SmallVector<Value>{arith::DivUIOp::create(emit, at[0], size), step(at[1], source),
                                step(at[2], target)};
    });
    Value bytes = emit.i64(elementBytes);
    const auto address = [&](AnyRank &side, Value offset) {
      Value data = side.data();
      return emit.advance(data, arith::MulIOp::create(emit, offset, bytes));
    };
    Value from = address(source, end[1]);
    LLVM::MemmoveOp::create(emit, address(target, end[2]), from, bytes, false);
    return SmallVector<Value>();
  });
}

} // namespace

void copyRanked(Emitter &emit, Value source, Value target) {
  const int64_t rank = cast<MemRefType>(source.getType()).getRank();
  const SmallVector<Value> zeros(rank, arith::ConstantIndexOp::create(emit, 0));
  const SmallVector<Value> ones(rank, arith::ConstantIndexOp::create(emit, 1));
  SmallVector<Value> sizes;
  for (int64_t dimension = 0; dimension < rank; ++dimension)
    sizes.push_back(emit.createOrFold<memref::DimOp>(source, dimension));
  scf::buildLoopNest(emit, emit.getLoc(), zeros, sizes, ones,
                     [&](OpBuilder &builder, Location loc, ValueRange indices) {
                       Value element = memref::LoadOp::create(builder, loc, source, indices);
                       memref::StoreOp::create(builder, loc, element, target, indices);
                     });
}

LogicalResult lowerCopies(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  memref::populateExpandReallocPatterns(patterns);
  walkAndApplyPatterns(module, std::move(patterns));

  const LLVMTypeConverter converter(module.getContext());
  for (auto copy : collect<memref::CopyOp>(module)) {
    Value source = copy.getSource();
    Value target = copy.getTarget();
    if (isContiguous(source.getType()) && isContiguous(target.getType()))
      continue;
    Emitter emit(copy);
    if (isa<MemRefType>(source.getType()) && isa<MemRefType>(target.getType()))
      copyRanked(emit, source, target);
    else
      copyAnyRank(emit, {emit, converter, source}, {emit, converter, target},
                  storageSize(copy.getSource().getType().getElementType()));
    copy.erase();
  }
  return success();
}

} // namespace rt::lower
