// Turns each launch into a parallel loop over its workgroups, which rt-lower then treats as any
// other code.
//
//   gpu.launch blocks(%b) threads(%t) workgroup(%shared) { ... }
//     ==>  scf.parallel (%b) { %shared = memref.alloca(); scf.for %t { ... } }

#include "artifact/abi.h"
#include "compiler/device/buffers.h"
#include "compiler/emulate/device_functions.h"
#include "compiler/emulate/grid.h"
#include "compiler/emulate/passes.h"
#include "compiler/emulate/workgroup.h"
#include "compiler/lower/rewriting.h"
#include "compiler/settings.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using rt::lower::collect;
using rt::lower::Emitter;
using rt::lower::replace;

namespace rt::emulate {
namespace {

/// A thread's ids are no longer valid as an affine op's symbols once they come from a loop.
LogicalResult lowerAffineOps(Operation *kernel) {
  RewritePatternSet patterns(kernel->getContext());
  populateAffineToStdConversionPatterns(patterns);
  populateAffineToVectorConversionPatterns(patterns);
  ConversionTarget target(*kernel->getContext());
  target.markUnknownOpDynamicallyLegal(
      [](Operation *op) { return !isa_and_present<affine::AffineDialect>(op->getDialect()); });
  target.addLegalOp<affine::AffineDelinearizeIndexOp, affine::AffineLinearizeIndexOp>();
  return applyPartialConversion(kernel, target, std::move(patterns));
}

/// A kernel that shuffles among more lanes than the target has is meant for a wider GPU.
int64_t lanesOf(Operation *kernel) {
  constexpr int64_t kWidest = 64;
  int64_t lanes = Settings::of(kernel).subgroupSize;
  const auto fit = [&](int64_t width) {
    while (lanes < std::min(width, kWidest))
      lanes *= 2;
  };
  kernel->walk([&](gpu::ShuffleOp op) { fit(getConstantIntValue(op.getWidth()).value_or(0)); });
  kernel->walk([&](gpu::RotateOp op) { fit(op.getWidth()); });
  return lanes;
}

void runInOrder(scf::ParallelOp loop) {
  Emitter emit(loop);
  scf::buildLoopNest(emit, loop.getLoc(), loop.getLowerBound(), loop.getUpperBound(),
                     loop.getStep(), [&](OpBuilder &builder, Location, ValueRange ids) {
                       lower::cloneRegion(builder, loop.getRegion(), ids);
                     });
  loop.erase();
}

class Launch {
public:
  template <typename LaunchT>
  explicit Launch(LaunchT launch)
      : emit_(launch), sharedBytes_(launch.getDynamicSharedMemorySize()),
        grid_(Grid::checked(emit_, launch.getGridSizeOperandValues(),
                            launch.getBlockSizeOperandValues())) {
    if (launch.hasClusterSize())
      grid_.formClusters(
          emit_, {launch.getClusterSizeX(), launch.getClusterSizeY(), launch.getClusterSizeZ()});
  }

  void copyBody(gpu::LaunchOp launch) {
    device::sinkInto(launch, device::namesWorkgroupMemory);
    begin();
    SmallVector<Value> arguments;
    for (const Triple &values :
         {workgroup_, grid_.positionOf(emit_, thread_), grid_.counts, grid_.sizes})
      llvm::append_range(arguments, values);
    if (launch.hasClusterSize()) {
      for (auto [id, size] : llvm::zip_equal(workgroup_, grid_.clusterSizes))
        arguments.push_back(arith::DivUIOp::create(emit_, id, size));
      llvm::append_range(arguments, grid_.clusterSizes);
    }
    addMemoryAndInline(launch, arguments);
  }

  void copyBody(gpu::GPUFuncOp kernel, ValueRange arguments) {
    grid_.checkKnownSizes(emit_, kernel);
    begin();
    addMemoryAndInline(kernel, llvm::to_vector(arguments));
  }

  LogicalResult finish(DeviceInliner &inliner) {
    if (failed(inliner.inlineInto(kernel_)) || failed(refuseNestedLaunches()) ||
        failed(lowerAffineOps(kernel_)))
      return failure();
    const int64_t lanes = lanesOf(kernel_);
    grid_.answerQueries(kernel_, workgroup_, thread_, lanes);
    if (failed(placeWorkgroupMemory()))
      return failure();
    auto loop = kernel_->getParentOfType<scf::ParallelOp>();
    if (failed(runInLockstep(kernel_, thread_, grid_.threads, lanes)))
      return failure();
    if (inliner.prints(loop))
      runInOrder(loop);
    return success();
  }

private:
  /// Makes the loop, and in it the op that holds a thread's code until that is cut up.
  void begin() {
    const SmallVector<Value> zeros(3, arith::ConstantIndexOp::create(emit_, 0));
    const SmallVector<Value> ones(3, arith::ConstantIndexOp::create(emit_, 1));
    auto loop =
        scf::ParallelOp::create(emit_, zeros, llvm::to_vector(llvm::reverse(grid_.counts)), ones);
    llvm::copy(llvm::reverse(loop.getInductionVars()), workgroup_.begin());
    emit_.setInsertionPointToStart(loop.getBody());
    kernel_ = scf::ExecuteRegionOp::create(emit_, TypeRange());
    Block *body = emit_.createBlock(&kernel_->getRegion(0));
    thread_ = body->addArgument(emit_.getIndexType(), emit_.getLoc());
    emit_.setInsertionPoint(scf::YieldOp::create(emit_));
  }

