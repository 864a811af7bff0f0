#include "compiler/graph/attention.h"

#include "compiler/graph/kernels.h"
#include "compiler/graph/rewrites.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using linalg::GenericOp;

namespace rt::graph {
namespace {

constexpr int kMaxSoftmaxDepth = 12;

/// The ops between two products, with the first.
class ScoreChain {
public:
  explicit ScoreChain(GenericOp last) : last_(last) {}

  /// Whether `value` comes from a product. If so, the ops on the way are added.
  bool trace(Value value, int depth = 0) {
    auto op = value.getDefiningOp<GenericOp>();
    if (!op || op->getBlock() != last_->getBlock() || depth > kMaxSoftmaxDepth ||
        !isRewritable(op) || !isMemoryEffectFree(op))
      return false;
    if (auto [entry, isNew] = traced_.try_emplace(op, false); !isNew)
      return entry->second;
    bool reaches = reusesInputs(op);
    if (!reaches)
      for (Value operand : op.getOperands())
        reaches |= trace(operand, depth + 1);
    if (reaches)
      ops.insert(op);
    return traced_[op] = reaches;
  }

  bool isAttention() const {
    auto staysInside = [&](Operation *op) {
      return llvm::all_of(op->getUsers(),
                          [&](Operation *user) { return user == last_ || ops.contains(user); });
    };
    auto generics = llvm::map_to_vector(ops, llvm::CastTo<GenericOp>);
    return llvm::count_if(generics, reusesInputs) == 1 && llvm::any_of(generics, exponentiates) &&
           llvm::all_of(
               ops, [&](Operation *op) { return staysInside(op) && isQuietBetween(op, last_); });
  }

  SetVector<Operation *> ops;

private:
  GenericOp last_;
  DenseMap<Operation *, bool> traced_;
};

} // namespace

bool exponentiates(GenericOp op) {
  return llvm::any_of(*op.getBody(),
                      [](Operation &nested) { return isa<math::ExpOp, math::Exp2Op>(nested); });
}

void gatherAttention(GenericOp last) {
  if (!reusesInputs(last))
    return;
  for (Value input : last.getDpsInputs()) {
    ScoreChain chain(last);
    if (!chain.trace(input) || !chain.isAttention())
      continue;
    auto ops = chain.ops.takeVector();
    llvm::sort(ops, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
    for (Operation *op : ops)
      op->moveBefore(last);
    return;
  }
}

} // namespace rt::graph
