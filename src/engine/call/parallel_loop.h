#pragma once

#include "artifact/abi.h"

namespace rt {

/// For abi::Services::parallelFor.
abi::Status runParallelLoop(abi::Frame *frame, int64_t count, abi::Task task, void *captures);

} // namespace rt