  template <typename KernelT>
  void addMemoryAndInline(KernelT kernel, SmallVector<Value> arguments) {
    for (BlockArgument buffer : kernel.getWorkgroupAttributions())
      arguments.push_back(share(cast<MemRefType>(buffer.getType()), {}));
    for (BlockArgument buffer : kernel.getPrivateAttributions())
      arguments.push_back(memref::AllocaOp::create(emit_, cast<MemRefType>(buffer.getType())));
    inlineBody(emit_, kernel.getBody(), arguments, {});
  }

  Value share(MemRefType type, ValueRange sizes) {
    Emitter emit(kernel_);
    return memref::AllocaOp::create(emit, type, sizes, emit.getI64IntegerAttr(abi::kAlignment));
  }

  LogicalResult refuseNestedLaunches() {
    for (Operation *op : collect<Operation *>(kernel_))
      if (isa<gpu::LaunchOp, gpu::LaunchFuncOp>(op))
        return emitError(op->getLoc(), "a kernel cannot launch another");
    return success();
  }

  LogicalResult placeWorkgroupMemory() {
    DenseMap<Attribute, Value> named;
    for (Operation *op : collect<Operation *>(kernel_)) {
      if (isa<memref::DeallocOp>(op) && device::isInWorkgroupMemory(op->getOperand(0).getType())) {
        op->erase();
        continue;
      }
      if (!isa<memref::AllocOp, memref::AllocaOp, memref::GetGlobalOp, gpu::DynamicSharedMemoryOp>(
              op) ||
          !device::isInWorkgroupMemory(op->getResult(0).getType()))
        continue;
      auto type = cast<MemRefType>(op->getResult(0).getType());
      if (isa<memref::AllocOp, memref::AllocaOp>(op)) {
        if (!areValuesDefinedAbove(op->getOperands(), kernel_->getRegion(0)) ||
            op->getNumOperands() != type.getNumDynamicDims())
          return emitError(op->getLoc(), "the sizes of workgroup memory must be known before the "
                                         "launch");
        replace(op, share(type, op->getOperands()));
        continue;
      }
      auto global = dyn_cast<memref::GetGlobalOp>(op);
      Value &buffer = named[global ? global.getNameAttr() : Attribute(TypeAttr::get(type))];
      if (!buffer)
        buffer = global ? share(type, {}) : share(type, dynamicSharedBytes());
      replace(op, buffer);
    }
    return success();
  }

  Value dynamicSharedBytes() {
    Emitter emit(kernel_);
    if (!sharedBytes_)
      return arith::ConstantIndexOp::create(emit, 0);
    return arith::IndexCastOp::create(emit, emit.getIndexType(), sharedBytes_);
  }

  Emitter emit_;
  Value sharedBytes_;
  Grid grid_;
  Triple workgroup_;
  Operation *kernel_ = nullptr;
  Value thread_;
};

template <typename KernelT>
LogicalResult checkAttributions(KernelT kernel) {
  for (BlockArgument buffer : llvm::concat<const BlockArgument>(kernel.getWorkgroupAttributions(),
                                                                kernel.getPrivateAttributions())) {
    auto type = cast<MemRefType>(buffer.getType());
    if (!type.hasStaticShape() || type.getLayout().getAffineMap().getNumSymbols() != 0)
      return emitError(kernel.getLoc(), "a kernel's own memory needs static sizes, unlike ")
             << type;
  }
  return success();
}

LogicalResult emulate(gpu::LaunchOp op, DeviceInliner &inliner) {
  if (failed(checkAttributions(op)))
    return failure();
  Launch launch(op);
  launch.copyBody(op);
  return launch.finish(inliner);
}

LogicalResult emulate(gpu::LaunchFuncOp op, DeviceInliner &inliner) {
  auto kernel = SymbolTable::lookupNearestSymbolFrom<gpu::GPUFuncOp>(op, op.getKernel());
  if (!kernel)
    return emitError(op.getLoc()) << "the kernel " << op.getKernel()
                                  << " is not a gpu.func, so it cannot run on the CPU";
  if (failed(checkAttributions(kernel)))
    return failure();
  Launch launch(op);
  launch.copyBody(kernel, op.getKernelOperands());
  return launch.finish(inliner);
}

} // namespace

LogicalResult emulateLaunches(ModuleOp module) {
  SmallVector<Operation *> launches;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<gpu::LaunchOp, gpu::LaunchFuncOp>(op))
      launches.push_back(op);
    return isa<gpu::LaunchOp, gpu::GPUModuleOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  if (!launches.empty()) {
    moveDeviceSymbolsOut(module);
    DeviceInliner inliner(module);
    for (Operation *op : launches) {
      auto launch = dyn_cast<gpu::LaunchOp>(op);
      if (failed(launch ? emulate(launch, inliner) : emulate(cast<gpu::LaunchFuncOp>(op), inliner)))
        return failure();
      op->erase();
    }
  }
  for (auto kernels : llvm::to_vector(module.getOps<gpu::GPUModuleOp>()))
    kernels.erase();
  return success();
}

} // namespace rt::emulate
