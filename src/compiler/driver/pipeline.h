// The `pipeline` option, as a list of steps that each run on the whole module.
#pragma once

#include "mlir/Pass/PassManager.h"

#include <string>
#include <vector>

namespace rt {

class Session;

/// One pass or registered pipeline. `func.func(cse,canonicalize)` is two steps, so that a dump, a
/// reproducer or the first half of rt-lower can come between any two passes.
struct PipelineStep {
  std::vector<std::string> anchors; // the ops that it is nested on, outermost first
  std::string name;
  std::string options; // without the braces
};

using Pipeline = std::vector<PipelineStep>;

/// Reads `default`, `reference` or MLIR's textual syntax, and checks every name and option.
mlir::FailureOr<Pipeline> parsePipeline(Session &session, llvm::StringRef text, bool forGpu);

/// Runs a step on the session's module. Fails if the compile is to go no further.
mlir::LogicalResult runStep(Session &session, const PipelineStep &step);

/// Whether the pass of this name makes ops of the llvm dialect out of those that rt-lower checks.
bool isLlvmConversion(llvm::StringRef argument);
/// The same for any pass of a textual pipeline whose registered pipelines have been expanded.
bool mentionsLlvmConversion(llvm::StringRef pipelineText);

} // namespace rt
