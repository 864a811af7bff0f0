// Leaves no declaration but those of runtime_symbols.def. The others that are used get a slot in
// abi::kImportsSymbol, which the engine fills when it loads the module.
//
//   func.func private @mlir.scale(f32) -> f32
//     ==>  func.func private @mlir.scale(%x: f32) -> f32 { <call slot 0, or rt.call_import 0> }

#include "artifact/abi.h"
#include "compiler/lower/import_stub.h"
#include "compiler/lower/parameters.h"
#include "compiler/lower/steps.h"
#include "compiler/lower/symbols.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace rt::lower {
namespace {

class ImportBinder {
public:
  explicit ImportBinder(ModuleOp module)
      : module_(module), symbols_(module), converter_(module.getContext()),
        imports_(listOf(module, kImportsAttr)) {
    forEachReference(module, [&](Operation *op, StringAttr name) { uses_[name].push_back(op); });
  }

  LogicalResult run() {
    for (auto symbol : llvm::to_vector(module_.getOps<SymbolOpInterface>()))
      if (failed(bind(symbol)))
        return failure();
    module_->setAttr(kImportsAttr, ArrayAttr::get(module_.getContext(), imports_));
    return success();
  }

private:
  LogicalResult bind(SymbolOpInterface symbol) {
    if (!isDeclaration(symbol))
      return success();
    const SmallVector<Operation *> uses = uses_.lookup(symbol.getNameAttr());
    if (uses.empty()) {
      symbols_.erase(symbol);
      return success();
    }
    auto function = dyn_cast<FunctionOpInterface>(*symbol);
    if (!function)
      return bindGlobal(symbol, uses);
    StringRef name = userNameOf(function);
    name.consume_front(kLibmPrefix);
    if (!function->hasAttr(kDeclaredAttr) && isRuntimeSymbol(name, typeOf(function)) &&
        llvm::none_of(uses, llvm::IsaPred<func::ConstantOp>))
      return bindRuntimeSymbol(function, name, uses);
    return bindFunction(function, uses);
  }

  static bool isDeclaration(SymbolOpInterface symbol) {
    if (isa<func::FuncOp, LLVM::LLVMFuncOp>(symbol))
      return cast<FunctionOpInterface>(*symbol).isExternal();
    if (auto global = dyn_cast<LLVM::GlobalOp>(*symbol))
      return !global.getValueOrNull() && !global.getInitializerBlock() &&
             llvm::is_contained({LLVM::Linkage::External, LLVM::Linkage::ExternWeak},
                                global.getLinkage()) &&
             global.getName() != abi::kImportsSymbol && global.getName() != abi::kConstantsSymbol;
    return isa<memref::GlobalOp>(symbol);
  }

  /// As an llvm.func it is safe from llvm-request-c-wrappers, which would rename it.
  LogicalResult bindRuntimeSymbol(FunctionOpInterface function, StringRef name,
                                  ArrayRef<Operation *> uses) {
    if (isa<LLVM::LLVMFuncOp>(function) && function.getName() == name)
      return success();
    symbols_.remove(function);
    auto lowered = symbols_.lookup<LLVM::LLVMFuncOp>(name);
    if (!lowered) {
      Emitter emit(function);
      Type result = function.getNumResults() == 0 ? emit.getType<LLVM::LLVMVoidType>()
                                                  : function.getResultTypes().front();
      lowered = LLVM::LLVMFuncOp::create(
          emit, name, LLVM::LLVMFunctionType::get(result, function.getArgumentTypes()));
      if (auto original = dyn_cast<LLVM::LLVMFuncOp>(*function)) {
        lowered.setFunctionType(original.getFunctionType()); // it may be variadic
        lowered.setMemoryEffectsAttr(original.getMemoryEffectsAttr());
      }
      symbols_.insert(lowered);
    }
    if (typeOf(lowered) != typeOf(function))
      return lowered.emitError("@") << name << " is declared with a type that is not libm's";
    for (Operation *use : uses) {
      Emitter emit(use);
      Operation *direct =
          isDirectCall(use) ? LLVM::CallOp::create(emit, lowered, use->getOperands()).getOperation()
                            : LLVM::AddressOfOp::create(emit, lowered).getOperation();
      replace(use, direct->getResults());
    }
    function.erase();
    return success();
  }

