#include "compiler/device/llvm_target.h"

#include "compiler/device/legalize/steps.h"
#include "compiler/dialect/tile_ops.h"
#include "compiler/driver/fatal_errors.h"
#include "compiler/lower/steps.h"
#include "compiler/math/passes.h"
#include "compiler/settings.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"

using namespace mlir;

namespace rt::device {
namespace {

/// A thread has no registers for a longer vector, and each lane would be an instruction.
constexpr int64_t kMostUnrolledLanes = 128;

/// Without a handler LLVM prints, and exits on an error.
struct FirstBackEndError : llvm::DiagnosticHandler {
  bool handleDiagnostics(const llvm::DiagnosticInfo &info) override {
    if (info.getSeverity() == llvm::DS_Error && text.empty()) {
      llvm::raw_string_ostream stream(text);
      llvm::DiagnosticPrinterRawOStream printer(stream);
      info.print(printer);
    }
    return true;
  }

  std::string text;
};

LogicalResult lowerKernelBodies(ModuleOp module, const ChipModel &model) {
  lower::rollVectors(module, kMostUnrolledLanes);
  legalize::lowerGpuOps(module, model);
  legalize::lowerMemory(module, model);
  legalize::lowerTileOps(module);
  if (failed(legalize::expandMath(module)) || failed(lower::lowerVectors(module)))
    return failure();
  legalize::unrollVectors(module);
  legalize::widenArithmetic(module);
  PassManager passes(module.getContext());
  passes.enableVerifier(false);
  passes.addPass(numerics::createExpandArithPass());
  if (failed(passes.run(module)) || failed(lower::resolveReshapes(module)) ||
      failed(lower::lowerAtomics(module)))
    return failure();
  legalize::lowerSizeQueries(module);
  legalize::useStorageTypes(module);
  return lower::convertToLlvm(module);
}

SmallVector<llvm::Function *> matrixFunctionsOf(llvm::Module &module) {
  return llvm::filter_to_vector(llvm::make_pointer_range(module), [](llvm::Function *function) {
    return function->getName().starts_with(legalize::kMatrixFunctionPrefix);
  });
}

} // namespace

llvm::Value *packVector(llvm::IRBuilder<> &builder, ArrayRef<llvm::Value *> scalars,
                        llvm::Type *type) {
  llvm::Value *vector = scalars.front();
  if (scalars.size() > 1) {
    vector = llvm::PoisonValue::get(llvm::FixedVectorType::get(vector->getType(), scalars.size()));
    for (auto [position, scalar] : llvm::enumerate(scalars))
      vector = builder.CreateInsertElement(vector, scalar, builder.getInt32(position));
  }
  return type ? builder.CreateBitCast(vector, type) : vector;
}

SmallVector<llvm::Value *> unpackMembers(llvm::IRBuilder<> &builder, llvm::Value *whole) {
  auto *vector = dyn_cast<llvm::FixedVectorType>(whole->getType());
  const unsigned count =
      vector ? vector->getNumElements() : whole->getType()->getStructNumElements();
  return llvm::map_to_vector(llvm::seq(count), [&](unsigned position) {
    return vector ? builder.CreateExtractElement(whole, builder.getInt32(position))
                  : builder.CreateExtractValue(whole, position);
  });
}

bool LlvmTarget::supports(Type number) const { return legalize::isSupported(number, model_); }

std::optional<std::string> LlvmTarget::obstacleIn(Operation *op) const {
  if (auto multiply = dyn_cast<ir::MatrixMultiplyOp>(op);
      multiply && (multiply.getElement() > llvm::to_underlying(MatrixElement::F64) ||
                   !matrixUnit(static_cast<MatrixElement>(multiply.getElement()))))
    return "this GPU has no matrix unit for these operands";
  return legalize::obstacleIn(op, model_);
}

llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
LlvmTarget::machineFor(StringRef triple, StringRef chip, llvm::CodeGenOptLevel level) {
  const llvm::Triple parsed(triple);
  std::string why;
  const llvm::Target *backEnd = llvm::TargetRegistry::lookupTarget(parsed, why);
  if (!backEnd)
    return llvm::createStringError(why);
  return std::unique_ptr<llvm::TargetMachine>(backEnd->createTargetMachine(
      parsed, chip, "", llvm::TargetOptions(), llvm::Reloc::PIC_, std::nullopt, level));
}

void LlvmTarget::replacePrimitives(llvm::Module &module) const {
  llvm::Function *placeholder = module.getFunction(legalize::kPrimitiveFunction);
  for (llvm::User *user : llvm::make_early_inc_range(placeholder->users())) {
    auto *call = cast<llvm::CallInst>(user);
    llvm::IRBuilder<> builder(call);
    const auto primitive =
        static_cast<Primitive>(cast<llvm::ConstantInt>(call->getArgOperand(0))->getZExtValue());
    llvm::Value *result =
        emitPrimitive(builder, primitive, call->getArgOperand(1), call->getArgOperand(2));
    if (!call->use_empty())
      call->replaceAllUsesWith(result);
    call->eraseFromParent();
  }
  placeholder->eraseFromParent();
}

void LlvmTarget::replaceMatrixMultiplies(llvm::Module &module) const {
  for (llvm::Function *placeholder : matrixFunctionsOf(module)) {
    for (llvm::User *user : llvm::make_early_inc_range(placeholder->users())) {
      auto *call = cast<llvm::CallInst>(user);
      llvm::IRBuilder<> builder(call);
      const SmallVector<llvm::Value *> all(call->args());
      const auto number = [&](unsigned at) {
        return cast<llvm::ConstantInt>(all[at])->getZExtValue();
      };
      const unsigned sums = call->getType()->getStructNumElements();
      const ArrayRef<llvm::Value *> words = ArrayRef(all).drop_front(2).drop_back(sums);
      const SmallVector<llvm::Value *> results = emitMatrixMultiply(
          builder, {static_cast<MatrixElement>(number(0)), words.take_front(number(1)),
                    words.drop_front(number(1)), ArrayRef(all).take_back(sums)});
      for (llvm::User *reader : llvm::make_early_inc_range(call->users())) {
        auto *member = cast<llvm::ExtractValueInst>(reader);
        member->replaceAllUsesWith(results[member->getIndices().front()]);
        member->eraseFromParent();
      }
      call->eraseFromParent();
    }
    placeholder->eraseFromParent();
  }
}

llvm::Expected<KernelImage> LlvmTarget::generate(llvm::Module &module, llvm::TargetMachine &machine,
                                                 StringRef textFormat) const {
  auto handler = std::make_unique<FirstBackEndError>();
  const std::string &backEndError = handler->text;
  module.getContext().setDiagnosticHandler(std::move(handler));

  SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (llvm::verifyModule(module, &stream))
    return llvm::createStringError("the generated LLVM IR is invalid: " + bytes.substr(0, 2000));
  replacePrimitives(module);
  for (llvm::Function *placeholder : matrixFunctionsOf(module))
    placeholder->setConvergent();
  legalize::scalarize(module, model_);
  replaceMatrixMultiplies(module);
  if (llvm::Error error = finish(module, machine))
    return error;
  if (textFormat == "llvm") {
    stream << module;
    return KernelImage{std::string(bytes), ""};
  }

  // A back end with no object format writes text, which is then packaged.
  const bool asText = !textFormat.empty() || !machine.getTarget().hasMCAsmBackend();
  llvm::legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, stream, nullptr,
                                  asText ? llvm::CodeGenFileType::AssemblyFile
                                         : llvm::CodeGenFileType::ObjectFile))
    return llvm::createStringError("LLVM cannot emit code for this target");
  passes.run(module);
  if (!backEndError.empty())
    return llvm::createStringError(backEndError);
  if (!textFormat.empty())
    return KernelImage{std::string(bytes), ""};
  return package(std::string(bytes));
}

