// What the ops ask of their operands. The sizes that must agree are listed once, for the verifier
// and for the checks at run time.
#include "compiler/tm_tensor/dialect.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::tm_tensor {
namespace {

int64_t rankOf(Value shaped) { return cast<ShapedType>(shaped.getType()).getRank(); }

struct Operand {
  Value value;
  std::string role;

  /// A negative dimension counts from the end.
  Side operator[](int64_t dimension) const {
    return {value, role, dimension < 0 ? dimension + rankOf(value) : dimension};
  }
};

using SizePairs = SmallVector<std::pair<Side, Side>>;

void pairUp(SizePairs &pairs, const Operand &a, const Operand &b, int64_t except = -1) {
  for (int64_t dimension : llvm::seq(rankOf(a.value)))
    if (dimension != except)
      pairs.emplace_back(a[dimension], b[dimension]);
}

void listSizes(ScanOp op, SizePairs &pairs) {
  Operand input{op.getInputs()[0], "the input"};
  Operand accumulator{op.getOutputs()[1], "the accumulator"};
  pairUp(pairs, {op.getOutputs()[0], "the output"}, input);
  auto axis = static_cast<int64_t>(op.getDimension());
  for (int64_t dimension : llvm::seq(rankOf(accumulator.value)))
    pairs.emplace_back(accumulator[dimension], input[dimension < axis ? dimension : dimension + 1]);
}

void listSizes(ScatterOp op, SizePairs &pairs) {
  pairs.emplace_back(Side{op.getInputs()[1], "the indices", 0},
                     Side{op.getInputs()[0], "the updates", 0});
}

void listSizes(SortOp op, SizePairs &pairs) {
  for (auto [position, operand] : llvm::drop_begin(llvm::enumerate(op.getOutputs())))
    pairUp(pairs, {operand, "operand " + std::to_string(position)},
           {op.getOutputs()[0], "operand 0"});
}

void listSizes(TopkOp op, SizePairs &pairs) {
  Operand values{op.getInputs()[0], "the input"}, best{op.getOutputs()[0], "the output"};
  if (op.getInputs().size() == 2)
    pairUp(pairs, {op.getInputs()[1], "the input's indices"}, values);
  pairUp(pairs, best, values, static_cast<int64_t>(op.getDimension()));
  pairUp(pairs, {op.getOutputs()[1], "the output's indices"}, best);
}

void listSizes(AttentionOp op, SizePairs &pairs) {
  Operand query{op.getInputs()[0], "the query"}, key{op.getInputs()[1], "the key"};
  Operand value{op.getInputs()[2], "the value"}, output{op.getOutputs()[0], "the output"};
  int64_t last = rankOf(query.value) - 1;
  pairUp(pairs, key, query, last - 1);
  pairUp(pairs, value, key, last);
  pairUp(pairs, output, query, last);
  pairs.emplace_back(output[-1], value[-1]);
  if (op.getInputs().size() == 4) {
    Operand mask{op.getInputs()[3], "the mask"};
    pairUp(pairs, mask, query, last);
    pairs.emplace_back(mask[-1], key[-2]);
  }
}

template <typename OpT>
LogicalResult verifyOperands(OpT op, size_t fewestInputs, size_t mostInputs, size_t outputs,
                             StringRef form) {
  if (op.getInputs().size() < fewestInputs || op.getInputs().size() > mostInputs ||
      op.getOutputs().size() != outputs)
    return op.emitOpError("takes ") << form;
  if (!op.hasPureTensorSemantics() && !op.hasPureBufferSemantics())
    return op.emitOpError("takes only tensors or only memrefs");
  return success();
}

LogicalResult verifyRanks(Operation *op, ValueRange operands, int64_t rank) {
  for (Value operand : operands)
    if (rankOf(operand) != rank)
      return op->emitOpError("expected rank ") << rank << ", got " << operand.getType();
  return success();
}

LogicalResult verifyDimension(Operation *op, uint64_t dimension) {
  int64_t rank = rankOf(op->getOperand(0));
  if (dimension < static_cast<uint64_t>(rank))
    return success();
  return op->emitOpError("dimension ")
         << static_cast<int64_t>(dimension) << " is out of bounds for rank " << rank;
}

LogicalResult verifyElements(Operation *op, ValueRange operands, Type element) {
  for (Value operand : operands)
    if (getElementTypeOrSelf(operand) != element)
      return op->emitOpError("expected elements of ") << element << ", got " << operand.getType();
  return success();
}

LogicalResult verifyIndices(Operation *op, Value indices) {
  if (getElementTypeOrSelf(indices).isSignlessIntOrIndex())
    return success();
  return op->emitOpError("expected signless integers as indices, got ") << indices.getType();
}

LogicalResult verifyBody(Operation *op, ArrayRef<Type> arguments, Type result) {
  Block &body = op->getRegion(0).front();
  auto yield = body.empty() ? YieldOp() : dyn_cast<YieldOp>(body.back());
  if (yield && llvm::equal(body.getArgumentTypes(), arguments) && yield->getNumOperands() == 1 &&
      yield->getOperand(0).getType() == result)
    return success();
  return op->emitOpError("expected a body that takes (")
         << arguments << ") and yields one " << result;
}

LogicalResult verifySizes(Operation *op) {
  auto sizeOf = [](const Side &side) {
    return cast<ShapedType>(side.operand.getType()).getDimSize(side.dimension);
  };
  for (const auto &[a, b] : equalSizesOf(op))
    if (failed(verifyCompatibleDims({sizeOf(a), sizeOf(b)})))
      return op->emitOpError("size mismatch: ") << a.describe() << " is " << sizeOf(a) << ", but "
                                                << b.describe() << " is " << sizeOf(b);
  return success();
}

} // namespace

