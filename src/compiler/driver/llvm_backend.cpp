#include "compiler/driver/llvm_backend.h"

#include "compiler/driver/fatal_errors.h"
#include "compiler/driver/llvm_optimizer.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Threading.h"

#include <atomic>
#include <system_error>
#include <thread>

using namespace llvm;

namespace rt {
namespace {

/// Each holds some tens of megabytes.
constexpr size_t kMaxCodeThreads = 8;

class MessageCollector : public DiagnosticHandler {
public:
  explicit MessageCollector(LlvmMessages &messages) : messages_(messages) {}

  bool handleDiagnostics(const DiagnosticInfo &info) override {
    bool isError = info.getSeverity() == DS_Error;
    if (!isError && info.getSeverity() != DS_Warning)
      return true;
    raw_string_ostream stream(
        (isError ? messages_.errors : messages_.warnings).emplace_back("LLVM code generation: "));
    DiagnosticPrinterRawOStream printer(stream);
    info.print(printer);
    return true;
  }

private:
  LlvmMessages &messages_;
};

void compilePart(StringRef bitcode, CodeEmitter &emitter, int64_t level, CompiledPart &part) {
  LLVMContext context;
  part.messages.listenTo(context);
  context.setDiscardValueNames(true);
  Expected<std::unique_ptr<Module>> module = parseBitcodeFile({bitcode, "module"}, context);
  if (!module)
    report_fatal_error(module.takeError());
  optimizeLlvmModule(**module, emitter.machine(), level);
  part.object = emitter.emitObject(**module);
}

} // namespace

void LlvmMessages::listenTo(LLVMContext &context) {
  context.setDiagnosticHandler(std::make_unique<MessageCollector>(*this));
}

std::vector<CompiledPart> compileParts(const std::vector<std::string> &bitcodes,
                                       const CodeEmitter &model, int64_t level,
                                       function_ref<void()> ownWork) {
  if (bitcodes.empty()) {
    ownWork();
    return {};
  }
  std::vector<CompiledPart> parts(bitcodes.size());
  std::atomic<size_t> next = 0;
  auto takeParts = [&](std::unique_ptr<CodeEmitter> emitter) {
    for (size_t index = next++; index < parts.size(); index = next++) {
      CompiledPart &part = parts[index];
      part.messages.fatal =
          catchFatalError([&] { compilePart(bitcodes[index], *emitter, level, part); });
      if (part.messages.fatal) {
        next = parts.size();
        std::ignore = emitter.release(); // in the middle of a pass, and not safe to destroy
        return;
      }
    }
  };

  const size_t count = std::min<size_t>(
      {hardware_concurrency().compute_thread_count(), parts.size() + 1, kMaxCodeThreads});
  std::vector<std::jthread> helpers;
  try {
    while (helpers.size() + 1 < count)
      helpers.emplace_back(takeParts, model.clone());
  } catch (const std::system_error &) { // NOLINT(bugprone-empty-catch): fewer threads will do
  }
  ownWork();
  takeParts(model.clone());
  helpers.clear();
  return parts;
}

} // namespace rt