FailureOr<KernelImage> LlvmTarget::compile(gpu::GPUModuleOp kernels, StringRef textFormat) const {
  const auto fail = [loc = kernels.getLoc()](const std::string &why) -> LogicalResult {
    return emitError(loc) << "cannot generate GPU code: " << why;
  };
  auto machine = createMachine();
  if (!machine)
    return fail(llvm::toString(machine.takeError()));

  if (failed(lowerVendorOps(kernels)))
    return failure();

  std::vector<std::pair<std::string, SmallVector<int32_t>>> blockSizes;
  for (auto kernel : kernels.getOps<gpu::GPUFuncOp>())
    blockSizes.emplace_back(kernel.getName(),
                            kernel.getKnownBlockSize().value_or(ArrayRef<int32_t>()));
  OwningOpRef<ModuleOp> module = legalize::createDeviceModule(kernels);
  module->getBody()->getOperations().splice(module->getBody()->end(),
                                            kernels.getBody()->getOperations());
  if (failed(lowerKernelBodies(*module, model_)))
    return failure();

  Builder builder(kernels);
  (*module)->setAttr(LLVM::LLVMDialect::getTargetTripleAttrName(),
                     builder.getStringAttr((*machine)->getTargetTriple().str()));
  (*module)->setAttr(
      LLVM::LLVMDialect::getDataLayoutAttrName(),
      builder.getStringAttr((*machine)->createDataLayout().getStringRepresentation()));
  // It owns the module. A fatal error leaves both in no state to be destroyed.
  auto context = std::make_unique<llvm::LLVMContext>();
  // The translation's own verifier prints to stderr.
  llvm::Module *translated =
      translateModuleToLLVMIR(*module, *context, "kernels", /*disableVerification=*/true).release();
  if (!translated)
    return failure();
  for (const auto &[name, blockSize] : blockSizes)
    markKernel(*translated->getFunction(name), blockSize);

  const std::unique_lock<std::mutex> turn = takeBackEnd();
  std::optional<llvm::Expected<KernelImage>> image;
  if (auto reason =
          catchFatalError([&] { image.emplace(generate(*translated, **machine, textFormat)); })) {
    std::ignore = context.release();
    return fail(*reason);
  }
  if (!*image)
    return fail(llvm::toString(image->takeError()));
  return std::move(**image);
}

} // namespace rt::device
