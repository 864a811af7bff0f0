#pragma once

#include <cfenv>
#include <cstdint>

namespace rt {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps on nothing. Afterwards
/// the mode is as the host left it.
class DefaultFloatMode {
public:
  DefaultFloatMode(const DefaultFloatMode &) = delete;
  DefaultFloatMode &operator=(const DefaultFloatMode &) = delete;

#if defined(__x86_64__)
  // <cfenv> takes longer than a whole call, so the registers are read directly.
  explicit DefaultFloatMode(bool hostMayChangeIt = true)
      : host_(read()), mayChange_(hostMayChangeIt || host_ != kDefault) {
    if (host_ != kDefault)
      write(kDefault);
  }
  ~DefaultFloatMode() {
    if (mayChange_ && read() != host_)
      write(host_);
  }

private:
  struct Mode {
    uint32_t sse;
    uint16_t x87;
    bool operator==(const Mode &other) const {
      constexpr uint32_t kStickyFlags = 0x3f;
      return (sse | kStickyFlags) == (other.sse | kStickyFlags) && x87 == other.x87;
    }
  };
  static constexpr Mode kDefault{0x1f80, 0x37f};

  static Mode read() {
    uint32_t sse; // not the fields of a Mode, which would be loaded as one and stall
    uint16_t x87;
    asm volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87) : : "memory");
    return {sse, x87};
  }
  static void write(Mode mode) {
    // A flag that is left would trap once the host's mode unmasks it.
    asm volatile("ldmxcsr %0; fnclex; fldcw %1" : : "m"(mode.sse), "m"(mode.x87) : "memory");
  }

  Mode host_;
  bool mayChange_;
#else
  explicit DefaultFloatMode(bool /*hostMayChangeIt*/ = true) {
    std::fegetenv(&host_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&host_); }

private:
  std::fenv_t host_;
#endif
};

} // namespace rt