  LogicalResult bindFunction(FunctionOpInterface function, ArrayRef<Operation *> uses) {
    Record record = Record::of(function);
    if (auto access = function->getAttrOfType<DenseI32ArrayAttr>(kAccessAttr))
      record.argumentFlags = llvm::to_vector(access.asArrayRef());
    auto lowered = dyn_cast<LLVM::LLVMFuncOp>(*function);
    ImportStub stub;
    stub.takesCallback = whyNotCallable(record).empty() && !(lowered && hasOwnConvention(lowered));
    stub.cInterface =
        function->removeAttr(LLVM::LLVMDialect::getEmitCWrapperAttrName()) && !lowered;
    record.traits = (stub.cInterface ? uint32_t{Record::CInterface} : 0) |
                    (stub.takesCallback ? 0 : uint32_t{Record::NeedsAddress});
    stub.slot = slotOf(record);
    if (lowered && !stub.takesCallback)
      return useAddress(lowered, stub.slot, uses);

    for (Type type :
         llvm::concat<const Type>(record.actual.getInputs(), record.actual.getResults()))
      if (!converter_.convertType(type))
        return function.emitError("the declared function @")
               << record.name.getValue() << " cannot take or return " << type;
    // What the declaration promises holds for the host's function, not for the stub.
    function->removeAttr("llvm.readnone");
    function->removeAttr("llvm.linkage");
    defineImportStub(function, stub, table(), converter_);
    return success();
  }

  static bool hasOwnConvention(LLVM::LLVMFuncOp function) {
    if (function.isVarArg() || function.getCConv() != LLVM::CConv::C)
      return true;
    return llvm::any_of(llvm::seq(function.getNumArguments()), [&](unsigned position) {
      return function.getArgAttr(position, LLVM::LLVMDialect::getByValAttrName()) ||
             function.getArgAttr(position, LLVM::LLVMDialect::getStructRetAttrName());
    });
  }

  LogicalResult bindGlobal(Operation *global, ArrayRef<Operation *> uses) {
    Record record;
    record.name = userNameOf(global);
    record.symbol = StringAttr::get(global->getContext());
    record.declared = record.actual = FunctionType::get(global->getContext(), {}, {});
    record.traits = Record::IsGlobal | Record::NeedsAddress;
    return useAddress(global, slotOf(record), uses);
  }

  /// Replaces the symbol, in each use, with the address in its slot.
  LogicalResult useAddress(Operation *symbol, int64_t slot, ArrayRef<Operation *> uses) {
    for (Operation *use : uses) {
      if (isa<LLVM::InvokeOp>(use) || !use->getParentOfType<FunctionOpInterface>())
        return use->emitError("the address of @")
               << userNameOf(symbol).getValue()
               << " is known only once the module is loaded, so it cannot be used here";
      Emitter emit(use);
      Value address = loadImport(emit, table(), slot);
      if (auto call = dyn_cast<LLVM::CallOp>(use)) {
        call.removeCalleeAttr();
        call.getCalleeOperandsMutable().assign(
            llvm::to_vector(llvm::concat<Value>(ValueRange(address), call.getCalleeOperands())));
        if (!call.getArgAttrsAttr() && !call.getVarCalleeTypeAttr())
          call.setArgAttrsAttr(cast<LLVM::LLVMFuncOp>(symbol).getArgAttrsAttr());
      } else if (auto buffer = dyn_cast<memref::GetGlobalOp>(use)) {
        Value descriptor = MemRefDescriptor::fromStaticShape(emit, use->getLoc(), converter_,
                                                             buffer.getType(), address);
        replace(use, emit.convert(descriptor, buffer.getType()));
      } else {
        replace(use, address);
      }
    }
    symbols_.erase(symbol);
    return success();
  }

  int64_t slotOf(const Record &record) {
    auto [known, isNew] = slots_.try_emplace(record.toAttribute(), imports_.size());
    if (isNew)
      imports_.push_back(known->first);
    return known->second;
  }

  LLVM::GlobalOp table() { return declareEngineData(symbols_, abi::kImportsSymbol); }

  ModuleOp module_;
  SymbolTable symbols_;
  LLVMTypeConverter converter_;
  SmallVector<Attribute> imports_;
  DenseMap<Attribute, int64_t> slots_;
  DenseMap<StringAttr, SmallVector<Operation *>> uses_;
};

} // namespace

LogicalResult bindImports(ModuleOp module) { return ImportBinder(module).run(); }

} // namespace rt::lower
