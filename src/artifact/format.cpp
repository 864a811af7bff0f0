#include "artifact/format.h"

#include <cstring>
#include <libdeflate.h>

namespace rt::format {

uint32_t checksumOf(std::string_view artifact) {
  artifact.remove_prefix(sizeof(Header));
  return libdeflate_crc32(0, artifact.data(), artifact.size());
}

void seal(char *artifact, size_t size) {
  Header header{{}, kVersion, checksumOf({artifact, size}), size};
  kMagic.copy(header.magic, sizeof header.magic);
  std::memcpy(artifact, &header, sizeof header);
}

} // namespace rt::format
