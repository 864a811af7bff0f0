#include "compiler/graph/online_attention.h"

#include "compiler/checks/divisions.h"
#include "compiler/graph/products.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using linalg::GenericOp;

namespace rt::graph {
namespace {

using Part = OnlineAttention::Part;

/// Skips only casts that lose nothing: a rounded score would no longer be the one that the peak is
/// taken of.
Value beforeExtension(Value value) {
  while (auto cast = value.getDefiningOp<arith::ExtFOp>())
    value = cast.getIn();
  return value;
}

Value beforeCasts(Value value) {
  while (isa_and_nonnull<arith::ExtFOp, arith::TruncFOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// The buffer whose element `value` is; null for any other value.
Value bufferBehind(GenericOp op, Value value) {
  auto argument = dyn_cast<BlockArgument>(beforeExtension(value));
  return argument && argument.getOwner() == op.getBody() ? op.getMatchingOpOperand(argument)->get()
                                                         : Value();
}

/// Whether `op` takes the larger of `buffer`'s elements and something else.
bool boundsFromBelow(GenericOp op, Value buffer) {
  Operation *bound = op.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  SmallVector<Value, 2> choices;
  if (isa_and_nonnull<arith::MaximumFOp, arith::MaxNumFOp>(bound))
    choices = bound->getOperands();
  auto choice = dyn_cast_if_present<arith::SelectOp>(bound);
  if (auto test = choice ? choice.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr) {
    using enum arith::CmpFPredicate;
    std::pair<Value, Value> larger(test.getLhs(), test.getRhs());
    const bool isLess = llvm::is_contained({OLT, OLE, ULT, ULE}, test.getPredicate());
    if (isLess)
      std::swap(larger.first, larger.second);
    if ((isLess || llvm::is_contained({OGT, OGE, UGT, UGE}, test.getPredicate())) &&
        larger.first == choice.getTrueValue() && larger.second == choice.getFalseValue())
      choices = {larger.first, larger.second};
  }
  auto isLeaf = [&](Value value) {
    Operation *source = value.getDefiningOp();
    return !source || source->getBlock() != op.getBody() || isa<arith::ConstantOp>(source);
  };
  return llvm::all_of(choices, isLeaf) &&
         llvm::any_of(choices, [&](Value value) { return bufferBehind(op, value) == buffer; });
}

class OnlineMatcher {
public:
  explicit OnlineMatcher(const Kernel &kernel) : kernel_(kernel), passed_(kernel.passed()) {}

  std::optional<OnlineAttention> match() {
    if (kernel_.parts.size() != Part::PartCount || !keepsToItself() || !matchSoftmax() ||
        !matchScores() || !matchOutputs())
      return std::nullopt;
    auto precision = [](Value buffer) {
      return std::max(32U, getElementTypeOrSelf(buffer).getIntOrFloatBitWidth());
    };
    const std::array buffers{resultOf(Part::Scores), found_.scores,
                             resultOf(Part::Peak),   found_.peak,
                             resultOf(Part::Powers), resultOf(Part::Total),
                             found_.total,           resultOf(Part::Weights),
                             resultOf(Part::Outputs)};
    auto isLikeTheRest = [&](Value buffer) {
      return isa<FloatType>(getElementTypeOrSelf(buffer)) &&
             precision(buffer) == precision(found_.scores);
    };
    return llvm::all_of(buffers, isLikeTheRest) ? std::optional(found_) : std::nullopt;
  }

private:
  GenericOp rootOf(Part part) const { return kernel_.parts[part].root(); }
  Value resultOf(Part part) const { return rootOf(part).getDpsInits().front(); }

  bool keepsToItself() const {
    const Kernel early{llvm::to_vector<1>(ArrayRef(kernel_.parts).drop_back())};
    auto isOwn = [&](Value buffer) { return kernel_.owns(buffer); };
    auto cannotFail = [](GenericOp op) {
      return llvm::all_of(op.getBody()->without_terminator(), [](Operation &nested) {
        return nested.getNumRegions() == 0 && isPure(&nested) && !checks::mayFailToDivide(&nested);
      });
    };
    return llvm::all_of(early.written(), isOwn) && llvm::all_of(passed_, isOwn) &&
           llvm::all_of(early.ops(), cannotFail);
  }

  /// The one loop besides the rows with which a part walks `buffer`.
  std::optional<unsigned> keyLoopIn(Part part, Value buffer) const {
    std::optional<unsigned> loop;
    for (Member member : kernel_.parts[part].members)
      for (OpOperand &operand : member.op->getOpOperands()) {
        if (operand.get() != buffer)
          continue;
        AffineMap map = member.mapOf(operand);
        if (map.getNumResults() != kernel_.rowLoops[part].size() + 1)
          return std::nullopt;
        loop = map.getDimPosition(map.getNumResults() - 1);
      }
    return loop;
  }

  /// Whether all that the part uses of the other parts' buffers is among `allowed`.
  bool usesOnly(ArrayRef<Member> members, ArrayRef<Value> allowed) const {
    return llvm::all_of(members, [&](Member member) {
      return llvm::all_of(member.op->getOperands(), [&](Value buffer) {
        return !passed_.contains(buffer) || llvm::is_contained(allowed, buffer);
      });
    });
  }

  Value lastResultOf(Part part) const {
    return GenericOp(kernel_.parts[part].members.back().op).getDpsInits().front();
  }

  /// Whether the part runs over rows and keys alone, and each of its ops has one result. Only a
  /// reduction may have ops around it, which see nothing of the other parts.
  bool isPlainStep(Part part, bool reduces) const {
    const FusedOps &ops = kernel_.parts[part];
    const auto rows = static_cast<int64_t>(kernel_.rowLoops[part].size());
    const Value result = lastResultOf(part);
    auto isPlain = [&](Member member) {
      return member.op.getNumDpsInits() == 1 &&
             (member.op == ops.root() || (reduces && usesOnly(member, result)));
    };
    return ops.reduces() == reduces && llvm::all_of(ops.members, isPlain) &&
           rootOf(part).getNumLoops() == rows + 1 && passed_.contains(result) &&
           cast<MemRefType>(result.getType()).getRank() == rows + (reduces ? 0 : 1);
  }

  bool isPeakOnlyBounded() const {
    const FusedOps &ops = kernel_.parts[Part::Peak];
    ArrayRef<Member> rest = ArrayRef(ops.members).drop_front(ops.rootPosition + 1);
    return rest.empty() || (rest.size() == 1 && boundsFromBelow(rest[0].op, resultOf(Part::Peak)));
  }

  Value yieldedBy(Part part) const {
    return beforeCasts(rootOf(part).getBody()->getTerminator()->getOperand(0));
  }

  bool matchSoftmax() {
    if (!isPlainStep(Part::Peak, true) || !isPlainStep(Part::Powers, false) ||
        !isPlainStep(Part::Total, true) || !isPlainStep(Part::Weights, false))
      return false;
    auto [maximum, score] = foldOf(rootOf(Part::Peak));
    auto [sum, power] = foldOf(rootOf(Part::Total));
    auto exponential = yieldedBy(Part::Powers).getDefiningOp<math::ExpOp>();
    auto quotient = yieldedBy(Part::Weights).getDefiningOp<arith::DivFOp>();
    if (!isa_and_nonnull<arith::MaximumFOp, arith::MaxNumFOp>(maximum) ||
        !isa_and_nonnull<arith::AddFOp>(sum) || !exponential || !quotient)
      return false;
    auto difference = beforeCasts(exponential.getOperand()).getDefiningOp<arith::SubFOp>();
    found_.scores = bufferBehind(rootOf(Part::Peak), score);
    found_.peak = lastResultOf(Part::Peak);
    found_.total = lastResultOf(Part::Total);
    return difference && found_.scores && found_.peak != found_.total && isPeakOnlyBounded() &&
           bufferBehind(rootOf(Part::Powers), difference.getLhs()) == found_.scores &&
           bufferBehind(rootOf(Part::Powers), difference.getRhs()) == found_.peak &&
           bufferBehind(rootOf(Part::Total), power) == resultOf(Part::Powers) &&
           bufferBehind(rootOf(Part::Weights), quotient.getLhs()) == resultOf(Part::Powers) &&
           bufferBehind(rootOf(Part::Weights), quotient.getRhs()) == found_.total;
  }

  bool matchScores() {
    GenericOp root = rootOf(Part::Scores);
    auto factors = factorsOf(root);
    if (!factors || !Kernel{{kernel_.parts[Part::Scores]}}.written().contains(found_.scores) ||
        !usesOnly(kernel_.parts[Part::Scores].members, found_.scores))
      return false;
    std::optional<unsigned> keyLoop = keyLoopIn(Part::Scores, found_.scores);
    AffineMap result = root.getMatchingIndexingMap(root.getDpsInitOperand(0));
    if (!keyLoop || result.getNumResults() != kernel_.rowLoops[Part::Scores].size() + 1)
      return false;
    auto followsKeys = [&](OpOperand *operand) {
      return root.getMatchingIndexingMap(operand).isFunctionOfDim(*keyLoop);
    };
    found_.keyLoopOfScores = *keyLoop;
    found_.queries = (*factors)[0].operand;
    found_.keys = (*factors)[1].operand;
    if (followsKeys(found_.queries))
      std::swap(found_.queries, found_.keys);
    return !followsKeys(found_.queries);
  }

  bool matchOutputs() {
    const FusedOps &part = kernel_.parts[Part::Outputs];
    GenericOp root = part.root();
    auto factors = factorsOf(root);
    std::optional<unsigned> keyLoop = keyLoopIn(Part::Outputs, resultOf(Part::Weights));
    if (!factors || !keyLoop)
      return false;
    found_.keyLoopOfOutputs = *keyLoop;
    found_.weights = (*factors)[0].operand;
    found_.values = (*factors)[1].operand;
    if (found_.weights->get() != resultOf(Part::Weights))
      std::swap(found_.weights, found_.values);
    AffineMap result = root.getMatchingIndexingMap(root.getDpsInitOperand(0));
    const llvm::SmallBitVector reduced = getUnusedDimsBitVector({result});
    ArrayRef<Member> members = part.members;
    return found_.weights->get() == resultOf(Part::Weights) && reduced.count() == 1 &&
           reduced.test(*keyLoop) && !passed_.contains(found_.values->get()) &&
           !passed_.contains(resultOf(Part::Outputs)) &&
           usesOnly(members.take_front(part.rootPosition), {}) &&
           usesOnly(members.drop_front(part.rootPosition + 1), {});
  }

  const Kernel &kernel_;
  SetVector<Value> passed_;
  OnlineAttention found_;
};

} // namespace

std::optional<OnlineAttention> matchOnlineAttention(const Kernel &kernel) {
  return OnlineMatcher(kernel).match();
}

} // namespace rt::graph
