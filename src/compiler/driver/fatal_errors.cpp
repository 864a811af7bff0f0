#include "compiler/driver/fatal_errors.h"

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/PrettyStackTrace.h"

#include <csetjmp>
#include <mutex>

namespace rt {
namespace {

// LLVM is built without exceptions, and its handler must not return, which leaves a jump.
thread_local std::jmp_buf *innermostCatcher = nullptr;
thread_local std::string fatalReason;

void jumpToCatcher(void *, const char *reason, bool) {
  if (!innermostCatcher)
    return;
  fatalReason = reason;
  std::longjmp(*innermostCatcher, 1); // NOLINT(modernize-avoid-setjmp-longjmp)
}

} // namespace

std::optional<std::string> catchFatalError(llvm::function_ref<void()> work) {
  static std::once_flag installed;
  std::call_once(installed, [] { llvm::install_fatal_error_handler(jumpToCatcher); });

  std::jmp_buf *const outerCatcher = innermostCatcher;
  const void *const stackTrace = llvm::SavePrettyStackState();
  std::jmp_buf catcher;
  if (setjmp(catcher) != 0) { // NOLINT(modernize-avoid-setjmp-longjmp)
    innermostCatcher = outerCatcher;
    llvm::RestorePrettyStackState(stackTrace);
    return std::move(fatalReason);
  }
  innermostCatcher = &catcher;
  work();
  innermostCatcher = outerCatcher;
  return std::nullopt;
}

} // namespace rt
