#include "compiler/driver/codegen.h"

#include "compiler/driver/fatal_errors.h"
#include "compiler/driver/llvm_backend.h"
#include "compiler/driver/llvm_optimizer.h"
#include "compiler/driver/runtime_symbols.h"
#include "compiler/driver/session.h"
#include "compiler/driver/split_module.h"
#include "compiler/stages.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Object/ObjectFile.h"

using namespace mlir;

namespace rt {
namespace {

/// A back end that lacks them crashes.
LogicalResult rejectScalableVectors(ModuleOp module, const llvm::Triple &triple) {
  AttrTypeWalker walker; // remembers the types that it has seen
  walker.addWalk([](VectorType vector) {
    return vector.isScalable() ? WalkResult::interrupt() : WalkResult::advance();
  });
  auto isScalable = [&](Type type) { return walker.walk(type).wasInterrupted(); };
  WalkResult result = module.walk([&](Operation *op) -> WalkResult {
    if (isa<LLVM::vscale>(op) || llvm::any_of(op->getResultTypes(), isScalable) ||
        llvm::any_of(op->getOperandTypes(), isScalable))
      return emitError(op->getLoc(), "scalable vectors do not exist on ")
             << (triple.isX86() ? "x86-64" : "NEON") << "; use fixed sizes";
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

LogicalResult rejectForeignIntrinsics(Session &session, const llvm::Module &module) {
  const llvm::Triple &triple = module.getTargetTriple();
  for (const llvm::Function &function : module)
    if (function.getName().starts_with(triple.isX86() ? "llvm.aarch64." : "llvm.x86."))
      return session.fail("'" + function.getName() + "' does not exist on " + triple.getArchName());
  return success();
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

/// x86's conversion to bf16 flushes subnormals, and LLVM uses it even to move a value. So only the
/// functions that ask for a bf16 instruction by name may have any.
void keepBf16Subnormals(llvm::Module &module, const CpuTarget &target) {
  auto flushes = [](StringRef name) {
    return name.contains("avx512bf16") || name.contains("neconvert") || name.contains("vcvtne");
  };
  if (llvm::none_of(target.features, flushes))
    return;
  DenseSet<const llvm::Function *> asking;
  for (const llvm::Function &intrinsic : module)
    if (intrinsic.isIntrinsic() && flushes(intrinsic.getName()))
      for (const llvm::User *call : intrinsic.users())
        asking.insert(cast<llvm::Instruction>(call)->getFunction());
  std::string features = target.emitter->machine().getTargetFeatureString().str();
  features += StringRef(",-avx512bf16,-avxneconvert").drop_front(features.empty() ? 1 : 0);
  for (llvm::Function &function : module)
    if (!function.isDeclaration() && !asking.contains(&function) &&
        !function.hasFnAttribute("target-features"))
      function.addFnAttr("target-features", features);
}

void setFunctionAttributes(llvm::Module &module, const CpuTarget &target) {
  keepBf16Subnormals(module, target);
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
  const llvm::TargetMachine &machine = target.emitter->machine();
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

LogicalResult checkUndefinedSymbols(Session &session, ArrayRef<std::string> objects) {
  llvm::SetVector<StringRef> missing;
  llvm::StringSet<> defined;
  for (const std::string &object : objects) {
    auto file = llvm::object::ObjectFile::createObjectFile(llvm::MemoryBufferRef(object, "object"));
    if (!file)
      return session.fail(llvm::toString(file.takeError()), RT_ERROR_INTERNAL);
    for (const llvm::object::SymbolRef &symbol : (*file)->symbols()) {
      StringRef name = llvm::expectedToOptional(symbol.getName()).value_or("");
      uint32_t flags = llvm::expectedToOptional(symbol.getFlags()).value_or(0);
      if (!(flags & llvm::object::SymbolRef::SF_Undefined))
        defined.insert(name);
      else if (!name.empty() && !isRuntimeSymbol(name))
        missing.insert(name);
    }
  }
  missing.remove_if([&](StringRef name) { return defined.contains(name); });
  if (missing.empty())
    return success();
  return session.fail("the generated code needs " + llvm::join(missing, ", ") +
                      ", which the runtime does not provide");
}

LogicalResult report(Session &session, const LlvmMessages &messages) {
  for (const std::string &warning : messages.warnings)
    session.diagnostics().addWarning(warning);
  for (const std::string &error : messages.errors)
    (void)session.fail(error);
  if (messages.fatal)
    return session.fail("LLVM code generation failed: " + *messages.fatal, RT_ERROR_COMPILER_CRASH);
  return success(messages.errors.empty());
}

void optimize(Session &session, llvm::Module &module, CodeEmitter &emitter) {
  StepScope step(session, "LLVM optimization");
  optimizeLlvmModule(module, emitter.machine(), session.options().optLevel);
}

/// Fails once the dump has been taken. A dump shows the module whole.
LogicalResult dumpIfWanted(Session &session, llvm::Module &module, CodeEmitter &emitter) {
  const bool wantsIr = session.wantsDumpAfter("llvm");
  if (!wantsIr && !session.wantsDumpAfter("asm"))
    return success();
  optimize(session, module, emitter);
  StepScope step(session, "LLVM code generation");
  std::string text;
  if (wantsIr)
    llvm::raw_string_ostream(text) << module;
  else
    text = emitter.emitAssembly(module);
  session.dump() = std::move(text);
  return failure();
}

/// The first part is the module itself, without the kernels that the others hold.
void compileToParts(Session &session, const CpuTarget &target, ArrayRef<std::string> kernels,
                    std::deque<CompiledPart> &parts) {
  CompiledPart &own = parts.emplace_back();
  auto context = std::make_unique<llvm::LLVMContext>();
  own.messages.listenTo(*context);
  context->setDiscardValueNames(session.request().dumpAfter.empty());

  std::optional<StepScope> step(std::in_place, session, "translation to LLVM IR");
  std::unique_ptr<llvm::Module> module = translate(session, target, kernels, *context);
  step.reset();
  CodeEmitter &emitter = *target.emitter;
  if (!module || failed(rejectForeignIntrinsics(session, *module)) ||
      failed(dumpIfWanted(session, *module, emitter)))
    return;

  const int64_t level = session.options().optLevel;
  std::vector<std::string> bitcodes;
  if (level > 0 && isWorthSplitting(*module)) {
    step.emplace(session, "division of LLVM IR");
    simplifyCalls(*module, emitter.machine());
    bitcodes = splitOffKernels(*module);
    step.reset();
  }
  auto compileOwnPart = [&] {
    own.messages.fatal = catchFatalError([&] {
      optimize(session, *module, emitter);
      step.emplace(session, "LLVM code generation");
      own.object = emitter.emitObject(*module);
    });
  };
  for (CompiledPart &part : compileParts(bitcodes, emitter, level, compileOwnPart))
    parts.push_back(std::move(part));
  if (own.messages.fatal) { // in the middle of a pass, and not safe to destroy
    std::ignore = module.release();
    std::ignore = context.release();
  }
}

} // namespace

FailureOr<CompiledVariant> generateCode(Session &session, const CpuTarget &target) {
  ModuleOp module = session.module;
  if (failed(rejectScalableVectors(module, target.emitter->machine().getTargetTriple())))
    return failure();
  std::vector<std::string> kernels = kernelNames(module);
  FailureOr<ModuleInterface> interface = [&] {
    StepScope step(session, "interface");
    return takeInterface(module);
  }();
  if (failed(interface))
    return failure();

  std::deque<CompiledPart> parts;
  if (auto reason = catchFatalError([&] { compileToParts(session, target, kernels, parts); }))
    parts.front().messages.fatal = std::move(reason);
  std::vector<std::string> objects;
  for (CompiledPart &part : parts) {
    if (part.messages.fatal) // the back end's passes are not safe to destroy either
      std::ignore = new std::shared_ptr(target.emitter);
    if (failed(report(session, part.messages)))
      return failure();
    objects.push_back(std::move(part.object));
  }
  if (session.dump())
    session.stop();
  if (session.stopped() || session.diagnostics().hasErrors() ||
      failed(checkUndefinedSymbols(session, objects)))
    return failure();
  return CompiledVariant{std::move(*interface), std::move(objects)};
}

} // namespace rt
