#include "artifact/format.h"

#include <cstring>
#include <libdeflate.h>

namespace rt::format {

uint32_t checksumOf(std::string_view artifact) {
  artifact.remove_prefix(sizeof(Header));
  return libdeflate_crc32(0, artifact.data(), artifact.size());
}

Header headerFor(const ScatteredBytes &sections) {
  Header header{{}, kVersion, 0, sizeof(Header) + sections.size()};
  kMagic.copy(header.magic, sizeof header.magic);
  for (Bytes part : sections.parts())
    header.checksum = libdeflate_crc32(header.checksum, part.view.data(), part.view.size());
  return header;
}

void seal(char *artifact, size_t size) {
  const Header header =
      headerFor(ScatteredBytes(Bytes{{artifact + sizeof(Header), size - sizeof(Header)}}));
  std::memcpy(artifact, &header, sizeof header);
}

} // namespace rt::format
