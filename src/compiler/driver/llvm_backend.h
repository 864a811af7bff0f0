// From LLVM IR to objects. Nothing here touches the session, so it may run on any thread.
#pragma once

#include "compiler/driver/code_emitter.h"

#include <optional>
#include <string>
#include <vector>

namespace rt {

/// What LLVM had to say. Without a handler it prints, and exits on an error.
struct LlvmMessages {
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
  /// Why LLVM gave up, if it did.
  std::optional<std::string> fatal;

  /// This must outlive the context's use.
  void listenTo(llvm::LLVMContext &context);
};

struct CompiledPart {
  std::string object;
  LlvmMessages messages;
};

/// Optimizes and compiles each bitcode on whichever core is free, while this thread first does
/// `ownWork`. No thread outlives the call.
std::vector<CompiledPart> compileParts(const std::vector<std::string> &bitcodes,
                                       const CodeEmitter &model, int64_t level,
                                       llvm::function_ref<void()> ownWork);

} // namespace rt
