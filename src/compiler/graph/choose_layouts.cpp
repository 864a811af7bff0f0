// Stores the images between convolutions with their channels innermost, whatever order the program
// names. Only indexing maps and slices change; a transposition is left only where an image enters
// or leaves, and there it joins a kernel that runs anyway.
//
//   %a = conv ... -> tensor<64x56x56xf32>            %a = conv ... -> tensor<56x56x64xf32>
//   %b = conv ins(%a) maps [(c, h + i, w + j)]  ==>  %b = conv ins(%a) maps [(h + i, w + j, c)]

#include "compiler/graph/kernels.h"
#include "compiler/graph/overlap.h"
#include "compiler/graph/rewrites.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <deque>

using namespace mlir;
using linalg::GenericOp;

namespace rt::graph {
namespace {

/// Fewer channels than this do not fill a cache line or a vector.
constexpr int64_t kMinChannels = 8;

/// Tensors that will share a buffer, and so a layout.
struct Family {
  SmallVector<Value> members;
  bool isFixed = false;
  std::optional<unsigned> innermost;
};

bool keepsRank(Operation *op) {
  return cast<ShapedType>(op->getOperand(0).getType()).getRank() ==
         cast<ShapedType>(op->getResult(0).getType()).getRank();
}

bool canPermute(Operation *op) {
  if (auto size = dyn_cast<tensor::DimOp>(op))
    return size.getConstantIndex().has_value();
  if (!isRewritable(op))
    return false;
  if (isa<tensor::InsertSliceOp, tensor::ExtractSliceOp, tensor::CastOp>(op))
    return isa<RankedTensorType>(op->getResult(0).getType()) && keepsRank(op);
  return isa<GenericOp, tensor::EmptyOp>(op);
}

/// The result that shares the operand's buffer, or null.
Value resultInPlaceOf(OpOperand &operand) {
  Operation *op = operand.getOwner();
  if (auto updating = dyn_cast<DestinationStyleOpInterface>(op))
    return updating.isDpsInit(&operand) ? updating.getTiedOpResult(&operand) : Value();
  return isa<tensor::ExtractSliceOp, tensor::CastOp>(op) && operand.getOperandNumber() == 0
             ? op->getResult(0)
             : Value();
}

/// The operand through which a convolution slides its window, or null.
OpOperand *imageOf(GenericOp op) {
  if (op.getNumDpsInputs() != 2 || !reusesInputs(op))
    return nullptr;
  for (OpOperand *input : op.getDpsInputOperands())
    if (llvm::any_of(op.getMatchingIndexingMap(input).getResults(),
                     llvm::IsaPred<AffineBinaryOpExpr>))
      return input;
  return nullptr;
}

class LayoutChooser {
public:
  explicit LayoutChooser(func::FuncOp function) : function_(function) {}

  void run() {
    auto convolutions = llvm::filter_to_vector(rewritableOps(function_), imageOf);
    for (GenericOp op : convolutions) {
      AffineMap result = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
      preferChannel(*imageOf(op), [&](unsigned loop) { return !result.isFunctionOfDim(loop); });
    }
    spread();
    for (GenericOp op : convolutions) {
      AffineMap image = op.getMatchingIndexingMap(imageOf(op));
      preferChannel(*op.getDpsInitOperand(0),
                    [&](unsigned loop) { return !image.isFunctionOfDim(loop); });
    }
    spread();
    permuteAll();
  }

private:
  Family &familyOf(Value first) {
    if (Family *known = familyOfValue_.lookup(first))
      return *known;
    Family &family = families_.emplace_back();
    auto add = [&](Value value) {
      if (value && familyOfValue_.try_emplace(value, &family).second)
        family.members.push_back(value);
    };
    add(first);
    for (size_t i = 0; i < family.members.size(); ++i) {
      Value value = family.members[i];
      Operation *source = value.getDefiningOp();
      if (!source || !canPermute(source))
        family.isFixed = true;
      else
        for (OpOperand &operand : source->getOpOperands())
          if (resultInPlaceOf(operand) == value)
            add(operand.get());
      for (OpOperand &use : value.getUses())
        if (canPermute(use.getOwner()))
          add(resultInPlaceOf(use));
        else
          family.isFixed = true;
    }
    return family;
  }

  void prefer(Value value, unsigned dimension) {
    Family &family = familyOf(value);
    if (family.isFixed || family.innermost)
      return;
    family.innermost = dimension;
    decided_.push_back(&family);
  }

  void preferChannel(OpOperand &operand, function_ref<bool(unsigned)> isChannel) {
    auto op = cast<GenericOp>(operand.getOwner());
    AffineMap map = op.getMatchingIndexingMap(&operand);
    for (unsigned dimension : llvm::reverse(llvm::seq(map.getNumResults()))) {
      auto loop = dyn_cast<AffineDimExpr>(map.getResult(dimension));
      int64_t size = op.getShape(&operand)[dimension];
      if (loop && isChannel(loop.getPosition()) &&
          (ShapedType::isDynamic(size) || size >= kMinChannels))
        return prefer(operand.get(), dimension);
    }
  }

  /// Gives the other operands of each op the layout that lets it run without transposing.
  void spread() {
    for (; !decided_.empty(); decided_.pop_front())
      for (Value value : decided_.front()->members)
        for (OpOperand &use : value.getUses())
          spreadFrom(use, *decided_.front()->innermost);
  }

