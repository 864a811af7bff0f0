// LLVM 22 keeps what it learns of a SPIR-V module in one static object, and clears only part of it
// for the next. The ids of blocks stay, under their function's address. A later function at the
// same address inherits them, and its module is invalid (llvm/llvm-project#160613).

#include "back_end_state.h"

#include "spirv_state_size.h"

#include <array>

namespace rt::backends::level_zero {

#if RT_SPIRV_STATE_BYTES
using BackEndState = std::array<char, RT_SPIRV_STATE_BYTES>;
extern BackEndState backEndState asm("_ZN4llvm19SPIRVModuleAnalysis3MAIE");
void destroyBackEndState(BackEndState *) asm("_ZN4llvm5SPIRV18ModuleAnalysisInfoD2Ev");
#endif

std::unique_lock<std::mutex> takeFreshBackEnd() {
  static std::mutex mutex;
  std::unique_lock lock(mutex);
#if RT_SPIRV_STATE_BYTES
  // Its constructor has no symbol, and allocates nothing: the first bytes make the object anew.
  static const BackEndState unused = backEndState;
  destroyBackEndState(&backEndState);
  backEndState = unused;
#endif
  return lock;
}

} // namespace rt::backends::level_zero
