#pragma once

#include "runtime/backend.h"

namespace rt::backends::cuda {

/// Fills in the entries for queues and events, which are the driver's streams and events.
void addQueues(rt_backend &table);

} // namespace rt::backends::cuda