  void spreadFrom(OpOperand &use, unsigned innermost) {
    if (auto insert = dyn_cast<tensor::InsertSliceOp>(use.getOwner())) {
      prefer(insert.getSource(), innermost);
      return prefer(insert.getDest(), innermost);
    }
    auto op = dyn_cast<GenericOp>(use.getOwner());
    if (!op || reusesInputs(op))
      return;
    AffineExpr loop = op.getMatchingIndexingMap(&use).getResult(innermost);
    for (OpOperand &other : op->getOpOperands())
      if (auto dimension = op.getMatchingIndexingMap(&other).getResultPosition(loop))
        prefer(other.get(), *dimension);
  }

  /// For each new dimension, the old one. Empty if nothing moves.
  SmallVector<int64_t> orderOf(Value value) const {
    Family *family = familyOfValue_.lookup(value);
    if (!family || !family->innermost)
      return {};
    auto order = llvm::to_vector(llvm::seq(cast<ShapedType>(value.getType()).getRank()));
    if (order.back() == *family->innermost)
      return {};
    std::rotate(order.begin() + *family->innermost, order.begin() + *family->innermost + 1,
                order.end());
    return order;
  }

  /// An inserted tensor is copied anyway, and may be transposed on its way.
  void matchDestination(tensor::InsertSliceOp insert) {
    if (orderOf(insert.getSource()) == orderOf(insert.getDest()))
      return;
    ImplicitLocOpBuilder builder(insert.getLoc(), insert);
    Value room = tensor::EmptyOp::create(builder, insert.getMixedSizes(),
                                         insert.getSourceType().getElementType());
    AffineMap same = builder.getMultiDimIdentityMap(insert.getSourceType().getRank());
    auto copy = GenericOp::create(
        builder, room.getType(), ValueRange(insert.getSource()), room, ArrayRef{same, same},
        SmallVector<utils::IteratorType>(same.getNumDims(), utils::IteratorType::parallel),
        [](OpBuilder &body, Location loc, ValueRange elements) {
          linalg::YieldOp::create(body, loc, elements.front());
        });
    copy->setAttr(kApartAttr, builder.getUnitAttr());
    insert.getSourceMutable().set(copy.getResult(0));
    Family *family = familyOfValue_.lookup(insert.getDest());
    familyOfValue_[room] = family;
    familyOfValue_[copy.getResult(0)] = family;
  }

  void permuteAll() {
    if (families_.empty())
      return;
    function_.walk([&](tensor::InsertSliceOp insert) { matchDestination(insert); });
    // Users come first, while the values that they name are still the old ones.
    SmallVector<Operation *> ops;
    function_.walk([&](Operation *op) { ops.push_back(op); });
    for (Operation *op : llvm::reverse(ops))
      permute(op);
  }

  void permuteMaps(GenericOp op) {
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    for (auto [map, operand] : llvm::zip_equal(maps, op.getOperands()))
      if (SmallVector<int64_t> order = orderOf(operand); !order.empty())
        map = map.getSubMap(SmallVector<unsigned>(order.begin(), order.end()));
    op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
  }

  void permute(Operation *op) {
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    if (auto size = dyn_cast<tensor::DimOp>(op)) {
      if (SmallVector<int64_t> order = orderOf(size.getSource()); !order.empty())
        size.getIndexMutable().set(arith::ConstantIndexOp::create(
            builder, llvm::find(order, size.getConstantIndex()) - order.begin()));
      return;
    }
    if (auto generic = dyn_cast<GenericOp>(op))
      permuteMaps(generic);
    for (Value result : op->getResults()) {
      SmallVector<int64_t> order = orderOf(result);
      if (order.empty())
        continue;
      auto type = cast<RankedTensorType>(result.getType());
      type = type.clone(applyPermutation(type.getShape(), order));
      if (Operation *rebuilt = rebuild(builder, op, type, order)) {
        op->replaceAllUsesWith(rebuilt);
        familyOfValue_.erase(result);
        return op->erase();
      }
      result.setType(type);
    }
  }

  /// Null for an op that lists no sizes of its own.
  static Operation *rebuild(ImplicitLocOpBuilder &builder, Operation *op, RankedTensorType type,
                            ArrayRef<int64_t> order) {
    auto moved = [&](const SmallVector<OpFoldResult> &list) {
      return applyPermutation(list, order);
    };
    if (auto empty = dyn_cast<tensor::EmptyOp>(op)) {
      SmallVector<Value> sizes;
      for (int64_t dimension : order)
        if (empty.getType().isDynamicDim(dimension))
          sizes.push_back(empty.getDynamicSize(dimension));
      return tensor::EmptyOp::create(builder, type, sizes);
    }
    if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
      return tensor::ExtractSliceOp::create(
          builder, type, slice.getSource(), moved(slice.getMixedOffsets()),
          moved(slice.getMixedSizes()), moved(slice.getMixedStrides()));
    auto insert = dyn_cast<tensor::InsertSliceOp>(op);
    if (!insert)
      return nullptr;
    insert = tensor::InsertSliceOp::create(
        builder, insert.getSource(), insert.getDest(), moved(insert.getMixedOffsets()),
        moved(insert.getMixedSizes()), moved(insert.getMixedStrides()));
    insert.getResult().setType(type);
    return insert;
  }

  func::FuncOp function_;
  std::deque<Family> families_;
  DenseMap<Value, Family *> familyOfValue_;
  std::deque<Family *> decided_;
};

struct ChooseLayoutsPass : PassWrapper<ChooseLayoutsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ChooseLayoutsPass)
  StringRef getArgument() const override { return "rt-choose-layouts"; }

  void runOnOperation() override {
    getOperation().walk([](func::FuncOp function) {
      if (function.getBody().hasOneBlock())
        LayoutChooser(function).run();
    });
  }
};

} // namespace

std::unique_ptr<Pass> createChooseLayoutsPass() { return std::make_unique<ChooseLayoutsPass>(); }

} // namespace rt::graph
