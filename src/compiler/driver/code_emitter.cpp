#include "compiler/driver/code_emitter.h"

#include "llvm/CodeGen/Passes.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Pass.h"

using namespace llvm;

namespace rt {
namespace {

/// Leaves out the instruction scheduler. With AVX-512's registers it hoists the loads of a tile's
/// next step and then spills the sums; with fewer, it is what keeps them from being spilled.
class UnscheduledPasses : public legacy::PassManager {
public:
  void add(Pass *pass) override {
    std::unique_ptr<Pass> owned(pass);
    if (owned->getPassID() != &MachineSchedulerID)
      PassManager::add(owned.release());
  }
};

std::unique_ptr<legacy::PassManager> passesFor(TargetMachine &machine, raw_pwrite_stream &stream,
                                               CodeGenFileType type) {
  bool hasAvx512 =
      machine.getTargetTriple().isX86() && machine.getMCSubtargetInfo()->checkFeatures("+avx512f");
  auto passes =
      hasAvx512 ? std::make_unique<UnscheduledPasses>() : std::make_unique<legacy::PassManager>();
  if (machine.addPassesToEmitFile(*passes, stream, nullptr, type))
    report_fatal_error("LLVM cannot emit code for this target");
  return passes;
}

} // namespace

std::unique_ptr<CodeEmitter> CodeEmitter::clone() const {
  return std::make_unique<CodeEmitter>(
      std::unique_ptr<TargetMachine>(machine_->getTarget().createTargetMachine(
          machine_->getTargetTriple(), machine_->getTargetCPU(), machine_->getTargetFeatureString(),
          machine_->Options, machine_->getRelocationModel(), machine_->getCodeModel(),
          machine_->getOptLevel())));
}

std::string CodeEmitter::emitObject(Module &module) {
  if (!passes_)
    passes_ = passesFor(*machine_, stream_, CodeGenFileType::ObjectFile);
  object_.clear();
  passes_->run(module);
  return object_.str().str();
}

std::string CodeEmitter::emitAssembly(Module &module) {
  SmallString<0> text;
  raw_svector_ostream stream(text);
  passesFor(*machine_, stream, CodeGenFileType::AssemblyFile)->run(module);
  return text.str().str();
}

} // namespace rt
