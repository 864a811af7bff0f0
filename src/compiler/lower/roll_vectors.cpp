// Computes large vectors in loops over buffers on the stack. Unrolled, as smaller ones are, they
// would take minutes to compile, and no registers could hold them anyway.
//
//   %v = vector.transfer_read %m : vector<64x64xf32>        scf.for { scf.for { %b[i, j] = %m[..]
//   }} %e = math.exp %v                                  ==>   scf.for { scf.for { %s =
//   vector.multi_reduction <add>, %e, %zero [1]          %sums[i] += math.exp %b[i, j] }}
//
// An op that has no loops here still gets its operands as whole vectors.

#include "compiler/lower/steps.h"
#include "compiler/lower/vector_loops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::lower {
namespace {

/// Whether no lane of `vector` is asked for twice, so that it costs nothing to compute it late.
bool isReadOnce(Value vector) {
  if (!vector.hasOneUse())
    return false;
  Operation *user = *vector.user_begin();
  auto masking = dyn_cast<vector::MaskOp>(user->getParentOp());
  if ((masking ? masking->getBlock() : user->getBlock()) != vector.getParentBlock() ||
      isa<vector::BroadcastOp, vector::ContractionOp, vector::OuterProductOp>(user))
    return false;
  return StackVectors::isView(user) ? isReadOnce(user->getResult(0)) : user->getNumResults() < 2;
}

class VectorRoller {
public:
  VectorRoller(ModuleOp module, int64_t mostLanes) : vectors_(module), mostLanes_(mostLanes) {}

  void run(ModuleOp module) {
    const auto find = [&](Operation *op) {
      return hasLarge(op) ? WalkResult::interrupt() : WalkResult::advance();
    };
    if (!module.walk(find).wasInterrupted())
      return;
    SmallVector<Operation *> ops;
    module.walk<WalkOrder::PreOrder, ForwardDominanceIterator<>>([&](Operation *op) {
      if (hasLarge(op) && op->getParentOfType<FunctionOpInterface>())
        ops.push_back(op);
      return isa<vector::MaskOp>(op) ? WalkResult::skip() : WalkResult::advance();
    });
    llvm::erase_if(ops, [&](Operation *op) { return !roll(op); });
    for (Operation *op : llvm::reverse(ops)) {
      if (op->hasTrait<OpTrait::ConstantLike>() && !op->use_empty())
        continue;
      for (Value result : op->getResults())
        vectors_.restore(result);
      op->erase();
    }
    for (Value value : carried_) {
      vectors_.restore(value);
      value.setType(IntegerType::get(module.getContext(), 1));
    }
    vectors_.shareBuffers();
  }

private:
  bool isLarge(Type type) const {
    auto vector = dyn_cast<VectorType>(type);
    return vector && vector.getNumElements() > mostLanes_;
  }

  bool hasLarge(Operation *op) const {
    if (auto masking = dyn_cast<vector::MaskOp>(op);
        masking && masking.getMaskableOp() && hasLarge(masking.getMaskableOp()))
      return true;
    const auto large = [&](Type type) { return isLarge(type); };
    return llvm::any_of(op->getOperandTypes(), large) || llvm::any_of(op->getResultTypes(), large);
  }

  /// True if the op is to go.
  bool roll(Operation *op) {
    if (StackVectors::isLanewise(op)) {
      Emitter emit(op);
      for (Value result : op->getResults()) {
        vectors_.defer(result);

        if (!isLarge(result.getType()) || !(StackVectors::isView(op) || isReadOnce(result)))
          vectors_.keep(emit, result);
      }
      return true;
    }
    planCarrying(op);
    handOver(op);
    return emitVectorLoops(vectors_, op, destinationOf(op));
  }

