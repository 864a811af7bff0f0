#include "compiler/driver/codegen.h"

#include "compiler/driver/fatal_errors.h"
#include "compiler/driver/llvm_optimizer.h"
#include "compiler/driver/runtime_symbols.h"
#include "compiler/driver/session.h"
#include "compiler/stages.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Object/ObjectFile.h"

using namespace mlir;

namespace rt {
namespace {

/// Without a handler LLVM prints, and exits on an error.
class DiagnosticCollector : public llvm::DiagnosticHandler {
public:
  explicit DiagnosticCollector(Session &session) : session_(session) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo &info) override {
    bool isError = info.getSeverity() == llvm::DS_Error;
    if (!isError && info.getSeverity() != llvm::DS_Warning)
      return true;
    std::string text = "LLVM code generation: ";
    llvm::raw_string_ostream stream(text);
    llvm::DiagnosticPrinterRawOStream printer(stream);
    info.print(printer);
    if (isError)
      (void)session_.fail(text);
    else
      session_.diagnostics().addWarning(text);
    return true;
  }

private:
  Session &session_;
};

/// The x86 back end crashes on them.
LogicalResult rejectScalableVectors(ModuleOp module) {
  auto isScalable = [](Type type) {
    return type
        .walk([](VectorType vector) {
          return vector.isScalable() ? WalkResult::interrupt() : WalkResult::advance();
        })
        .wasInterrupted();
  };
  WalkResult result = module.walk([&](Operation *op) -> WalkResult {
    if (isa<LLVM::vscale>(op) || llvm::any_of(op->getResultTypes(), isScalable) ||
        llvm::any_of(op->getOperandTypes(), isScalable))
      return emitError(op->getLoc(), "scalable vectors do not exist on x86-64; use fixed sizes");
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

std::vector<std::string> kernelNames(ModuleOp module) {
  std::vector<std::string> names;
  for (auto function : module.getOps<LLVM::LLVMFuncOp>())
    if (function->hasAttr(kKernelAttr))
      names.push_back(function.getName().str());
  return names;
}

/// Marks a kernel and the tasks outlined from it. Inlining would lose the mark.
void markKernel(llvm::Function *function) {
  if (!function || function->isDeclaration() || function->hasFnAttribute(kKernelAttr))
    return;
  function->addFnAttr(kKernelAttr);
  if (!function->hasFnAttribute(llvm::Attribute::AlwaysInline))
    function->addFnAttr(llvm::Attribute::NoInline);
  for (llvm::Instruction &instruction : llvm::instructions(*function))
    if (auto *call = dyn_cast<llvm::CallBase>(&instruction))
      for (llvm::Value *argument : call->args())
        markKernel(dyn_cast<llvm::Function>(argument));
}

void setFunctionAttributes(llvm::Module &module, const CpuTarget &target) {
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    // The host's exceptions, debuggers and profilers unwind through generated code.
    function.setUWTableKind(llvm::UWTableKind::Async);
    // LLVM keeps to 256 bits on Intel's AVX-512 parts unless told.
    if (target.model.vectorBytes == 64)
      function.addFnAttr("prefer-vector-width", "512");
  }
}

std::unique_ptr<llvm::Module> translate(Session &session, const CpuTarget &target,
                                        ArrayRef<std::string> kernels, llvm::LLVMContext &context) {
  ModuleOp module = session.module;
  const llvm::TargetMachine &machine = *target.machine;
  Builder builder(module);
  module->setAttr(LLVM::LLVMDialect::getTargetTripleAttrName(),
                  builder.getStringAttr(machine.getTargetTriple().str()));
  module->setAttr(LLVM::LLVMDialect::getDataLayoutAttrName(),
                  builder.getStringAttr(machine.createDataLayout().getStringRepresentation()));

  // The translation's own verifier prints to stderr.
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(module, context, "module", /*disableVerification=*/true);
  if (!translated)
    return nullptr;
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(*translated, &stream)) {
    (void)session.fail("the generated LLVM IR is invalid: " + StringRef(problems).take_front(2000));
    return nullptr;
  }
  translated->setPICLevel(llvm::PICLevel::BigPIC);
  setFunctionAttributes(*translated, target);
  for (const std::string &name : kernels)
    markKernel(translated->getFunction(name));
  return translated;
}

FailureOr<std::string> emit(Session &session, llvm::Module &module, llvm::TargetMachine &machine,
                            llvm::CodeGenFileType type) {
  SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, type))
    return session.fail("LLVM cannot emit code for this target", RT_ERROR_INTERNAL);
  passes.run(module);
  if (session.diagnostics().hasErrors())
    return failure();
  return bytes.str().str();
}

LogicalResult checkUndefinedSymbols(Session &session, StringRef object) {
  auto file = llvm::object::ObjectFile::createObjectFile(llvm::MemoryBufferRef(object, "object"));
  if (!file)
    return session.fail(llvm::toString(file.takeError()), RT_ERROR_INTERNAL);
  std::vector<StringRef> missing;
  for (const llvm::object::SymbolRef &symbol : (*file)->symbols()) {
    StringRef name = llvm::expectedToOptional(symbol.getName()).value_or("");
    uint32_t flags = llvm::expectedToOptional(symbol.getFlags()).value_or(0);
    if ((flags & llvm::object::SymbolRef::SF_Undefined) && !name.empty() && !isRuntimeSymbol(name))
      missing.push_back(name);
  }
  if (missing.empty())
    return success();
  return session.fail("the generated code needs " + llvm::join(missing, ", ") +
                      ", which the runtime does not provide");
}

FailureOr<std::string> compileToObject(Session &session, const CpuTarget &target,
                                       ArrayRef<std::string> kernels) {
  llvm::LLVMContext context;
  context.setDiagnosticHandler(std::make_unique<DiagnosticCollector>(session));
  context.setDiscardValueNames(session.request().dumpAfter.empty());

  std::optional<StepScope> step(std::in_place, session, "translation to LLVM IR");
  std::unique_ptr<llvm::Module> module = translate(session, target, kernels, context);
  if (!module)
    return failure();

  step.emplace(session, "LLVM optimization");
  optimizeLlvmModule(*module, *target.machine, session.options().optLevel);
  if (session.wantsDumpAfter("llvm")) {
    std::string text;
    llvm::raw_string_ostream(text) << *module;
    session.finishWithDump(std::move(text));
    return failure();
  }

  step.emplace(session, "LLVM code generation");
  bool dumps = session.wantsDumpAfter("asm");
  FailureOr<std::string> code =
      emit(session, *module, *target.machine,
           dumps ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile);
  if (succeeded(code) && dumps) {
    session.finishWithDump(std::move(*code));
    return failure();
  }
  return code;
}

} // namespace

FailureOr<CompiledVariant> generateCode(Session &session, const CpuTarget &target) {
  ModuleOp module = session.module;
  if (target.machine->getTargetTriple().isX86() && failed(rejectScalableVectors(module)))
    return failure();
  std::vector<std::string> kernels = kernelNames(module);
  FailureOr<ModuleInterface> interface = [&] {
    StepScope step(session, "interface");
    return takeInterface(module);
  }();
  if (failed(interface))
    return failure();

  FailureOr<std::string> object = failure();
  if (auto reason = catchFatalError([&] { object = compileToObject(session, target, kernels); }))
    return session.fail("LLVM code generation failed: " + *reason, RT_ERROR_COMPILER_CRASH);
  if (failed(object) || failed(checkUndefinedSymbols(session, *object)))
    return failure();
  return CompiledVariant{std::move(*interface), std::move(*object)};
}

} // namespace rt
