// Records what each public function does to its arguments and to globals, gives it an abi::Entry,
// and hides all of the user's symbols under names that no library has.
//
//   func.func @f(%x: f32) -> f32
//     ==>  func.func private @mlir.f(%x: f32) -> f32
//          llvm.func @rt.entry.0(%arguments: !llvm.ptr, %results: !llvm.ptr)

#include "artifact/mpi_calls.h"
#include "compiler/dialect/rt_dialect.h"
#include "compiler/lower/buffer_flow.h"
#include "compiler/lower/constant_writes.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/parameters.h"
#include "compiler/lower/steps.h"
#include "compiler/lower/symbols.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace rt::lower {
namespace {

constexpr StringLiteral kLocalPrefix = "mlir.";

/// The functions that, themselves or through others, touch mutable globals or use MPI.
struct GlobalUse {
  DenseSet<Operation *> readers;
  DenseSet<Operation *> writers;
  DenseSet<Operation *> mpiUsers;
  DenseSet<Operation *> gridUsers;
};

GlobalUse findGlobalUse(ModuleOp module, const BufferFlow &flow) {
  const SymbolTable symbols(module);
  GlobalUse use;
  DenseMap<Operation *, SmallVector<Operation *>> users;
  for (Operation &owner : *module.getBody()) {
    forEachReference(&owner, [&](Operation *op, StringAttr name) {
      Operation *symbol = symbols.lookup(name);
      users[symbol].push_back(&owner);
      if (auto buffer = dyn_cast<memref::GlobalOp>(symbol); buffer && !buffer.getConstant()) {
        use.readers.insert(&owner);
        if (flow.mayBeWritten(op->getResult(0)))
          use.writers.insert(&owner);
      } else if (auto raw = dyn_cast<LLVM::GlobalOp>(symbol); raw && !raw.getConstant()) {
        use.readers.insert(&owner);
        use.writers.insert(&owner);
      } else if (userNameOf(symbol).getValue().starts_with(abi::kMpiPrefix)) {
        use.mpiUsers.insert(&owner);
      } else if (userNameOf(symbol).getValue().starts_with(abi::kShardPrefix)) {
        use.gridUsers.insert(&owner);
      }
    });
  }
  for (DenseSet<Operation *> *functions :
       {&use.readers, &use.writers, &use.mpiUsers, &use.gridUsers})
    spread(*functions, users);
  return use;
}

bool isExported(Operation *op) {
  if (auto function = dyn_cast<func::FuncOp>(op))
    return !function.isExternal() && function.isPublic();
  auto function = dyn_cast<LLVM::LLVMFuncOp>(op);
  return function && !function.isExternal() && function.isPublic() &&
         function.getLinkage() != LLVM::Linkage::Internal &&
         function.getLinkage() != LLVM::Linkage::Private;
}

Record describe(FunctionOpInterface function, const BufferFlow &flow, const GlobalUse &globals) {
  Record record = Record::of(function);
  for (auto [argument, declared, flags] :
       llvm::zip(function.getArguments(), record.declared.getInputs(), record.argumentFlags)) {
    const bool isTensor = isa<TensorType>(declared);
    if (flow.mayBeWritten(argument))
      flags |= isTensor ? RT_PARAMETER_DONATABLE : RT_PARAMETER_WRITTEN;
    if (!isTensor && flow.isFreed(argument))
      flags |= RT_PARAMETER_CONSUMED;
  }
  if (globals.readers.contains(function))
    record.traits |= Record::ReadsGlobals;
  if (globals.writers.contains(function))
    record.traits |= Record::WritesGlobals;
  if (globals.mpiUsers.contains(function))
    record.traits |= kUsesMpi;
  if (globals.gridUsers.contains(function))
    record.traits |= kUsesGrid;
  return record;
}

/// A declaration with no declared type is a runtime symbol, or was made by a pass, and keeps its
/// name.
void hideSymbols(ModuleOp module) {
  Renaming renaming;
  for (auto symbol : module.getOps<SymbolOpInterface>()) {
    symbol.setPrivate();
    if (!isa<func::FuncOp, LLVM::LLVMFuncOp, memref::GlobalOp, LLVM::GlobalOp>(symbol))
      continue;
    auto function = dyn_cast<FunctionOpInterface>(*symbol);
    if (function && function.isExternal() && !function->hasAttr(kDeclaredAttr))
      continue;
    if (function && !function.isExternal())
      function->removeAttr(LLVM::LLVMDialect::getEmitCWrapperAttrName());
    auto hidden = StringAttr::get(module.getContext(), kLocalPrefix + symbol.getName());
    renaming[symbol.getNameAttr()] = hidden;
    symbol->setAttr(kNameAttr, userNameOf(symbol));
    symbol.setName(hidden);
  }
  renameUses(module, renaming);
}

/// The descriptor inside an unranked value is on the stack, and must outlive the entry.
Value moveDescriptorToFrame(Emitter &emit, const LLVMTypeConverter &converter, Value unranked) {
  UnrankedMemRefDescriptor descriptor(unranked);
  const Location loc = emit.getLoc();
  Value bytes = UnrankedMemRefDescriptor::computeSize(emit, loc, converter, descriptor, 0);
  Value block = ir::AllocateOp::create(emit, emit.pointerType(), bytes, 0, IntegerAttr());
  LLVM::MemcpyOp::create(emit, block, descriptor.memRefDescPtr(emit, loc), bytes, false);
  descriptor.setMemRefDescPtr(emit, loc, block);
  return descriptor;
}

void addEntry(FunctionOpInterface function, StringRef name, const LLVMTypeConverter &converter) {
  Emitter emit(function);
  Type pointer = emit.pointerType();
  auto entry = LLVM::LLVMFuncOp::create(
      emit, name,
      LLVM::LLVMFunctionType::get(emit.getType<LLVM::LLVMVoidType>(), {pointer, pointer}));
  entry->setAttr(kEntryAttr, emit.getUnitAttr());
  emit.setInsertionPointToStart(entry.addEntryBlock(emit));
  const auto slot = [&](unsigned list, size_t position) {
    return emit.load(pointer, entry.getArgument(list), position * sizeof(void *));
  };

  SmallVector<Value> arguments;
  for (auto [position, type] : llvm::enumerate(function.getArgumentTypes()))
    arguments.push_back(emit.loadHostValue(converter, type, slot(0, position)));
  Operation *call = nullptr;
  if (auto lowered = dyn_cast<LLVM::LLVMFuncOp>(*function))
    call = LLVM::CallOp::create(emit, lowered, arguments);
  else
    call = func::CallOp::create(emit, cast<func::FuncOp>(*function), arguments);
  for (OpResult result : call->getResults()) {
    Value stored = emit.toHostValue(converter, result);
    if (isa<UnrankedMemRefType>(result.getType()))
      stored = moveDescriptorToFrame(emit, converter, stored);
    emit.store(stored, slot(1, result.getResultNumber()));
  }
  LLVM::ReturnOp::create(emit, ValueRange());
}

bool isVariadic(Operation *function) {
  auto lowered = dyn_cast<LLVM::LLVMFuncOp>(function);
  return lowered && lowered.isVarArg();
}

} // namespace

LogicalResult exportFunctions(ModuleOp module) {
  SmallVector<std::pair<FunctionOpInterface, Record>> exports;
  {
    const BufferFlow flow(module);
    const GlobalUse globals = findGlobalUse(module, flow);
    for (auto function : module.getOps<FunctionOpInterface>())
      if (isExported(function))
        exports.emplace_back(function, describe(function, flow, globals));
    guardConstants(module, flow);
  }
  hideSymbols(module);

  const LLVMTypeConverter converter(module.getContext());
  SmallVector<Attribute> records;
  for (auto &[function, record] : exports) {
    if (whyNotCallable(record).empty() && !isVariadic(function)) {
      record.symbol = StringAttr::get(module.getContext(), "rt.entry." + Twine(records.size()));
      addEntry(function, record.symbol, converter);
    }
    records.push_back(record.toAttribute());
  }
  module->setAttr(kExportsAttr, ArrayAttr::get(module.getContext(), records));
  return success();
}

} // namespace rt::lower
