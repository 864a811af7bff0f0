#include "compiler/driver/llvm_optimizer.h"

#include "compiler/driver/runtime_symbols.h"
#include "compiler/stages.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Scalar/LowerMatrixIntrinsics.h"

#include <array>

using namespace llvm;

namespace rt {
namespace {

const Function *functionOf(const Any &unit) {
  if (const auto *function = any_cast<const Function *>(&unit))
    return *function;
  if (const auto *loop = any_cast<const Loop *>(&unit))
    return (*loop)->getHeader()->getParent();
  return nullptr;
}

/// The passes that would reshape a kernel's loops, or spend time on them to no end.
bool isSkippedInKernels(StringRef pass) {
  return is_contained({"LoopVectorizePass", "SLPVectorizerPass", "LoopUnrollPass",
                       "LoopFullUnrollPass", "LoopDistributePass", "LoopLoadEliminationPass",
                       "LoopIdiomRecognizePass", "SimpleLoopUnswitchPass", "IndVarSimplifyPass",
                       "LoopDeletionPass", "LoopInstSimplifyPass"},
                      pass);
}

/// LLVM must not invent a call of a library function that the engine lacks.
TargetLibraryInfoImpl engineLibrary(const Triple &triple) {
  TargetLibraryInfoImpl library(triple);
  for (unsigned index = LibFunc::Begin_LibFunc; index < LibFunc::End_LibFunc; ++index) {
    auto function = static_cast<LibFunc>(index);
    if (!isRuntimeSymbol(TargetLibraryInfo::getStandardName(function)))
      library.setUnavailable(function);
  }
  return library;
}

} // namespace

void optimizeLlvmModule(Module &module, TargetMachine &machine, int64_t level) {
  PassInstrumentationCallbacks callbacks;
  callbacks.registerShouldRunOptionalPassCallback([](StringRef pass, const Any &unit) {
    const Function *function = functionOf(unit);
    return !function || !function->hasFnAttribute(kKernelAttr) || !isSkippedInKernels(pass);
  });
  PipelineTuningOptions tuning;
  tuning.LoopVectorization = tuning.SLPVectorization = tuning.LoopInterleaving = level >= 2;
  PassBuilder builder(&machine, tuning, std::nullopt, &callbacks);

  TargetLibraryInfoImpl library = engineLibrary(machine.getTargetTriple());
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager callGraphs;
  ModuleAnalysisManager modules;
  functions.registerPass([&] { return TargetLibraryAnalysis(library); });
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraphs);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraphs, modules);

  const std::array levels{OptimizationLevel::O0, OptimizationLevel::O1, OptimizationLevel::O2,
                          OptimizationLevel::O3};
  ModulePassManager passes;
  // No back end knows the llvm.matrix intrinsics, which some lowerings of vector.contract give.
  if (any_of(module, [](const Function &one) { return one.getName().starts_with("llvm.matrix."); }))
    passes.addPass(createModuleToFunctionPassAdaptor(LowerMatrixIntrinsicsPass()));
  passes.addPass(builder.buildPerModuleDefaultPipeline(levels[std::clamp<int64_t>(level, 0, 3)]));
  passes.run(module, modules);
}

} // namespace rt
