// One-Shot Bufferize takes time cubic in the number of tensors that share a buffer, so a long chain
// of updates is cut into pieces that it sees apart:
//
//   %t24 = tensor.insert %x into %t23[%i]
//   %b = bufferization.to_buffer %t24
//   %u = bufferization.to_tensor %b restrict writable      // replaces %t24
//
// That costs nothing, but is only right if %t24 is the last name of its buffer. Any other chain is
// cut far less often, by a copy.
#include "compiler/memory/tensor_rewrites.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::bufferization;

namespace rt {
namespace {

constexpr int kUpdatesBeforeHandOver = 16;
constexpr int kUpdatesBeforeCopy = 128;

MemRefType plainBufferType(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return MemRefType::get(type.getShape(), type.getElementType());
}

/// Whether the result has a buffer with another layout or memory space than a hand-over gives it.
bool hasUnusualBuffer(OpResult result) {
  if (auto toTensor = dyn_cast<ToTensorOp>(result.getOwner()))
    return !isa<RankedTensorType>(result.getType()) ||
           toTensor.getBuffer().getType() != plainBufferType(result);
  auto allocation = dyn_cast<AllocTensorOp>(result.getOwner());
  return allocation && allocation.getMemorySpace();
}

/// The tensors whose buffer `result` may share.
SmallVector<Value> possibleAliases(OpResult result) {
  Operation *op = result.getOwner();
  if (OpOperand *updated = updatedOperand(result); updated && !isa<scf::ForOp>(op))
    return {updated->get()};
  if (isa<AllocTensorOp, tensor::PadOp>(op))
    return {};
  SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return llvm::filter_to_vector(used, [](Value value) { return isTensor(value.getType()); });
}

/// Follows one block's tensors in order, in families that may share a buffer.
class ChainCutter {
public:
  ChainCutter(Block &block, bool ownsArguments) {
    for (BlockArgument argument : block.getArguments())
      if (isTensor(argument.getType()))
        found(argument, /*pinned=*/!ownsArguments);
    for (Operation &op : llvm::make_early_inc_range(block))
      visit(&op);
  }

private:
  struct Family {
    size_t parent;
    int64_t usesToCome;
    /// The buffer is known outside the block.
    bool pinned;
  };
  struct Member {
    size_t family;
    int updates;
  };

  Member &found(Value tensor, bool pinned) {
    families.push_back({families.size(), static_cast<int64_t>(tensor.getNumUses()), pinned});
    return members[tensor] = {families.size() - 1, 0};
  }

  Family &familyOf(const Member &member) {
    size_t root = member.family;
    while (families[root].parent != root)
      root = families[root].parent;
    return families[root];
  }

  void visit(Operation *op) {
    op->walk([&](Operation *user) {
      for (Value operand : user->getOperands())
        if (auto member = members.find(operand); member != members.end())
          --familyOf(member->second).usesToCome;
    });
    auto tensors = llvm::filter_to_vector(op->getResults(),
                                          [](Value result) { return isTensor(result.getType()); });
    for (OpResult result : tensors)
      join(result);
    // To hand over a view would count as a write to its source.
    if (isa<DestinationStyleOpInterface, scf::ForOp, func::CallOp>(op))
      for (OpResult result : tensors)
        if (isa<RankedTensorType>(result.getType()))
          cutIfLong(result);
  }

  void join(OpResult result) {
    Member &member = found(result, hasUnusualBuffer(result));
    for (Value alias : possibleAliases(result)) {
      auto relative = members.find(alias);
      Family &own = familyOf(member);
      if (relative == members.end()) {
        own.pinned = true;
        continue;
      }
      member.updates = std::max(member.updates, relative->second.updates + 1);
      if (Family &other = familyOf(relative->second); &other != &own) {
        other.usesToCome += own.usesToCome;
        other.pinned |= own.pinned;
        own.parent = other.parent;
      }
    }
  }

  void cutIfLong(OpResult result) {
    const Member member = members.at(result);
    Family &family = familyOf(member);
    const auto uses = static_cast<int64_t>(result.getNumUses());
    const bool isLastName = !family.pinned && family.usesToCome == uses;
    if (member.updates < (isLastName ? kUpdatesBeforeHandOver : kUpdatesBeforeCopy))
      return;
    family.usesToCome -= uses;

    ImplicitLocOpBuilder builder(result.getLoc(), result.getContext());
    builder.setInsertionPointAfterValue(result);
    auto type = cast<RankedTensorType>(result.getType());
    Value next;
    if (isLastName)
      next = ToTensorOp::create(builder, type,
                                ToBufferOp::create(builder, plainBufferType(result), result),
                                /*restrict=*/true, /*writeable=*/true);
    else
      next = copyTensor(builder, result);
    result.replaceAllUsesExcept(next, result.getOwner()->getNextNode());
    found(next, /*pinned=*/false);
  }

  std::vector<Family> families;
  DenseMap<Value, Member> members;
};

} // namespace

void cutUpdateChains(func::FuncOp function, bool isCalled) {
  function.walk([&](Block *block) {
    ChainCutter(*block, /*ownsArguments=*/!isCalled && block == &function.front());
  });
}

} // namespace rt
