// rt-gpu: maps each kernel to a grid of workgroups.
//
//   linalg.add ins(%a, %b) outs(%c)    ==>    call @rt.map(%a, %b, %c), which holds a gpu.launch

#include "compiler/cpu/generator.h"
#include "compiler/device/target.h"
#include "compiler/gpu/kernels.h"
#include "compiler/map_forall/passes.h"
#include "compiler/stages.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace rt::codegen::grid {
namespace {

StringRef emitKernel(const KernelBody &body) {
  const Formula &formula = body.parts.front();
  if (emitAttention(body))
    return "attention";
  if (body.parts.size() > 1) {
    emitRows(body);
    return "rows";
  }
  if (!body.kernel.parts.front().reduces()) {
    emitMap(body.emit, formula);
    return "map";
  }
  if (emitContraction(body))
    return "contraction";
  emitReduction(body.emit, formula);
  return "reduction";
}

constexpr Generator kGenerator{Addressing::Memrefs, emitKernel};

/// Warns of the first op that keeps `kernel` off the device, if there is one.
bool staysOnHost(const graph::Kernel &kernel, const device::Target &target) {
  return llvm::any_of(kernel.ops(), [&](linalg::GenericOp op) {
    WalkResult result = op.getBody()->walk([&](Operation *nested) {
      std::optional<std::string> obstacle = target.obstacleIn(nested);
      if (!obstacle)
        return WalkResult::advance();
      emitWarning(nested->getLoc())
          << "the linalg op around '" << nested->getName() << "' runs on the host: " << *obstacle;
      return WalkResult::interrupt();
    });
    return result.wasInterrupted();
  });
}

WalkResult emitGpuKernels(ModuleOp module) {
  std::unique_ptr<device::Target> target = device::targetOf(module);
  SmallVector<linalg::GenericOp> ops = generalizeHostOps(module, /*minCopied=*/0);
  for (Operation *op : ops)
    if (target && failed(device::refuseUnsupportedTypes(op, *target)))
      return WalkResult::interrupt();
  DenseSet<Operation *> inKernels;
  const graph::Fusion fusion =
      Settings::of(module).strictFp ? graph::Fusion::Rows : graph::Fusion::OnlineAttention;
  outlineKernels(module, ops, fusion, [&](const graph::Kernel &kernel) {
    inKernels.insert_range(kernel.ops());
    return target && staysOnHost(kernel, *target) ? cpu::generatorFor(kernel) : &kGenerator;
  });
  for (Operation *op : ops)
    if (target && !inKernels.contains(op))
      emitWarning(op->getLoc(), "this linalg op runs on the host: a kernel needs linear indexing "
                                "maps, plain element types and a body with no side effects");
  return WalkResult::advance();
}

struct EmitGpuKernelsPass : PassWrapper<EmitGpuKernelsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(EmitGpuKernelsPass)
  StringRef getArgument() const override { return "rt-emit-gpu-kernels"; }
  void runOnOperation() override {
    map_forall::mapToLaunches(getOperation());
    if (getOperation().walk(emitGpuKernels).wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace rt::codegen::grid

void rt::addGpuStage(OpPassManager &passes) {
  addBufferizeStep(passes);
  passes.addPass(std::make_unique<codegen::grid::EmitGpuKernelsPass>());
}
