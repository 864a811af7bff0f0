#pragma once

#include "runtime/types.h"

#include <stdexcept>
#include <string>

namespace rt {

/// Every failure outside MLIR's own code; the C ABI turns it into an `rt_error`.
class Error : public std::runtime_error {
public:
  Error(rt_code code, const std::string &message) : std::runtime_error(message), code_(code) {}
  rt_code code() const { return code_; }

private:
  rt_code code_;
};

} // namespace rt
