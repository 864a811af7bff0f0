// Turns loops that are mapped to a GPU's blocks and threads into launches.
//
//   scf.forall (%b) in (16) {                      gpu.launch blocks(16) threads(4) workgroup(%t) {
//     %t = memref.alloc()                            <each thread copies its share of %a to %t>
//     linalg.copy ins(%a) outs(%t)          ==>      gpu.barrier
//     scf.forall (%i) in (4) { ... } {thread}        ...
//   } {block}                                      }

#include "compiler/lower/rewriting.h"
#include "compiler/map_forall/block_level.h"
#include "compiler/map_forall/iterations.h"
#include "compiler/map_forall/passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace rt::map_forall {
namespace {

/// Within the limits of every GPU. Past them a workgroup or a thread does several iterations.
constexpr int64_t kMaxWorkgroups = 65535;
constexpr int64_t kMaxThreads = 256;
constexpr int64_t kThreadsIfUnknown = 64;

/// As many as the largest loop over threads has iterations.
int64_t threadsFor(scf::ForallOp root) {
  int64_t threads = 0;
  bool hasWorkToShare = false;
  root.walk<WalkOrder::PreOrder>([&](Operation *op) {
    hasWorkToShare |= isa<linalg::LinalgOp, memref::CopyOp>(op);
    auto loop = dyn_cast<scf::ForallOp>(op);
    if (!loop || !isOverThreads(loop))
      return WalkResult::advance();
    Block scratch;
    lower::Emitter emit(loop.getLoc(), &scratch);
    const std::optional<int64_t> count = getConstantIntValue(Iterations(emit, loop).count());
    threads =
        std::max(threads, std::clamp<int64_t>(count.value_or(kThreadsIfUnknown), 1, kMaxThreads));
    return WalkResult::skip();
  });
  if (threads != 0)
    return threads;
  return hasWorkToShare ? kThreadsIfUnknown : 1;
}

/// rt-gpu would put launches into any other.
bool isPlainFunction(func::FuncOp function) {
  const auto visit = [](Operation *op) {
    return isa<linalg::LinalgOp, memref::CopyOp, memref::AllocOp, scf::ForallOp, CallOpInterface>(
               op) ||
                   isa_and_present<gpu::GPUDialect>(op->getDialect())
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return function && !function.isExternal() && !function.walk(visit).wasInterrupted();
}

bool fitsInKernel(Operation *op, scf::ForallOp root) {
  if (auto call = dyn_cast<CallOpInterface>(op))
    return isPlainFunction(dyn_cast_if_present<func::FuncOp>(call.resolveCallable()));
  if (isa<memref::DeallocOp>(op)) {
    Operation *source = underlyingBuffer(op->getOperand(0)).getDefiningOp();
    return isAllocation(source) && root->isAncestor(source);
  }
  if (isa<gpu::BarrierOp>(op))
    return op->getParentOfType<scf::ForallOp>() == root && isOverBlocks(root);
  return !isa<memref::ReallocOp>(op) &&
         (isa<gpu::PrintfOp>(op) || !isa_and_present<gpu::GPUDialect>(op->getDialect()));
}

/// Builds the launch, and all that it needs, from a copy of the loop.
Obstacle buildLaunch(lower::Emitter &emit, scf::ForallOp loop) {
  for (Operation *op : lower::collect<Operation *>(loop))
    if (!fitsInKernel(op, loop))
      return "its '" + op->getName().getStringRef().str() + "' cannot be part of a kernel";

  Iterations blocks =
      isOverBlocks(loop) ? Iterations(emit, loop) : Iterations(emit, ArrayRef<Range>());
  const auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(emit, value);
  };
  Value one = constant(1);
  Value workgroups = emit.createOrFold<arith::MaxSIOp>(
      emit.createOrFold<arith::MinSIOp>(blocks.count(), constant(kMaxWorkgroups)), one);
  const int64_t threads = threadsFor(loop);
  auto launch = gpu::LaunchOp::create(emit, workgroups, one, one, constant(threads), one, one);
  emit.setInsertionPointToStart(&launch.getBody().front());
  blocks.share(launch.getBlockIds().x, getConstantIntValue(workgroups).value_or(kMaxWorkgroups),
               [&](ValueRange indices) {
                 if (isOverBlocks(loop))
                   lower::cloneRegion(emit, loop.getRegion(), indices);
                 else
                   emit.clone(*loop);
               });
  gpu::TerminatorOp::create(emit);
  launch.walk([](memref::DeallocOp op) { op.erase(); });
  return spreadOverThreads(launch, threads);
}

void mapToLaunch(scf::ForallOp loop) {
  lower::Emitter emit(loop);
  auto draft = scf::ExecuteRegionOp::create(emit, TypeRange());
  Block *ops = emit.createBlock(&draft.getRegion());
  if (const Obstacle obstacle = buildLaunch(emit, loop)) {
    emitWarning(loop.getLoc()) << "this scf.forall runs on the host: " << *obstacle;
    loop.walk([](scf::ForallOp inner) { inner.removeMappingAttr(); });
  } else {
    loop->getBlock()->getOperations().splice(loop->getIterator(), ops->getOperations());
    loop.erase();
  }
  draft.erase();
}

} // namespace

void mapToLaunches(ModuleOp module) {
  SmallVector<scf::ForallOp> loops;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto loop = dyn_cast<scf::ForallOp>(op);
    const bool isMapped =
        loop && loop.getNumResults() == 0 && (isOverBlocks(loop) || isOverThreads(loop));
    if (isMapped)
      loops.push_back(loop);
    return isMapped || isa<gpu::LaunchOp, gpu::GPUModuleOp>(op) ? WalkResult::skip()
                                                                : WalkResult::advance();
  });
  llvm::for_each(loops, mapToLaunch);
}

} // namespace rt::map_forall
