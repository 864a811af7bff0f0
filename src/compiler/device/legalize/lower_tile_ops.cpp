// Turns the ops of rt-gpu's tiled kernels into LLVM's wide accesses, and calls that the target
// replaces.
//
//   %w:4 = rt.load_words %m, %i    ==>    llvm.load <&%m[%i]> : vector<4xi32>, and its elements

#include "compiler/device/legalize/steps.h"
#include "compiler/dialect/tile_ops.h"
#include "compiler/lower/emitter.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace rt::legalize {
namespace {

template <typename OpT>
Value elementAddress(lower::Emitter &emit, const LLVMTypeConverter &converter, OpT op) {
  auto type = cast<MemRefType>(op.getMemref().getType());
  Value start = MemRefDescriptor(emit.convert(op.getMemref(), converter.convertType(type)))
                    .alignedPtr(emit, emit.getLoc());
  Value position = arith::IndexCastOp::create(emit, emit.getI64Type(), op.getPosition());
  return LLVM::GEPOp::create(emit, start.getType(),
                             emit.getIntegerType(8 * lower::storageSize(type.getElementType())),
                             start, ValueRange(position));
}

void lowerLoad(ir::LoadWordsOp load, const LLVMTypeConverter &converter) {
  lower::Emitter emit(load);
  const int count = static_cast<int>(load->getNumResults());
  const Type word = emit.getI32Type();
  Value whole = LLVM::LoadOp::create(emit, count == 1 ? word : VectorType::get(count, word),
                                     elementAddress(emit, converter, load), load.getAlignment());
  lower::replace(load, llvm::map_to_vector(llvm::seq(count), [&](int position) -> Value {
                   return count == 1
                              ? whole
                              : LLVM::ExtractElementOp::create(emit, whole, emit.i32(position));
                 }));
}

void lowerStore(ir::StoreWordsOp store, const LLVMTypeConverter &converter) {
  lower::Emitter emit(store);
  const ValueRange words = store.getWords();
  Value whole = words.front();
  if (const int count = static_cast<int>(words.size()); count > 1) {
    whole = LLVM::PoisonOp::create(emit, VectorType::get(count, emit.getI32Type()));
    for (const int position : llvm::seq(count))
      whole = LLVM::InsertElementOp::create(emit, whole, words[position], emit.i32(position));
  }
  LLVM::StoreOp::create(emit, whole, elementAddress(emit, converter, store), store.getAlignment());
  store->erase();
}

void lowerMisalignment(ir::MisalignmentOp query, const LLVMTypeConverter &converter) {
  lower::Emitter emit(query);
  Value address =
      LLVM::PtrToIntOp::create(emit, emit.getI64Type(), elementAddress(emit, converter, query));
  Value rest = LLVM::AndOp::create(emit, address, emit.i64(query.getAlignment() - 1));
  lower::replace(query, arith::IndexCastOp::create(emit, emit.getIndexType(), rest).getResult());
}

void lowerMultiply(ir::MatrixMultiplyOp multiply, SymbolTable &symbols) {
  lower::Emitter emit(multiply);
  SmallVector<Value> operands = {emit.i32(static_cast<int32_t>(multiply.getElement())),
                                 emit.i32(static_cast<int32_t>(multiply.getWordsOfA()))};
  llvm::append_range(operands, multiply->getOperands());
  const std::string name = (kMatrixFunctionPrefix + Twine(multiply.getElement())).str();
  if (!symbols.lookup(name)) {
    auto function = func::FuncOp::create(
        emit.getLoc(), name,
        emit.getFunctionType(ValueRange(operands).getTypes(), multiply->getResultTypes()));
    function.setPrivate();
    symbols.insert(function);
  }
  lower::replace(
      multiply,
      func::CallOp::create(emit, name, multiply->getResultTypes(), operands).getResults());
}

} // namespace

void lowerTileOps(ModuleOp module) {
  const LLVMTypeConverter converter(module.getContext());
  SymbolTable symbols(module);
  for (Operation *op : lower::collect<Operation *>(module)) {
    if (auto load = dyn_cast<ir::LoadWordsOp>(op))
      lowerLoad(load, converter);
    else if (auto store = dyn_cast<ir::StoreWordsOp>(op))
      lowerStore(store, converter);
    else if (auto query = dyn_cast<ir::MisalignmentOp>(op))
      lowerMisalignment(query, converter);
    else if (auto multiply = dyn_cast<ir::MatrixMultiplyOp>(op))
      lowerMultiply(multiply, symbols);
  }
}

} // namespace rt::legalize
