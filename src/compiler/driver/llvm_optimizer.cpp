#include "compiler/driver/llvm_optimizer.h"

#include "compiler/driver/runtime_symbols.h"
#include "compiler/driver/split_aggregates.h"
#include "compiler/stages.h"

#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/IPO/DeadArgumentElimination.h"
#include "llvm/Transforms/IPO/SCCP.h"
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

/// Runs the passes that `populate` adds.
void runPasses(Module &module, TargetMachine &machine, int64_t level,
               function_ref<void(PassBuilder &, ModulePassManager &)> populate) {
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

  ModulePassManager passes;
  populate(builder, passes);
  passes.run(module, modules);
}

/// Inlines the only call of a function by moving its blocks, where LLVM's inliner would copy them.
void moveBodyTo(CallInst &call, Function &callee) {
  BasicBlock *before = call.getParent();
  Function &caller = *before->getParent();
  BasicBlock *after = before->splitBasicBlock(&call);
  for (auto [parameter, argument] : zip_equal(callee.args(), call.args()))
    parameter.replaceAllUsesWith(argument);
  for (Instruction &first : make_early_inc_range(callee.getEntryBlock()))
    if (auto *slot = dyn_cast<AllocaInst>(&first); slot && slot->isStaticAlloca())
      slot->moveBefore(caller.getEntryBlock().begin());

  PHINode *result =
      call.use_empty() ? nullptr : PHINode::Create(call.getType(), 2, "", after->begin());
  for (BasicBlock &block : callee) {
    auto *exit = dyn_cast<ReturnInst>(block.getTerminator());
    if (!exit)
      continue;
    if (result)
      result->addIncoming(exit->getReturnValue(), &block);
    exit->eraseFromParent();
    BranchInst::Create(after, &block);
  }
  before->getTerminator()->setSuccessor(0, &callee.getEntryBlock());
  caller.splice(after->getIterator(), &callee);
  AttributeFuncs::mergeAttributesForInlining(caller, callee);
  if (result)
    call.replaceAllUsesWith(result);
  call.eraseFromParent();
  callee.eraseFromParent();
}

/// A call that returns a struct is slow to select, and each entry has one.
void inlineIntoEntries(Module &module) {
  auto isPlain = [](const Argument &parameter) {
    return !parameter.hasPassPointeeByValueCopyAttr();
  };
  auto returns = [](const BasicBlock &block) { return isa<ReturnInst>(block.getTerminator()); };
  for (Function &callee : make_early_inc_range(module)) {
    auto *call = callee.hasOneUse() ? dyn_cast<CallInst>(callee.user_back()) : nullptr;
    if (call && call->getCalledFunction() == &callee && callee.hasLocalLinkage() &&
        call->getFunction()->getName().starts_with("rt.entry.") && !callee.isVarArg() &&
        !callee.hasFnAttribute(Attribute::NoInline) && !callee.hasPersonalityFn() &&
        !callee.getSubprogram() && all_of(callee.args(), isPlain) && any_of(callee, returns) &&
        isInlineViable(callee).isSuccess())
      moveBodyTo(*call, callee);
  }
}

} // namespace

void optimizeLlvmModule(Module &module, TargetMachine &machine, int64_t level) {
  // No back end knows the llvm.matrix intrinsics, which some lowerings of vector.contract give.
  if (any_of(module, [](const Function &one) { return one.getName().starts_with("llvm.matrix."); }))
    runPasses(module, machine, level, [](PassBuilder &, ModulePassManager &passes) {
      passes.addPass(createModuleToFunctionPassAdaptor(LowerMatrixIntrinsicsPass()));
    });
  // At level 0, only what saves the back end more time than it takes.
  if (level == 0) {
    inlineIntoEntries(module);
    for_each(module, splitAggregates);
    return;
  }
  runPasses(module, machine, level, [&](PassBuilder &builder, ModulePassManager &passes) {
    const std::array levels{OptimizationLevel::O1, OptimizationLevel::O2, OptimizationLevel::O3};
    passes.addPass(builder.buildPerModuleDefaultPipeline(levels[level - 1]));
  });
}

void simplifyCalls(Module &module, TargetMachine &machine) {
  for_each(module, splitAggregates);
  runPasses(module, machine, 1, [](PassBuilder &, ModulePassManager &passes) {
    passes.addPass(IPSCCPPass(IPSCCPOptions(/*AllowFuncSpec=*/false)));
    passes.addPass(DeadArgumentEliminationPass());
  });
}

} // namespace rt
