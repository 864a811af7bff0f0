#include "engine/configuration.h"

namespace rt {

void Configuration::set(std::string_view key, std::string_view value) {
  settings_.set(key, value);
  if (key == "threads")
    threads_ = options().threads;
  else if (key == "max_call_memory")
    callMemory_ = options().maxCallMemory;
}

Configuration Configuration::overlaidWith(const Configuration *over) const {
  Configuration merged = *this;
  if (!over)
    return merged;
  for (const auto &[key, value] : over->settings_.values())
    merged.set(key, value);
  for (const auto &[name, binding] : over->bindings)
    merged.bindings[name] = binding;
  if (over->onWarning) {
    merged.onWarning = over->onWarning;
    merged.warningUserData = over->warningUserData;
  }
  if (over->onProgress) {
    merged.onProgress = over->onProgress;
    merged.progressUserData = over->progressUserData;
  }
  return merged;
}

Options Configuration::options() const {
  Options options;
  settings_.applyTo(options);
  return options;
}

} // namespace rt
