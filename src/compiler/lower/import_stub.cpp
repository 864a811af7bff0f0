#include "compiler/lower/import_stub.h"

#include "compiler/dialect/rt_dialect.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace rt::lower {
namespace {

/// C widens a small integer in the caller.
DictionaryAttr extensionOf(Builder &builder, Type type) {
  if (!type.isInteger() || type.getIntOrFloatBitWidth() >= 32)
    return builder.getDictionaryAttr({});
  const StringRef name = type.isInteger(1) || type.isUnsignedInteger()
                             ? LLVM::LLVMDialect::getZExtAttrName()
                             : LLVM::LLVMDialect::getSExtAttrName();
  return builder.getDictionaryAttr(NamedAttribute(name, builder.getUnitAttr()));
}

void appendArgument(Emitter &emit, Value converted, Type type, bool cInterface,
                    SmallVectorImpl<Value> &operands) {
  if (!isa<BaseMemRefType>(type))
    operands.push_back(converted);
  else if (cInterface)
    operands.push_back(emit.spill(converted));
  else if (auto ranked = dyn_cast<MemRefType>(type))
    MemRefDescriptor::unpack(emit, emit.getLoc(), converted, ranked, operands);
  else
    UnrankedMemRefDescriptor::unpack(emit, emit.getLoc(), converted, operands);
}

/// By MLIR's conventions: descriptors field by field, or with `cInterface` through pointers.
SmallVector<Value> callAddress(Emitter &emit, FunctionOpInterface function, Value address,
                               bool cInterface, const LLVMTypeConverter &converter) {
  const ArrayRef<Type> resultTypes = function.getResultTypes();
  Type packedType = resultTypes.empty() ? Type() : converter.packOperationResults(resultTypes);
  SmallVector<Value> operands = {address};
  Value resultSlot;
  if (cInterface && isa_and_present<LLVM::LLVMStructType>(packedType))
    operands.push_back(resultSlot = emit.stackSlot(packedType));

  SmallVector<Attribute> attributes(operands.size() - 1, emit.getDictionaryAttr({}));
  for (Value argument : function.getArguments()) {
    Type type = argument.getType();
    appendArgument(emit, emit.convert(argument, converter.convertType(type)), type, cInterface,
                   operands);
    attributes.resize(operands.size() - 1, extensionOf(emit, type));
  }
  Type returned = packedType && !resultSlot ? packedType : emit.getType<LLVM::LLVMVoidType>();
  const SmallVector<Type> operandTypes(ValueRange(operands).drop_front().getTypes());
  auto call =
      LLVM::CallOp::create(emit, LLVM::LLVMFunctionType::get(returned, operandTypes), operands);
  call.setArgAttrsAttr(emit.getArrayAttr(attributes));

  SmallVector<Value> results;
  Value packed = resultSlot ? emit.load(packedType, resultSlot) : call.getResult();
  for (auto [position, type] : llvm::enumerate(resultTypes)) {
    Value result = packed;
    if (resultTypes.size() > 1)
      result = LLVM::ExtractValueOp::create(emit, packed, static_cast<int64_t>(position));
    results.push_back(emit.convert(result, type));
  }
  return results;
}

Value spillList(Emitter &emit, ArrayRef<Value> pointers) {
  Value list = emit.stackSlot(emit.pointerType(), std::ssize(pointers));
  for (auto [position, pointer] : llvm::enumerate(pointers))
    emit.store(pointer, list, position * sizeof(void *));
  return list;
}

SmallVector<Value> callCallback(Emitter &emit, FunctionOpInterface function, int64_t slot,
                                const LLVMTypeConverter &converter) {
  SmallVector<Value> inputs;
  for (Value argument : function.getArguments())
    inputs.push_back(emit.spill(emit.toHostValue(converter, argument)));
  SmallVector<Value> outputs;
  for (Type type : function.getResultTypes())
    outputs.push_back(emit.stackSlot(converter.convertType(type)));
  Value inputList = spillList(emit, inputs);
  ir::CallImportOp::create(emit, slot, inputList, spillList(emit, outputs));

  SmallVector<Value> results;
  for (auto [type, output] : llvm::zip(function.getResultTypes(), outputs))
    results.push_back(emit.loadHostValue(converter, type, output));
  return results;
}

void emitReturn(Emitter &emit, FunctionOpInterface function, ValueRange results) {
  if (isa<func::FuncOp>(function))
    func::ReturnOp::create(emit, results);
  else
    LLVM::ReturnOp::create(emit, results);
}

} // namespace

Value loadImport(Emitter &emit, LLVM::GlobalOp table, int64_t slot) {
  return emit.load(emit.pointerType(), LLVM::AddressOfOp::create(emit, table),
                   slot * sizeof(void *));
}

void defineImportStub(FunctionOpInterface declaration, const ImportStub &stub, LLVM::GlobalOp table,
                      const LLVMTypeConverter &converter) {
  Emitter emit(declaration.getLoc(), declaration.addEntryBlock());
  Value address = loadImport(emit, table, stub.slot);
  if (stub.takesCallback) {
    Block *direct = declaration.addBlock();
    Block *callback = declaration.addBlock();
    LLVM::CondBrOp::create(emit, emit.compare(LLVM::ICmpPredicate::ne, address, emit.null()),
                           direct, callback);
    emit.setInsertionPointToEnd(callback);
    emitReturn(emit, declaration, callCallback(emit, declaration, stub.slot, converter));
    emit.setInsertionPointToEnd(direct);
  }
  emitReturn(emit, declaration,
             callAddress(emit, declaration, address, stub.cInterface, converter));
}

} // namespace rt::lower
