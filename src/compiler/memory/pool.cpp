// Frees buffers whose last use is only known at run time: those that loops carry, branches choose
// or callees return.
//
// A short list on the stack holds the blocks that were allocated and not yet freed. Before each
// allocation, and wherever a value dies, a sweep frees those that no live value points at. So the
// list never holds more blocks than there are live values, and no loop or branch has to change.
//
//   scf.for ... iter_args(%old = %init) {          scf.for ... iter_args(%old = %init) {
//                                                    sweep, keeping %old
//     %new = memref.alloc(%n)                 =>     %new = memref.alloc(%n); add it to the list
//     scf.yield %new                                 scf.yield %new
#include "compiler/memory/placement.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace rt {
namespace {

Value addressOf(ImplicitLocOpBuilder &builder, Value buffer) {
  return memref::ExtractAlignedPointerAsIndexOp::create(builder, buffer);
}

Value differsFromAll(ImplicitLocOpBuilder &builder, Value buffer, ArrayRef<Value> others) {
  Value differs = arith::ConstantIntOp::create(builder, 1, 1);
  for (Value other : others)
    differs = builder.createOrFold<arith::AndIOp>(
        arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, addressOf(builder, buffer),
                              addressOf(builder, other)),
        differs);
  return differs;
}

class BlockList {
public:
  BlockList(Region &task, Value sample, int64_t capacity)
      : builder(ImplicitLocOpBuilder::atBlockBegin(sample.getLoc(), &task.front())),
        blockType(MemRefType::get({}, getElementTypeOrSelf(sample))) {
    blocks = memref::AllocaOp::create(builder, MemRefType::get({capacity}, blockType));
    count = memref::AllocaOp::create(builder, MemRefType::get({}, builder.getIndexType()));
    zero = arith::ConstantIndexOp::create(builder, 0);
    one = arith::ConstantIndexOp::create(builder, 1);
    memref::StoreOp::create(builder, zero, count);
  }

  /// Lists the block behind `buffer` where that is defined, unless it is one of `known`.
  void adopt(Value buffer, ArrayRef<Value> known) {
    builder.setInsertionPointAfterValue(buffer);
    if (!known.empty())
      builder.setInsertionPointToStart(
          scf::IfOp::create(builder, differsFromAll(builder, buffer, known)).thenBlock());
    append(memref::ReinterpretCastOp::create(builder, blockType, buffer, int64_t{0},
                                             ArrayRef<int64_t>(), ArrayRef<int64_t>()));
  }

  void sweepBefore(Operation *op, ArrayRef<Value> kept) {
    builder.setInsertionPoint(op);
    Value listed = memref::LoadOp::create(builder, count);
    memref::StoreOp::create(builder, zero, count);
    auto loop = scf::ForOp::create(builder, zero, listed, one);
    builder.setInsertionPointToStart(loop.getBody());
    Value block = memref::LoadOp::create(builder, blocks, loop.getInductionVar());
    if (!kept.empty()) {
      auto unneeded = scf::IfOp::create(builder, differsFromAll(builder, block, kept),
                                        /*withElseRegion=*/true);
      builder.setInsertionPointToStart(unneeded.elseBlock());
      append(block);
      builder.setInsertionPointToStart(unneeded.thenBlock());
    }
    memref::DeallocOp::create(builder, block);
  }

private:
  void append(Value block) {
    Value position = memref::LoadOp::create(builder, count);
    memref::StoreOp::create(builder, block, blocks, position);
    memref::StoreOp::create(builder, arith::AddIOp::create(builder, position, one), count);
  }

  ImplicitLocOpBuilder builder;
  MemRefType blockType;
  Value blocks, count, zero, one;
};

/// The buffers that a call's result may turn out to be, instead of a new one.
SmallVector<Value> knownAlternatives(const Carrier &owner) {
  SmallVector<Value> known;
  auto result = cast<OpResult>(owner.value);
  for (const Carrier *source : owner.sources) {
    auto twin = dyn_cast<OpResult>(source->value);
    if (!twin || twin.getOwner() != result.getOwner() ||
        twin.getResultNumber() < result.getResultNumber())
      known.push_back(source->value);
  }
  return known;
}

} // namespace

void emitPool(Region &task, const Pool &pool, const Lifetimes &lifetimes) {
  llvm::MapVector<Operation *, int64_t> adoptedAt;
  for (const Carrier *owner : pool.owners)
    ++adoptedAt[owner->value.getDefiningOp()];

  llvm::MapVector<Operation *, SmallVector<Value>> sweeps;
  for (Operation *op : llvm::make_first_range(adoptedAt))
    sweeps.try_emplace(op);
  for (const Carrier *holder : pool.holders)
    for (Operation *user : lifetimes.lastUsers(*holder))
      if (user != &user->getBlock()->back())
        sweeps.try_emplace(lifetimes.opAfter(user));
  for (Operation *exit : exitsOf(task))
    sweeps.try_emplace(exit);

  int64_t capacity = 0;
  for (auto &[op, kept] : sweeps) {
    for (const Carrier *holder : pool.holders)
      if (lifetimes.isLiveBefore(*holder, op))
        kept.push_back(holder->value);
    if (int64_t adopted = adoptedAt.lookup(op))
      capacity = std::max<int64_t>(capacity, kept.size() + adopted);
  }

  BlockList list(task, pool.owners.front()->value, capacity);
  for (auto &[op, kept] : sweeps)
    list.sweepBefore(op, kept);
  for (const Carrier *owner : pool.owners)
    list.adopt(owner->value, knownAlternatives(*owner));
}

} // namespace rt
