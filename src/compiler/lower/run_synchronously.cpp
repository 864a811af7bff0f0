// Does asynchronous work at once, where it is started, so that waiting for it is nothing.
//
//   %token, %value = async.execute { ... async.yield %x }; %y = async.await %value  ==>  ...; %y =
//   %x memref.dma_start %a[%i], %b[%j], %n, %tag[0]  ==>  memref.copy <%n of %a>, <%n of %b>

#include "compiler/lower/emitter.h"
#include "compiler/lower/rewriting.h"
#include "compiler/lower/steps.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Async/IR/Async.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace rt::lower {
namespace {

/// Casts stand for tokens and values. They cancel unless one passes through a branch or a call.
void inlineAsyncOps(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa<async::ExecuteOp, async::AwaitOp, async::AwaitAllOp, async::AddToGroupOp,
            async::CreateGroupOp>(op))
      ops.push_back(op);
  });
  if (ops.empty())
    return;
  for (Operation *op : ops) {
    Emitter emit(op);
    SmallVector<Value> results;
    if (auto execute = dyn_cast<async::ExecuteOp>(op)) {
      SmallVector<Value> arguments;
      for (auto [operand, type] :
           llvm::zip(execute.getBodyOperands(), execute.getBodyRegion().getArgumentTypes()))
        arguments.push_back(emit.convert(operand, type));
      results.push_back(arith::ConstantIndexOp::create(emit, 0));
      llvm::append_range(results, cloneRegion(emit, execute.getBodyRegion(), arguments));
    } else if (isa<async::AwaitOp>(op)) {
      results.assign(op->getNumResults(), op->getOperand(0));
    } else {
      results.assign(op->getNumResults(), arith::ConstantIndexOp::create(emit, 0));
    }
    for (auto [result, type] : llvm::zip(results, op->getResultTypes()))
      result = emit.convert(result, type);
    replace(op, results);
  }
  reconcileUnrealizedCasts(collect<UnrealizedConversionCastOp>(module));
}

/// `count` elements of a row-major buffer, from `indices` on.
Value runOf(Emitter &emit, Value buffer, ValueRange indices, Value count) {
  Value start = arith::ConstantIndexOp::create(emit, 0);
  Value total = arith::ConstantIndexOp::create(emit, 1);
  for (auto [dimension, index] : llvm::enumerate(indices)) {
    Value size = emit.createOrFold<memref::DimOp>(buffer, dimension);
    start = arith::AddIOp::create(emit, arith::MulIOp::create(emit, start, size), index);
    total = arith::MulIOp::create(emit, total, size);
  }
  auto type = cast<MemRefType>(buffer.getType());
  const OpFoldResult one = emit.getIndexAttr(1);
  Value flat = memref::ReinterpretCastOp::create(
      emit,
      MemRefType::get(ShapedType::kDynamic, type.getElementType(), AffineMap(),
                      type.getMemorySpace()),
      buffer, OpFoldResult(emit.getIndexAttr(0)), OpFoldResult(total), one);
  return memref::SubViewOp::create(emit, flat, OpFoldResult(start), OpFoldResult(count), one);
}

LogicalResult copyNow(memref::DmaStartOp dma) {
  const auto isRowMajor = [](Value buffer) {
    return cast<MemRefType>(buffer.getType()).getLayout().isIdentity();
  };
  if (dma.isStrided() || !isRowMajor(dma.getSrcMemRef()) || !isRowMajor(dma.getDstMemRef()))
    return dma.emitOpError("with strides cannot be lowered for the CPU; use memref.copy");
  Emitter emit(dma);
  Value source = runOf(emit, dma.getSrcMemRef(), dma.getSrcIndices(), dma.getNumElements());
  memref::CopyOp::create(
      emit, source, runOf(emit, dma.getDstMemRef(), dma.getDstIndices(), dma.getNumElements()));
  dma.erase();
  return success();
}

} // namespace

LogicalResult runSynchronously(ModuleOp module) {
  inlineAsyncOps(module);
  RewritePatternSet patterns(module.getContext());
  populateAffineToStdConversionPatterns(patterns);
  llvm::erase_if(patterns.getNativePatterns(), [](const auto &pattern) {
    return !pattern->getRootKind()->getStringRef().starts_with("affine.dma_");
  });
  rewriteOps(module, std::move(patterns));
  for (auto wait : collect<memref::DmaWaitOp>(module))
    wait.erase();
  for (auto dma : collect<memref::DmaStartOp>(module))
    if (failed(copyNow(dma)))
      return failure();
  return success();
}

} // namespace rt::lower
