#pragma once

#include "engine/call/operands.h"
#include "engine/device/mirrors.h"

namespace rt {

/// A call's values with each one that is on the device replaced by one on the host, whose memory
/// stays untouched unless host code needs the elements. Views that overlap go on overlapping.
class StandIns {
public:
  /// Points `operands` at the replacements. Throws an Error for a value on another device.
  StandIns(Operands &operands, const Device &device, Scratch &scratch);
  StandIns(const StandIns &) = delete;
  StandIns &operator=(const StandIns &) = delete;
  /// Passes on to the caller's values what became of their replacements. The call's Stream must
  /// have ended.
  ~StandIns();

  bool anyArgumentOnDevice() const { return anyArgument_; }
  const std::vector<Access> &accesses() const { return accesses_; }
  void addMirrors(Mirrors &mirrors) const;

private:
  struct Shadow {
    Span onDevice;
    BlockPtr block;
    bool consumed = false;
  };

  rt_value &given(size_t position) const;
  Span checkDevice(const Operands &operands, size_t position, const Device &device);
  void replace(const Operands &operands, size_t position, Span span, Scratch &scratch);

  std::span<rt_value> arguments_;
  std::span<rt_value> results_;
  /// The arguments, then the results. A position counts through both.
  std::span<rt_value> values_;
  std::vector<Shadow> shadows_;
  std::vector<Access> accesses_;
  bool anyArgument_ = false;
};

} // namespace rt
