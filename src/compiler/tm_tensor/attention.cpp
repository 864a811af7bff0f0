// tm_tensor.attention, on tensors or buffers, as linalg ops that keep its batch dimensions:
//
//   scores = Q K^T;   scores = scale * scores + mask;   weights = softmax(scores);   y = weights V
//
// Floats narrower than f32 are computed in f32.
#include "compiler/import/rewrites.h"
#include "compiler/tm_tensor/dialect.h"
#include "compiler/tm_tensor/passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;

namespace rt::tm_tensor {
namespace {

class AttentionBuilder : ImplicitLocOpBuilder {
public:
  explicit AttentionBuilder(AttentionOp op)
      : ImplicitLocOpBuilder(op.getLoc(), op), op(op), onTensors(op.hasPureTensorSemantics()),
        rank(cast<ShapedType>(op.getOutputs()[0].getType()).getRank()), type(getF32Type()) {
    for (Value operand : op.getInputs().take_front(3))
      if (auto element = cast<FloatType>(getElementTypeOrSelf(operand));
          element.getWidth() > type.getWidth())
        type = element;
  }

  Value build() {
    Value query = op.getInputs()[0], key = op.getInputs()[1], output = op.getOutputs()[0];
    ValueRange mask = op.getInputs().drop_front(3);
    SmallVector<OpFoldResult> shape = sizesOf(query);
    Value scale = scaleFor(shape.back());
    shape.back() = sizesOf(key)[rank - 2];

    Value products = multiply(query, key, /*transposed=*/true, temporary(shape));
    SmallVector<Value, 2> terms{products};
    llvm::append_range(terms, mask);
    Value scores = map(terms, onTensors ? temporary(shape) : products, [&](ValueRange elements) {
      Value score = arith::MulFOp::create(*this, elements[0], scale);
      return mask.empty() ? score : masked(score, elements[1]);
    });
    Value weights = onTensors ? temporary(shape) : scores;
    auto softmax = linalg::SoftmaxOp::create(*this, resultsFor(weights), scores, weights, rank - 1);
    if (!mask.empty())
      softmax->setAttr(kZeroHiddenRowsAttr, getUnitAttr());

    bool fitsOutput = getElementTypeOrSelf(output) == type;
    // On tensors the output's old values, which torch-mlir fills with zeros, are not needed.
    if (onTensors)
      output = emptyLike(*this, getLoc(), cast<RankedTensorType>(output.getType()), output);
    Value sums = multiply(written(softmax, weights), op.getInputs()[2], /*transposed=*/false,
                          fitsOutput ? output : temporary(sizesOf(output)));
    return fitsOutput ? sums : map(sums, output, [&](ValueRange elements) {
      return convert(elements[0], getElementTypeOrSelf(output));
    });
  }

private:
  using Body = function_ref<Value(ValueRange)>;

  SmallVector<OpFoldResult> sizesOf(Value shaped) {
    return onTensors ? tensor::getMixedSizes(*this, getLoc(), shaped)
                     : memref::getMixedSizes(*this, getLoc(), shaped);
  }

  Value temporary(ArrayRef<OpFoldResult> shape) {
    if (onTensors)
      return tensor::EmptyOp::create(*this, shape, type);
    return memref::AllocOp::create(*this, shape, type);
  }

  SmallVector<Type, 1> resultsFor(Value destination) const {
    return SmallVector<Type, 1>(onTensors ? 1 : 0, destination.getType());
  }

  Value written(Operation *writer, Value destination) const {
    return onTensors ? writer->getResult(0) : destination;
  }

  Value number(double value) { return arith::ConstantOp::create(*this, getFloatAttr(type, value)); }

  Value convert(Value value, Type to) {
    return convertScalarToDtype(*this, getLoc(), value, to, /*isUnsignedCast=*/false);
  }

  Value scaleFor(OpFoldResult depth) {
    if (op.getScale())
      return number(op.getScaleAttr().getValueAsDouble());
    if (std::optional<int64_t> known = getConstantIntValue(depth))
      return number(1 / std::sqrt(static_cast<double>(std::max<int64_t>(*known, 1))));
    Value count = arith::IndexCastOp::create(*this, getI64Type(), cast<Value>(depth));
    Value size = arith::MaximumFOp::create(*this, convert(count, type), number(1));
    return math::RsqrtOp::create(*this, size);
  }

  Value masked(Value score, Value mask) {
    if (mask.getType().isInteger(1))
      mask = arith::SelectOp::create(*this, mask, number(0), number(-HUGE_VAL));
    return arith::AddFOp::create(*this, score, convert(mask, type));
  }

  Value generic(ValueRange inputs, Value destination, ArrayRef<AffineMap> maps, Body body) {
    SmallVector<utils::IteratorType> iterators(rank, utils::IteratorType::parallel);
    iterators.resize(maps.front().getNumDims(), utils::IteratorType::reduction);
    auto generic =
        linalg::GenericOp::create(*this, resultsFor(destination), inputs, destination, maps,
                                  iterators, [&](OpBuilder &, Location, ValueRange elements) {
                                    linalg::YieldOp::create(*this, body(elements));
                                  });
    return written(generic, destination);
  }

  Value map(ValueRange inputs, Value destination, Body body) {
    SmallVector<AffineMap> maps(inputs.size() + 1, getMultiDimIdentityMap(rank));
    return generic(inputs, destination, maps, body);
  }

  Value multiply(Value left, Value right, bool transposed, Value destination) {
    auto matrix = [&](unsigned row, unsigned column) {
      auto loops = llvm::to_vector(llvm::seq<unsigned>(rank - 2));
      loops.append({row, column});
      return AffineMap::getMultiDimMapWithTargets(rank + 1, loops, getContext());
    };
    unsigned m = rank - 2, n = rank - 1, k = rank;
    Value zeros = written(linalg::FillOp::create(*this, number(0), destination), destination);
    return generic({left, right}, zeros,
                   {matrix(m, k), transposed ? matrix(n, k) : matrix(k, n), matrix(m, n)},
                   [&](ValueRange elements) -> Value {
                     Value a = convert(elements[0], type), b = convert(elements[1], type);
                     return arith::AddFOp::create(*this, elements[2],
                                                  arith::MulFOp::create(*this, a, b));
                   });
  }

  AttentionOp op;
  bool onTensors;
  int64_t rank;
  FloatType type;
};

struct ExpandAttentionPass : PassWrapper<ExpandAttentionPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ExpandAttentionPass)
  StringRef getArgument() const override { return "rt-expand-attention"; }

  void runOnOperation() override {
    getOperation().walk([](AttentionOp op) {
      Value output = AttentionBuilder(op).build();
      op->replaceAllUsesWith(ValueRange(output).take_front(op->getNumResults()));
      op.erase();
    });
  }
};

} // namespace

std::unique_ptr<Pass> createExpandAttentionPass() {
  return std::make_unique<ExpandAttentionPass>();
}

} // namespace rt::tm_tensor
