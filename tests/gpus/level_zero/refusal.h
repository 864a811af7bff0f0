#pragma once

#include <level_zero/ze_api.h>

#include <stdexcept>
#include <string>

namespace rt::test_gpus {

/// Ends a call with a status. Unless `what` is empty, the caller broke a rule, and it is printed.
struct Refusal : std::runtime_error {
  explicit Refusal(ze_result_t status, const std::string &what = {})
      : std::runtime_error(what), status(status) {}
  ze_result_t status;
};

inline void require(bool condition, const char *what,
                    ze_result_t status = ZE_RESULT_ERROR_INVALID_ARGUMENT) {
  if (!condition)
    throw Refusal(status, what);
}

// The validation layer of loader 1.8 does not look at tags.
template <typename Structure>
void requireTag(const Structure &structure, ze_structure_type_t tag) {
  require(structure.stype == tag, "a structure has the wrong stype");
}

} // namespace rt::test_gpus
