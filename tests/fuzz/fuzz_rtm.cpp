#include "artifact/artifact.h"
#include "artifact/format.h"
#include "fuzzer.h"
#include "support/error.h"

#include <optional>

namespace {

void tryToRead(std::string_view bytes) {
  std::optional<rt::Artifact> artifact;
  try {
    artifact = rt::readArtifact(bytes);
  } catch (const rt::Error &error) {
    demand(error.code() == RT_ERROR_ARTIFACT, "a bad artifact is refused as one");
    return;
  }
  std::string written = rt::writeArtifact(*artifact);
  demand(rt::writeArtifact(rt::readArtifact(written)) == written, "what was read can be rewritten");
}

} // namespace

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  tryToRead({reinterpret_cast<const char *>(data), size});
  // Almost no mutation survives the checksum, so also try the input under a header that fits it.
  if (size >= sizeof(rt::format::Header)) {
    std::vector<char> sealed(data, data + size);
    rt::format::seal(sealed.data(), size);
    tryToRead({sealed.data(), size});
  }
  return 0;
}