  /// The buffer of a branch's result, if all that becomes of the op's result is to be yielded.
  Value destinationOf(Operation *op) {
    if (op->getNumResults() != 1 || !op->hasOneUse() || !isa<scf::IfOp>(op->getParentOp()))
      return nullptr;
    return (*op->user_begin())->getBlock() == op->getBlock()
               ? destinations_.lookup(&*op->use_begin())
               : nullptr;
  }

  /// Has one buffer take the place of `values`, each of which gets its lanes from one of `sources`.
  void carry(ArrayRef<OpOperand *> sources, Operation *op, ArrayRef<Value> values) {
    if (!isLarge(values.front().getType()))
      return;
    Value buffer = vectors_.newBuffer(values.front());
    owners_[buffer] = op;
    for (OpOperand *source : sources)
      destinations_[source] = buffer;
    for (Value value : values)
      vectors_.bind(value, buffer);
    llvm::append_range(carried_, values);
  }

  void planCarrying(Operation *any) {
    TypeSwitch<Operation *>(any)
        .Case([&](scf::ForOp op) {
          for (BlockArgument value : op.getRegionIterArgs())
            carry({op.getTiedLoopInit(value), op.getTiedLoopYieldedValue(value)}, op,
                  {value, op.getTiedLoopResult(value)});
        })
        .Case([&](scf::WhileOp op) {
          for (auto [i, value] : llvm::enumerate(op.getBeforeArguments()))
            carry({&op->getOpOperand(i), &op.getYieldOp()->getOpOperand(i)}, op, value);
          for (auto [i, value] : llvm::enumerate(op.getAfterArguments()))
            carry({&op.getConditionOp().getArgsMutable()[i]}, op, {value, op.getResult(i)});
        })
        .Case<scf::IfOp, scf::IndexSwitchOp, scf::ExecuteRegionOp>([&](Operation *op) {
          for (OpResult result : op->getResults()) {
            SmallVector<OpOperand *> yielded;
            for (Region &region : op->getRegions())
              for (auto yield : region.getOps<scf::YieldOp>())
                yielded.push_back(&yield->getOpOperand(result.getResultNumber()));
            carry(yielded, op, Value(result));
          }
        });
  }

  /// Copies the operands that `op` passes on, and leaves booleans that nothing reads in their
  /// place.
  void handOver(Operation *op) {
    Emitter emit(op);
    const auto passed =
        llvm::filter_to_vector(llvm::make_pointer_range(op->getOpOperands()),
                               [&](OpOperand *operand) { return destinations_.contains(operand); });
    // A loop's next values are all computed from its present ones, before any is overwritten.
    SmallVector<Value> staged;
    for (OpOperand *operand : passed) {
      Value vector = operand->get(), buffer = vectors_.bufferOf(vector);
      Value destination = destinations_.lookup(operand);
      Operation *owner = owners_.lookup(destination);
      const bool mayBeOverwritten =
          vectors_.isDeferred(vector) || (buffer != destination && owners_.lookup(buffer) == owner);
      staged.push_back(op != owner && isa<LoopLikeOpInterface>(owner) && mayBeOverwritten
                           ? vectors_.copyOf(emit, vector)
                           : nullptr);
    }
    for (auto [operand, copy] : llvm::zip_equal(passed, staged)) {
      Value destination = destinations_.lookup(operand);
      if (copy)
        forEachLane(emit, shapeOf(operand->get()), [&](ValueRange at) {
          memref::StoreOp::create(emit, memref::LoadOp::create(emit, copy, at), destination, at);
        });
      else
        vectors_.fill(emit, destination, operand->get());
      operand->set(arith::ConstantIntOp::create(emit, 0, 1));
    }
  }

  StackVectors vectors_;
  int64_t mostLanes_;
  DenseMap<OpOperand *, Value> destinations_;
  /// The loop or branch whose values a buffer carries.
  DenseMap<Value, Operation *> owners_;
  SmallVector<Value> carried_;
};

} // namespace

void rollVectors(ModuleOp module, int64_t mostLanes) {
  VectorRoller(module, mostLanes).run(module);
}

} // namespace rt::lower
