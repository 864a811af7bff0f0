// At block level all threads compute the same values and take the same branches. They share the
// iterations of a loop over threads or of a linalg op, and leave any other write to the first.

#include "compiler/map_forall/block_level.h"

#include "compiler/dialect/rt_dialect.h"
#include "compiler/lower/rewriting.h"
#include "compiler/map_forall/iterations.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"

using namespace mlir;
using rt::lower::collect;
using rt::lower::Emitter;

namespace rt::map_forall {
namespace {

/// Buffers, as their allocations in the kernel. Null stands for all memory outside it.
struct Accesses {
  llvm::SmallDenseSet<Operation *> read, written;

  bool isEmpty() const { return read.empty() && written.empty(); }

  bool conflictWith(const Accesses &later) const {
    const auto isWritten = [&](Operation *buffer) { return written.contains(buffer); };
    return llvm::any_of(later.read, isWritten) || llvm::any_of(later.written, [&](Operation *b) {
             return isWritten(b) || read.contains(b);
           });
  }
};

Accesses accessesOf(Operation *root) {
  Accesses accesses;
  auto launch = root->getParentOfType<gpu::LaunchOp>();
  root->walk([&](Operation *op) {
    // Each thread checks for itself.
    if (isa<ir::CheckOp, cf::AssertOp>(op))
      return;
    auto described = dyn_cast<MemoryEffectOpInterface>(op);
    if (!described) {
      if (!op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() &&
          !op->hasTrait<OpTrait::IsTerminator>())
        accesses.written.insert(nullptr);
      return;
    }
    SmallVector<MemoryEffects::EffectInstance> effects;
    described.getEffects(effects);
    for (const MemoryEffects::EffectInstance &effect : effects) {
      Operation *source =
          effect.getValue() ? underlyingBuffer(effect.getValue()).getDefiningOp() : nullptr;
      if (!isAllocation(source) || !launch->isAncestor(source))
        source = nullptr;
      if (isa<MemoryEffects::Read>(effect.getEffect()))
        accesses.read.insert(source);
      else if (isa<MemoryEffects::Write>(effect.getEffect()))
        accesses.written.insert(source);
    }
  });
  return accesses;
}

/// Whether each point of the op's parallel loops has elements of its own to write.
bool hasIndependentPoints(linalg::LinalgOp op) {
  SmallVector<unsigned> parallel;
  op.getParallelDims(parallel);
  for (OpOperand &output : op.getDpsInitsMutable()) {
    AffineMap map = op.getMatchingIndexingMap(&output);
    if (!map.isProjectedPermutation() ||
        !llvm::all_of(parallel, [&](unsigned loop) { return map.isFunctionOfDim(loop); }))
      return false;
    for (OpOperand &other : op->getOpOperands())
      if (underlyingBuffer(other.get()) == underlyingBuffer(output.get()) &&
          (other.get() != output.get() || op.getMatchingIndexingMap(&other) != map))
        return false;
  }
  // Upstream's scalar form leaves a linalg.index that is in a nested region.
  return op.hasPureBufferSemantics() && llvm::all_of(*op.getBlock(), [](Operation &inner) {
           return inner.getNumRegions() == 0 && accessesOf(&inner).written.empty();
         });
}

/// Whether all threads enter the op's regions, which are then at block level too.
bool isEnteredTogether(Operation *op) {
  if (!isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::IndexSwitchOp, affine::AffineForOp,
           affine::AffineIfOp>(op))
    return false;
  const auto visit = [](Operation *inner) {
    return isa<scf::ForallOp, linalg::LinalgOp, memref::CopyOp, gpu::BarrierOp>(inner)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return op->walk(visit).wasInterrupted() || (!op->use_empty() && !accessesOf(op).written.empty());
}

class Spreader {
public:
  Spreader(gpu::LaunchOp launch, int64_t threads)
      : launch_(launch), threads_(threads), self_(launch.getThreadIds().x) {}

  Obstacle run() {
    serializeLoops([](scf::ForallOp loop) { return !isOverThreads(loop); });
    spread(launch_.getBody().front());
    serializeLoops([](scf::ForallOp) { return true; });
    SmallVector<Operation *> own;
    launch_.walk([&](Operation *op) {
      if (isAllocation(op) && !llvm::is_contained(shared_, op))
        own.push_back(op);
    });
    if (!obstacle_)
      obstacle_ = placeBuffers(launch_, shared_, gpu::AddressSpace::Workgroup);
    return obstacle_ ? obstacle_ : placeBuffers(launch_, own, gpu::AddressSpace::Private);
  }

private:
  void serializeLoops(function_ref<bool(scf::ForallOp)> isChosen) {
    IRRewriter rewriter(launch_.getContext());
    for (auto loop : collect<scf::ForallOp>(launch_))
      if (isChosen(loop) && (loop.getRank() == 0 || failed(scf::forallToForLoop(rewriter, loop))))
        obstacle_ = "a loop inside it cannot run in order";
  }

  void barrierBefore(Operation *op) {
    Emitter emit(op);
    gpu::BarrierOp::create(emit);
    unfinished_ = {};
  }

  void spread(Block &block) {
    for (Operation &op : llvm::make_early_inc_range(block.without_terminator())) {
      if (isAllocation(&op))
        shared_.push_back(&op);
      else if (isa<gpu::BarrierOp>(op))
        unfinished_ = {};
      else if (isEnteredTogether(&op))
        spreadRegions(&op);
      else
        spread(&op);
    }
  }

  /// Each region starts and ends with nothing unfinished, however often it runs.
  void spreadRegions(Operation *op) {
    if (!unfinished_.isEmpty())
      barrierBefore(op);
    for (Region &region : op->getRegions())
      for (Block &block : region) {
        spread(block);
        if (!unfinished_.isEmpty())
          barrierBefore(block.getTerminator());
      }
  }

  void spread(Operation *op) {
    const Accesses accesses = accessesOf(op);
    if (unfinished_.conflictWith(accesses))
      barrierBefore(op);
    unfinished_.read.insert_range(accesses.read);
    unfinished_.written.insert_range(accesses.written);
    if (accesses.written.empty())
      return;

    Emitter emit(op);
    if (auto copy = dyn_cast<memref::CopyOp>(op);
        copy && llvm::all_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>) &&
        underlyingBuffer(copy.getSource()) != underlyingBuffer(copy.getTarget())) {
      op = linalg::makeMemRefCopyOp(emit, op->getLoc(), copy.getSource(), copy.getTarget());
      copy.erase();
    }
    if (auto loop = dyn_cast<scf::ForallOp>(op))
      shareLoop(loop);
    else if (auto nest = dyn_cast<linalg::LinalgOp>(op); nest && hasIndependentPoints(nest))
      sharePoints(nest);
    else
      leaveToFirstThread(op);
  }

  void shareLoop(scf::ForallOp loop) {
    Emitter emit(loop);
    Iterations(emit, loop).share(self_, threads_, [&](ValueRange indices) {
      lower::cloneRegion(emit, loop.getRegion(), indices);
    });
    loop.erase();
  }

  void sharePoints(linalg::LinalgOp op) {
    Emitter emit(op);
    const SmallVector<Range> ranges = op.createLoopRanges(emit, op.getLoc());
    SmallVector<unsigned> parallel, reducing;
    op.getParallelDims(parallel);
    op.getReductionDims(reducing);
    const auto runPoint = [&](ValueRange point) {
      const OpBuilder::InsertionGuard guard(emit);
      SmallVector<Value> indices(ranges.size());
      for (auto [loop, index] : llvm::zip_equal(parallel, point))
        indices[loop] = index;
      for (unsigned loop : reducing) {
        auto steps = scf::ForOp::create(
            emit, arith::ConstantIndexOp::create(emit, 0),
            getValueOrCreateConstantIndexOp(emit, op.getLoc(), ranges[loop].size),
            arith::ConstantIndexOp::create(emit, 1));
        indices[loop] = steps.getInductionVar();
        emit.setInsertionPointToStart(steps.getBody());
      }
      if (failed(
              cast<TilingInterface>(*op).generateScalarImplementation(emit, op.getLoc(), indices)))
        obstacle_ = "a linalg op in it cannot be turned into loops";
    };
    Iterations(emit, llvm::map_to_vector(parallel, [&](unsigned loop) { return ranges[loop]; }))
        .share(self_, threads_, runPoint);
    op.erase();
  }

  void leaveToFirstThread(Operation *op) {
    if (threads_ == 1)
      return;
    if (!op->use_empty()) {
      obstacle_ = "outside its loops over threads, '" + op->getName().getStringRef().str() +
                  "' both writes memory and gives a value";
      return;
    }
    Emitter emit(op);
    Value isFirst = arith::CmpIOp::create(emit, arith::CmpIPredicate::eq, self_,
                                          arith::ConstantIndexOp::create(emit, 0));
    op->moveBefore(scf::IfOp::create(emit, isFirst).thenYield());
  }

  gpu::LaunchOp launch_;
  int64_t threads_;
  Value self_;
  /// Since the last barrier.
  Accesses unfinished_;
  SmallVector<Operation *> shared_;
  Obstacle obstacle_;
};

} // namespace

bool isOverBlocks(scf::ForallOp loop) {
  return llvm::any_of(loop.getDeviceMappingAttrs(), llvm::IsaPred<gpu::GPUBlockMappingAttr>);
}

bool isOverThreads(scf::ForallOp loop) {
  return !isOverBlocks(loop) &&
         llvm::any_of(loop.getDeviceMappingAttrs(),
                      llvm::IsaPred<gpu::GPUThreadMappingAttr, gpu::GPULaneMappingAttr,
                                    gpu::GPUWarpMappingAttr, gpu::GPUWarpgroupMappingAttr>);
}

Obstacle spreadOverThreads(gpu::LaunchOp launch, int64_t threads) {
  return Spreader(launch, threads).run();
}

} // namespace rt::map_forall
