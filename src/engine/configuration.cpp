#include "engine/configuration.h"

#include "support/error.h"
#include "support/text.h"

#include <charconv>

namespace rt {

static std::optional<uintptr_t> parseStream(std::string_view text) {
  std::string_view digits = trim(text);
  if (digits.empty())
    return std::nullopt;
  const bool isHex = digits.starts_with("0x") || digits.starts_with("0X");
  digits.remove_prefix(isHex ? 2 : 0);
  uintptr_t address = 0;
  const char *end = digits.data() + digits.size();
  auto [next, failure] = std::from_chars(digits.data(), end, address, isHex ? 16 : 10);
  if (failure != std::errc() || next != end)
    throw Error(RT_ERROR_INVALID_ARGUMENT,
                "option 'stream': expected the address of a stream, got " + quote(text));
  return address;
}

void Configuration::set(std::string_view key, std::string_view value) {
  if (key == "stream") {
    stream_ = parseStream(value);
    setsStream_ = true;
  }
  settings_.set(key, value);
  if (std::string_view(infoOf(key).phase) != "call")
    earlier_[std::string(key)] = value;
  if (key == "threads")
    threads_ = options().threads;
  else if (key == "max_call_memory")
    callMemory_ = options().maxCallMemory;
  else if (key == "timeout_ms")
    timeout_ = options().timeoutMilliseconds;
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
  if (over->cancel.callback)
    merged.cancel = over->cancel;
  return merged;
}

Options Configuration::options() const {
  Options options;
  settings_.applyTo(options);
  return options;
}

} // namespace rt
