#pragma once

#include "llvm/Support/raw_ostream.h"

#include <string>

namespace rt {

/// While it lives, it gets what MLIR and LLVM print to `llvm::outs()` and `llvm::errs()` on this
/// thread: `transform.print`, `print-ir`, the option parser's complaints. The linker's `--wrap`
/// sends the two functions here.
class CapturedOutput : public llvm::raw_fd_ostream {
public:
  CapturedOutput();
  ~CapturedOutput() override;

  /// What has been printed since the last call.
  std::string take();

private:
  void write_impl(const char *bytes, size_t size) override;

  std::string text_;
};

} // namespace rt
