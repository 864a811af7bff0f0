#pragma once

#include "runtime/backend.h"

#include <string>

namespace rt {

/// The checked table of the plugin at `path`, or an Error. A plugin is never unloaded, since its
/// driver may have threads running.
const rt_backend &loadPlugin(const std::string &path);

/// A table of this release's size, with null for the entries that `table` is too old to have.
rt_backend completed(const rt_backend &table);

} // namespace rt
