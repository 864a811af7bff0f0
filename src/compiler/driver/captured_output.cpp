#include "compiler/driver/captured_output.h"

#include <utility>

namespace rt {
namespace {

thread_local CapturedOutput *currentOutput = nullptr;

/// A print of a whole model holds its weights.
constexpr size_t kMaxBytes = size_t{4} << 20;

} // namespace

CapturedOutput::CapturedOutput() : raw_fd_ostream(-1, /*shouldClose=*/false, /*unbuffered=*/true) {
  currentOutput = this;
}

CapturedOutput::~CapturedOutput() { currentOutput = nullptr; }

std::string CapturedOutput::take() {
  if (text_.size() == kMaxBytes)
    text_ += " ...";
  return llvm::StringRef(std::exchange(text_, {})).trim().str();
}

void CapturedOutput::write_impl(const char *bytes, size_t size) {
  text_.append(bytes, std::min(size, kMaxBytes - text_.size()));
}

llvm::raw_fd_ostream &realOuts() asm("__real__ZN4llvm4outsEv");
llvm::raw_fd_ostream &realErrs() asm("__real__ZN4llvm4errsEv");
llvm::raw_fd_ostream &wrappedOuts() asm("__wrap__ZN4llvm4outsEv");
llvm::raw_fd_ostream &wrappedErrs() asm("__wrap__ZN4llvm4errsEv");

llvm::raw_fd_ostream &wrappedOuts() { return currentOutput ? *currentOutput : realOuts(); }
llvm::raw_fd_ostream &wrappedErrs() { return currentOutput ? *currentOutput : realErrs(); }

} // namespace rt