SizePairs equalSizesOf(Operation *op) {
  SizePairs pairs;
  TypeSwitch<Operation *>(op).Case<ScanOp, ScatterOp, SortOp, TopkOp, AttentionOp>(
      [&](auto known) { listSizes(known, pairs); });
  return pairs;
}

LogicalResult ScanOp::verify() {
  if (failed(verifyOperands(*this, 1, 1, 2, "ins(input) outs(output, accumulator)")))
    return failure();
  Type element = getElementTypeOrSelf(getInputs()[0]);
  int64_t rank = rankOf(getInputs()[0]);
  return success(succeeded(verifyDimension(*this, getDimension())) &&
                 succeeded(verifyRanks(*this, getOutputs()[0], rank)) &&
                 succeeded(verifyRanks(*this, getOutputs()[1], rank - 1)) &&
                 succeeded(verifyElements(*this, getOutputs(), element)) &&
                 succeeded(verifyBody(*this, {element, element}, element)) &&
                 succeeded(verifySizes(*this)));
}

LogicalResult ScatterOp::verify() {
  if (failed(verifyOperands(*this, 2, 2, 1, "ins(updates, indices) outs(original)")))
    return failure();
  Value updates = getInputs()[0], indices = getInputs()[1], original = getOutputs()[0];
  Type element = getElementTypeOrSelf(original);
  if (failed(verifyRanks(*this, indices, 2)) || failed(verifyIndices(*this, indices)) ||
      failed(verifyElements(*this, updates, element)) ||
      failed(verifyBody(*this, {element, element}, element)))
    return failure();

  ArrayRef<int64_t> indexed = getDimensionMap();
  if (cast<ShapedType>(indices.getType()).getDimSize(1) != std::ssize(indexed))
    return emitOpError("expected indices with a column for each of the ")
           << indexed.size() << " entries of dimension_map, got " << indices.getType();
  int64_t rank = rankOf(original), windowRank = rankOf(updates) - 1;
  for (int64_t dimension : indexed)
    if (dimension < 0 || dimension >= rank || llvm::count(indexed, dimension) > 1)
      return emitOpError("expected dimension_map to name distinct dimensions below ") << rank;
  if (windowRank < 0 || windowRank > rank)
    return emitOpError("expected updates of rank 1 to ")
           << rank + 1 << ", got " << updates.getType();
  for (int64_t dimension : llvm::seq(rank - windowRank))
    if (!llvm::is_contained(indexed, dimension))
      return emitOpError("has neither an index nor a dimension of the updates for dimension ")
             << dimension << " of the original";
  return verifySizes(*this);
}

LogicalResult SortOp::verify() {
  if (failed(verifyOperands(*this, 0, 0, std::max<size_t>(getOutputs().size(), 1),
                            "one or more outs and no ins")))
    return failure();
  SmallVector<Type> arguments;
  for (Value operand : getOutputs())
    arguments.append(2, getElementTypeOrSelf(operand));
  return success(succeeded(verifyDimension(*this, getDimension())) &&
                 succeeded(verifyRanks(*this, getOutputs(), rankOf(getOutputs()[0]))) &&
                 succeeded(verifyBody(*this, arguments, IntegerType::get(getContext(), 1))) &&
                 succeeded(verifySizes(*this)));
}

LogicalResult TopkOp::verify() {
  if (failed(verifyOperands(*this, 1, 2, 2, "ins(values, optional indices) outs(values, indices)")))
    return failure();
  Type element = getElementTypeOrSelf(getInputs()[0]);
  Value indices = getOutputs()[1];
  return success(
      succeeded(verifyDimension(*this, getDimension())) &&
      succeeded(verifyRanks(*this, getOperands(), rankOf(getInputs()[0]))) &&
      succeeded(verifyElements(*this, getOutputs()[0], element)) &&
      succeeded(verifyIndices(*this, indices)) &&
      succeeded(verifyElements(*this, getInputs().drop_front(), getElementTypeOrSelf(indices))) &&
      succeeded(verifyBody(*this, {element, element}, IntegerType::get(getContext(), 1))) &&
      succeeded(verifySizes(*this)));
}

LogicalResult AttentionOp::verify() {
  if (failed(
          verifyOperands(*this, 3, 4, 1, "ins(query, key, value, optional mask) outs(output)")) ||
      failed(verifyRanks(*this, getOperands(), std::max<int64_t>(rankOf(getInputs()[0]), 2))))
    return failure();
  for (OpOperand &operand : getOperation()->getOpOperands()) {
    Type element = getElementTypeOrSelf(operand.get());
    bool isMask = operand.getOperandNumber() == 3 && isDpsInput(&operand);
    if (!isa<FloatType>(element) && !(isMask && element.isSignlessInteger(1)))
      return emitOpError("expected floating-point elements")
             << (isMask ? " or i1 in the mask" : "") << ", got " << operand.get().getType();
  }
  return verifySizes(*this);
}

} // namespace rt::tm_tensor
