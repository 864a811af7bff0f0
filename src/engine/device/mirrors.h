// Host code only sees host addresses. This keeps the device's copy of what lies there, and knows
// for each byte which side has the newer value.
#pragma once

#include "engine/device/span.h"
#include "engine/device/stream.h"

namespace rt {

struct Mirror {
  enum class Kind : uint8_t {
    Block,    // of the call's; its device memory is made when a kernel first needs it
    Caller,   // the same for the caller's memory
    Resident, // it has device memory of its own, for which the host's addresses stand in
  };

  Kind kind;
  Span span;
  bool writable = true;
  /// Generated code may free it, by the start of its span.
  bool freeable = false;
  /// On the device, where the host's address `origin` is.
  char *memory = nullptr;
  uintptr_t origin = 0;
  SpanSet newerOnHost{};
  SpanSet newerOnDevice{};
  /// Of the caller's memory, only the elements of these may change.
  std::vector<View> writableViews{};
  /// An upload reads the caller's memory until the stream has waited this often.
  uint64_t readUntil = 0;
  /// Its memory has become a result.
  bool given = false;

  /// As integers, since a descriptor's pointer may lie outside its buffer.
  char *onDevice(uintptr_t address) const {
    return pointerTo(addressOf(memory) + address - origin);
  }
};

/// Row-major elements in memory of a Stream's.
struct DeviceBuffer {
  char *memory = nullptr;
  char *first = nullptr;
};

/// A call's mirrors, which never overlap.
class Mirrors {
public:
  Mirrors(Device &device, const StreamSettings &settings) : stream_(device, settings) {}

  Stream &stream() { return stream_; }

  Mirror &add(Mirror mirror);
  /// A block that nothing has written yet.
  Mirror &addBlock(Span span) {
    return add({.kind = Mirror::Kind::Block, .span = span, .freeable = true});
  }
  /// Does nothing unless a freeable mirror starts there.
  void remove(const void *start);
  /// Null unless one mirror has all of it.
  Mirror *containing(Span span);

  /// Brings the span up to date on the device. `pointer` is the address that a kernel will get.
  void useOnDevice(Mirror &mirror, Span span, uintptr_t pointer);
  /// Brings the span up to date on the host, and waits if that takes the device.
  void useOnHost(Span span, abi::HostUse use);
  /// The same in two steps, so that many spans share a wait. True if it enqueued anything.
  bool fetch(Span span);
  void wait();

  /// Copies the span's newest bytes to device memory.
  void copyOut(Span span, char *to);
  /// Gives all of a span, which a mirror contains, new bytes on the device. Returns where they go.
  char *overwrite(Span span);
  /// The elements of a view on the device, in memory that nothing else will write.
  DeviceBuffer extract(const View &view);
  /// Gives resident memory what the host wrote in its place.
  void flushResident();

private:
  /// A download of a caller's memory, of which only some elements may go back.
  struct Scatter {
    const Mirror *mirror;
    std::vector<char> bytes;
  };

  template <typename Visit>
  void forEachMeeting(Span span, Visit visit);
  void provideMemory(Mirror &mirror, uintptr_t pointer);
  bool fetch(Mirror &mirror, Span span);

  std::map<uintptr_t, Mirror> byStart_;
  std::vector<Scatter> scatters_;
  /// Last, so that its pending copies end before the rest does.
  Stream stream_;
};

} // namespace rt
