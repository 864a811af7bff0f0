// There is one memory and launches run in order, so of the host's gpu ops only launches are needed.
//
//   %b, %t = gpu.alloc async [%s] ()         %b = memref.alloc()
//   %u = gpu.memcpy async [%t] %b, %a  ==>   memref.copy %a, %b
//   gpu.wait [%u]

#include "compiler/emulate/passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::emulate {
namespace {

bool isToken(Type type) { return isa<gpu::AsyncTokenType>(type); }

/// Puts a copy with no tokens before `launch`.
template <typename LaunchT>
void addSynchronousCopy(OpBuilder &builder, LaunchT launch) {
  launch.getAsyncDependenciesMutable().clear();
  Operation *copy = builder.insert(
      Operation::create(launch.getLoc(), launch->getName(), TypeRange(), launch->getOperands(),
                        launch->getDiscardableAttrDictionary(), launch->getPropertiesStorage(),
                        BlockRange(), launch->getNumRegions()));
  for (auto [to, from] : llvm::zip_equal(copy->getRegions(), launch->getRegions()))
    to.takeBody(from);
}

void rewrite(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  TypeSwitch<Operation *>(op)
      .Case([&](gpu::AllocOp alloc) {
        alloc.getMemref().replaceAllUsesWith(memref::AllocOp::create(
            builder, alloc.getType(), alloc.getDynamicSizes(), alloc.getSymbolOperands()));
      })
      .Case([&](gpu::DeallocOp free) { memref::DeallocOp::create(builder, free.getMemref()); })
      .Case([&](gpu::MemcpyOp copy) {
        memref::CopyOp::create(builder, copy.getSrc(), copy.getDst());
      })
      .Case([&](gpu::MemsetOp fill) {
        linalg::FillOp::create(builder, ValueRange{fill.getValue()}, ValueRange{fill.getDst()});
      })
      .Case<gpu::LaunchOp, gpu::LaunchFuncOp>(
          [&](auto launch) { addSynchronousCopy(builder, launch); });
  // A token may be carried by a loop or a call, where a boolean takes its place.
  for (Value result : op->getResults())
    if (!result.use_empty())
      result.replaceAllUsesWith(arith::ConstantIntOp::create(builder, 1, 1));
  op->erase();
}

bool needsRewrite(Operation *op) {
  if (isa<gpu::LaunchOp, gpu::LaunchFuncOp>(op))
    return op->getNumResults() != 0 || llvm::any_of(op->getOperandTypes(), isToken);
  return isa<gpu::AllocOp, gpu::DeallocOp, gpu::MemcpyOp, gpu::MemsetOp, gpu::WaitOp,
             gpu::HostRegisterOp, gpu::HostUnregisterOp, gpu::SetDefaultDeviceOp>(op);
}

void turnTokensIntoBooleans(ModuleOp module) {
  AttrTypeReplacer replacer;
  replacer.addReplacement(
      [](gpu::AsyncTokenType type) -> Type { return IntegerType::get(type.getContext(), 1); });
  module.getBody()->walk([&](Operation *op) {
    replacer.replaceElementsIn(op, /*replaceAttrs=*/isa<FunctionOpInterface>(op),
                               /*replaceLocs=*/false, /*replaceTypes=*/true);
  });
}

struct NormalizeGpuOpsPass : PassWrapper<NormalizeGpuOpsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(NormalizeGpuOpsPass)
  StringRef getArgument() const override { return "rt-normalize-gpu-ops"; }

  void runOnOperation() override {
    SmallVector<Operation *> ops;
    bool otherAsyncOps = false;
    getOperation().walk([&](Operation *op) {
      if (needsRewrite(op))
        ops.push_back(op);
      else if (isa<gpu::AsyncOpInterface>(op) && !isa<gpu::LaunchOp, gpu::LaunchFuncOp>(op))
        otherAsyncOps = true;
    });
    // The others, of the sparse libraries, need their tokens until rt-lower names them.
    if (ops.empty() || otherAsyncOps)
      return markAllAnalysesPreserved();
    // Backwards, so that a token's users are gone before it is.
    llvm::for_each(llvm::reverse(ops), rewrite);
    turnTokensIntoBooleans(getOperation());
  }
};

} // namespace

std::unique_ptr<Pass> createNormalizeGpuOpsPass() {
  return std::make_unique<NormalizeGpuOpsPass>();
}

} // namespace rt::emulate
