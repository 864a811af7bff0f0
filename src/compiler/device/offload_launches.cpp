// Moves what each launch runs into one module of checked kernels, unless the device cannot run it.
//
//   gpu.launch { memref.store %x, %b[%i] }
//     ==>  call @rt.launch(%counts..., %sizes..., %x, %b), which holds an rt.launch
//          gpu.module @rt.device { gpu.func @k0_main(%x, %b {rt.written}) { rt.check ... } }

#include "compiler/checks/passes.h"
#include "compiler/device/kernel_copier.h"
#include "compiler/device/passes.h"
#include "compiler/device/records.h"
#include "compiler/device/target.h"
#include "compiler/dialect/rt_dialect.h"
#include "compiler/emulate/device_functions.h"
#include "compiler/lower/buffer_flow.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/steps.h"
#include "compiler/stages.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace rt::device {
namespace {

/// Loops are not versioned as on the host: threads that chose differently would wait at different
/// barriers.
LogicalResult addChecks(ModuleOp scratch) {
  IRRewriter rewriter(scratch.getContext());
  for (auto loop : lower::collect<scf::ForallOp>(scratch))
    if (loop.getNumResults() != 0 || failed(scf::forallToForLoop(rewriter, loop)))
      return loop.emitOpError("could not be lowered to a loop in a kernel");
  auto passes = PassManager::on<ModuleOp>(scratch.getContext(), PassManager::Nesting::Implicit);
  passes.enableVerifier(false);
  passes.addPass(checks::createExposeAffinePass());
  passes.addPass(checks::createCheckElementsPass());
  passes.addPass(createConvertLinalgToLoopsPass());
  passes.addPass(createLowerAffinePass());
  return success(succeeded(passes.run(scratch)) && succeeded(lower::lowerChecks(scratch)));
}

std::optional<Obstacle> obstacleIn(gpu::GPUFuncOp kernel, const Target &target) {
  std::optional<Obstacle> obstacle;
  kernel.getBody().walk([&](Operation *op) {
    if (!isa<ir::CheckOp>(op))
      if (std::optional<std::string> why = target.obstacleIn(op))
        obstacle = Obstacle{op->getLoc(), *why};
    return obstacle ? WalkResult::interrupt() : WalkResult::advance();
  });
  return obstacle;
}

/// Warns of those that stay on the host, and forgets them.
void dropObstructed(SmallVector<KernelCopy> &copies) {
  llvm::erase_if(copies, [](KernelCopy &copy) {
    if (!copy.obstacle)
      return false;
    emitWarning(copy.obstacle->loc) << "this kernel runs on the host: " << copy.obstacle->what;
    if (copy.kernel)
      copy.kernel.erase();
    return true;
  });
}

void markWrittenArguments(gpu::GPUModuleOp kernels) {
  for (auto kernel : kernels.getOps<gpu::GPUFuncOp>())
    kernel->removeAttr(kKernelAttr);
  const lower::BufferFlow flow(kernels);
  for (auto kernel : kernels.getOps<gpu::GPUFuncOp>())
    for (const unsigned position : llvm::seq(kernel.getNumArguments()))
      if (flow.mayBeWritten(kernel.getArgument(position)))
        kernel.setArgAttr(position, kWrittenAttr, UnitAttr::get(kernel.getContext()));
}

SmallVector<Operation *> launchesOf(ModuleOp module) {
  SmallVector<Operation *> launches;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<gpu::LaunchOp, gpu::LaunchFuncOp>(op) && op->getParentOfType<FunctionOpInterface>())
      launches.push_back(op);
    return isa<gpu::LaunchOp, gpu::GPUModuleOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  return launches;
}

} // namespace

LogicalResult offloadLaunches(ModuleOp module) {
  const std::unique_ptr<Target> target = targetOf(module);
  if (!target)
    return success();
  OwningOpRef<ModuleOp> scratch = ModuleOp::create(module.getLoc());
  (*scratch)->setDiscardableAttrs(module->getDiscardableAttrDictionary());
  lower::Emitter emit(module.getLoc(), scratch->getBody());
  auto kernels = gpu::GPUModuleOp::create(emit, "rt.device");
  kernels->setAttr(kOffloadedAttr, emit.getUnitAttr());

  // This also hides from the host the functions that only a kernel can call.
  emulate::DeviceInliner inliner(module);
  for (Operation *launch : launchesOf(module))
    if (failed(inliner.inlineInto(launch)))
      return failure();

  KernelCopier copier(module, kernels);
  SmallVector<KernelCopy> copies = llvm::map_to_vector(launchesOf(module), [&](Operation *op) {
    auto launch = dyn_cast<gpu::LaunchOp>(op);
    return launch ? copier.copy(launch) : copier.copy(cast<gpu::LaunchFuncOp>(op));
  });
  if (failed(refuseUnsupportedTypes(kernels, *target)))
    return failure();
  dropObstructed(copies);
  if (failed(addChecks(*scratch)))
    return failure();
  for (KernelCopy &copy : copies)
    copy.obstacle = obstacleIn(copy.kernel, *target);
  dropObstructed(copies);
  if (copies.empty())
    return success();

  markWrittenArguments(kernels);
  SymbolTable symbols(module);
  for (auto [number, copy] : llvm::enumerate(copies))
    replaceWithStub(copy.site, copy.kernel, static_cast<int64_t>(number), symbols);
  kernels->remove();
  symbols.insert(kernels);
  return success();
}

} // namespace rt::device
