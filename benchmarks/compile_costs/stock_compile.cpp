// Compiles with stock MLIR, in one warm process: its passes, and then ExecutionEngine at O0.
//
// Each line of stdin is a module with a function @f. Each line of stdout is the seconds that one
// took, up to holding the function's address. The context and the passes are made once.
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"
#include "llvm/Support/TargetSelect.h"

#include <chrono>
#include <iostream>

namespace {

constexpr const char *kPasses =
    "one-shot-bufferize{bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map},buffer-deallocation-pipeline,"
    "convert-bufferization-to-memref,convert-linalg-to-loops,expand-strided-metadata,lower-affine,"
    "convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts";

std::unique_ptr<mlir::ExecutionEngine> compile(const std::string &source,
                                               mlir::PassManager &passes) {
  auto module = mlir::parseSourceString<mlir::ModuleOp>(source, passes.getContext());
  if (!module || mlir::failed(passes.run(*module)))
    return nullptr;
  mlir::ExecutionEngineOptions options;
  options.jitCodeGenOptLevel = llvm::CodeGenOptLevel::None;
  options.enableGDBNotificationListener = options.enablePerfNotificationListener = false;
  auto builder = llvm::cantFail(llvm::orc::JITTargetMachineBuilder::detectHost());
  builder.setCodeGenOptLevel(llvm::CodeGenOptLevel::None);
  auto engine = llvm::cantFail(mlir::ExecutionEngine::create(
      *module, options, llvm::cantFail(builder.createTargetMachine())));
  llvm::cantFail(engine->lookupPacked("f"));
  return engine;
}

} // namespace

int main() {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  mlir::registerAllPasses();
  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  mlir::registerAllToLLVMIRTranslations(registry);
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  mlir::PassManager passes(&context);
  if (mlir::failed(mlir::parsePassPipeline(kPasses, passes)))
    return 1;

  using Clock = std::chrono::steady_clock;
  for (std::string source; std::getline(std::cin, source);) {
    Clock::time_point start = Clock::now();
    std::unique_ptr<mlir::ExecutionEngine> engine = compile(source, passes);
    if (!engine)
      return 1;
    std::cout << std::chrono::duration<double>(Clock::now() - start).count() << '\n' << std::flush;
  }
}
