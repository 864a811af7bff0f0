// The layout of an artifact's bytes, which docs/rtm-format.md describes.
#pragma once

#include "support/scattered_bytes.h"

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace rt::format {

inline constexpr std::string_view kMagic = "\x89RTM\r\n\x1a\n";
inline constexpr uint32_t kVersion = 1;

struct Header {
  char magic[8];
  uint32_t version;
  uint32_t checksum; // of everything after the header
  uint64_t size;     // of the whole artifact
};
static_assert(sizeof(Header) == 24);

/// A section's type is four letters, so that it can be read in a hex dump.
consteval uint32_t tag(std::string_view letters) {
  return letters[0] | letters[1] << 8 | letters[2] << 16 | letters[3] << 24;
}

inline constexpr uint32_t kFunction = tag("FUNC");
inline constexpr uint32_t kImport = tag("IMPT");
inline constexpr uint32_t kWarning = tag("WARN");
inline constexpr uint32_t kPadding = tag("PADD");
inline constexpr uint32_t kVariant = tag("VARI");
// These belong to the variant before them.
inline constexpr uint32_t kObject = tag("OBJT");
inline constexpr uint32_t kConstants = tag("CNST");
inline constexpr uint32_t kDevice = tag("DEVC");

/// A reader that does not know the section's type must refuse the artifact.
inline constexpr uint32_t kRequired = 1;

struct SectionHeader {
  uint32_t type;
  uint32_t flags;
  uint64_t size; // of the payload that follows
};
static_assert(sizeof(SectionHeader) == 16);

/// The checksum that the header of `artifact` should hold.
uint32_t checksumOf(std::string_view artifact);

Header headerFor(const ScatteredBytes &sections);

/// Fills in the header of an artifact whose sections are in place.
void seal(char *artifact, size_t size);

} // namespace rt::format
