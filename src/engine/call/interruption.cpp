#include "engine/call/interruption.h"

#include "engine/threads/float_mode.h"
#include "support/error.h"

namespace rt {

void Interruption::check() const {
  for (const Interruption *level = this; level; level = level->outer_) {
    if (level->cancel_.callback) {
      DefaultFloatMode restoredIfChanged;
      if (level->cancel_.callback(level->cancel_.userData) != 0)
        throw Error(RT_ERROR_CANCELLED, "the call was cancelled");
    }
    if (level->timeout_.count() != 0 && Clock::now() - level->start_ >= level->timeout_)
      throw Error(RT_ERROR_CANCELLED, "the call took longer than timeout_ms (" +
                                          std::to_string(level->timeout_.count()) + ")");
  }
}

} // namespace rt
