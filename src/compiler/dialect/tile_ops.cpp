#include "compiler/dialect/tile_ops.h"

using namespace mlir;

namespace rt::ir {
namespace {

bool areWords(ValueRange values) {
  return llvm::all_of(values.getTypes(), [](Type type) { return type.isSignlessInteger(32); });
}

bool areOneAccess(ValueRange words) {
  return areWords(words) && llvm::is_contained({1U, 2U, 4U}, words.size());
}

template <typename OpT>
LogicalResult verifyAddressOp(OpT op, bool isRestValid) {
  auto memref = dyn_cast<MemRefType>(op.getMemref().getType());
  if (!memref || !memref.getElementType().isIntOrFloat() || !op.getPosition().getType().isIndex() ||
      !llvm::is_contained({1, 2, 4, 8, 16}, op.getAlignment()))
    return op.emitOpError("needs a memref of numbers, an index and an alignment of up to 16");
  return isRestValid ? success() : op.emitOpError("has the wrong operands or results");
}

int64_t numberIn(Operation *op, StringRef name) {
  auto number = op->getAttrOfType<IntegerAttr>(name);
  return number ? number.getValue().getSExtValue() : -1;
}

} // namespace

LoadWordsOp LoadWordsOp::create(ImplicitLocOpBuilder &builder, Value memref, Value position,
                                int64_t alignment, int64_t count) {
  OperationState state(builder.getLoc(), getOperationName());
  addAddress(builder, state, memref, position, alignment);
  state.types.append(count, builder.getI32Type());
  return cast<LoadWordsOp>(builder.OpBuilder::create(state));
}

LogicalResult LoadWordsOp::verify() {
  return verifyAddressOp(*this, areOneAccess((*this)->getResults()));
}

void LoadWordsOp::getEffects(MemoryEffectList &effects) {
  effects.emplace_back(MemoryEffects::Read::get(), &(*this)->getOpOperand(0));
}

StoreWordsOp StoreWordsOp::create(ImplicitLocOpBuilder &builder, Value memref, Value position,
                                  int64_t alignment, ValueRange words) {
  OperationState state(builder.getLoc(), getOperationName());
  addAddress(builder, state, memref, position, alignment);
  state.addOperands(words);
  return cast<StoreWordsOp>(builder.OpBuilder::create(state));
}

LogicalResult StoreWordsOp::verify() {
  return verifyAddressOp(*this, areOneAccess(getWords()) && (*this)->getNumResults() == 0);
}

void StoreWordsOp::getEffects(MemoryEffectList &effects) {
  effects.emplace_back(MemoryEffects::Write::get(), &(*this)->getOpOperand(0));
}

MisalignmentOp MisalignmentOp::create(ImplicitLocOpBuilder &builder, Value memref, Value position,
                                      int64_t alignment) {
  OperationState state(builder.getLoc(), getOperationName());
  addAddress(builder, state, memref, position, alignment);
  state.addTypes(builder.getIndexType());
  return cast<MisalignmentOp>(builder.OpBuilder::create(state));
}

LogicalResult MisalignmentOp::verify() {
  TypeRange results = (*this)->getResultTypes();
  return verifyAddressOp(*this, results.size() == 1 && results.front().isIndex());
}

MatrixMultiplyOp MatrixMultiplyOp::create(ImplicitLocOpBuilder &builder, int64_t element,
                                          ValueRange a, ValueRange b, ValueRange sums) {
  OperationState state(builder.getLoc(), getOperationName());
  for (ValueRange operands : {a, b, sums})
    state.addOperands(operands);
  state.addTypes(sums.getTypes());
  state.addAttribute("element", builder.getI64IntegerAttr(element));
  state.addAttribute("words_of_a", builder.getI64IntegerAttr(static_cast<int64_t>(a.size())));
  return cast<MatrixMultiplyOp>(builder.OpBuilder::create(state));
}

int64_t MatrixMultiplyOp::getElement() { return numberIn(*this, "element"); }
int64_t MatrixMultiplyOp::getWordsOfA() { return numberIn(*this, "words_of_a"); }

LogicalResult MatrixMultiplyOp::verify() {
  ValueRange operands = (*this)->getOperands();
  const int64_t sums = (*this)->getNumResults();
  if (getElement() < 0 || getWordsOfA() < 1 || sums < 2 ||
      getWordsOfA() >= static_cast<int64_t>(operands.size()) - sums ||
      !areWords(operands.drop_back(sums)) ||
      !llvm::equal(operands.take_back(sums).getTypes(), (*this)->getResultTypes()))
    return emitOpError("needs the words of two operands, and then sums like its results");
  return success();
}

} // namespace rt::ir
