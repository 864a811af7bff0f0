#pragma once

#include "llvm/ADT/SmallString.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Target/TargetMachine.h"

#include <memory>
#include <string>

namespace rt {

/// One of LLVM's back ends. It keeps its passes and subtargets from module to module, as making
/// them takes longer than a small module does. One thread may use it at a time.
class CodeEmitter {
public:
  explicit CodeEmitter(std::unique_ptr<llvm::TargetMachine> machine)
      : machine_(std::move(machine)) {}

  llvm::TargetMachine &machine() const { return *machine_; }
  /// Another for the same target.
  std::unique_ptr<CodeEmitter> clone() const;

  /// Errors go to the handler of the module's context.
  std::string emitObject(llvm::Module &module);
  std::string emitAssembly(llvm::Module &module);

private:
  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::SmallString<0> object_;
  llvm::raw_svector_ostream stream_{object_};
  std::unique_ptr<llvm::legacy::PassManager> passes_;
};

} // namespace rt
