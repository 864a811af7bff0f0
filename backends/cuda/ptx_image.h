// What the two halves agree on. An image is the text of PTX, which the driver compiles as it loads.
#pragma once

#include <cstdint>
#include <string_view>

namespace rt::backends::cuda {

struct Chip {
  std::string_view name;
  int capability;
  /// The most that one workgroup can have.
  int64_t workgroupMemoryKiB;
  /// Of a typical device.
  int64_t cores;
};

/// A device runs the code of each chip up to its own capability, so the newest serves later ones.
inline constexpr Chip kChips[] = {{"sm_70", 70, 96, 80},     {"sm_75", 75, 64, 40},
                                  {"sm_80", 80, 163, 108},   {"sm_86", 86, 99, 82},
                                  {"sm_89", 89, 99, 76},     {"sm_90", 90, 227, 132},
                                  {"sm_100", 100, 227, 148}, {"sm_120", 120, 99, 84}};

/// A kernel can declare only this much workgroup memory. One that needs more has it all given at
/// its launch, and the image has a line with this comment, the kernel's name and the bytes.
inline constexpr int64_t kMostDeclaredWorkgroupBytes = int64_t{48} << 10;
inline constexpr std::string_view kLaunchMemoryNote = "// workgroup memory at launch: ";

} // namespace rt::backends::cuda
