// The input is lines of `key=value`.
#include "artifact/compile_protocol.h"
#include "fuzzer.h"
#include "support/error.h"
#include "support/text.h"

#include <algorithm>

namespace {

std::string_view takeUntil(std::string_view &text, char separator) {
  std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

} // namespace

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  rt::OptionSettings settings;
  for (std::string_view text(reinterpret_cast<const char *>(data), size); !text.empty();) {
    std::string_view value = takeUntil(text, '\n');
    std::string_view key = takeUntil(value, '=');
    try {
      settings.set(key, value);
    } catch (const rt::Error &error) {
      demand(error.code() == RT_ERROR_INVALID_ARGUMENT, "a bad option is an invalid argument");
    }
    if (std::optional<uint64_t> bytes = rt::parseSize(value))
      demand(rt::parseSize(rt::formatSize(*bytes)) == bytes, "a size reads back as printed");
  }

  rt::CompileRequest sent;
  settings.applyTo(sent.options); // must not throw: every setting was accepted
  std::string encoded = rt::protocol::encodeRequest(sent, "/");
  rt::CompileRequest received;
  rt::protocol::decodeRequest(encoded, received);
  demand(rt::protocol::encodeRequest(received, "/") == encoded, "options reach the worker intact");
  return 0;
}
