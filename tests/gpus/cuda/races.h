#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <unordered_map>

namespace rt::ptx {

/// Finds the plain accesses of one launch whose outcome depends on the order of its threads, which
/// the interpreter's own fixed order would hide. Only a barrier orders two threads, even of a warp.
/// Threads past a tile's edge load others' results and drop them, so a load from device memory is
/// no fault: it gets garbage if another thread has stored there, and is not held against a store.
class RaceFinder {
public:
  struct Access {
    const uint8_t *bytes;
    size_t size;
    uint16_t thread;
    /// Other workgroups have their own.
    bool isInWorkgroup;
  };

  void startWorkgroup() { workgroupStart_ = ++interval_; }
  void passBarrier() { ++interval_; }

  /// False if it is to get garbage. These two throw a Fault.
  bool beforeLoad(const Access &access);
  /// A store that changes nothing disturbs nobody.
  void beforeStore(const Access &access, const void *values);

private:
  static constexpr uint16_t kSeveralThreads = UINT16_MAX;
  static constexpr size_t kPageBytes = 4096;

  struct Visit {
    /// Between barriers, counted through all workgroups. 0 if there was no visit.
    uint32_t interval = 0;
    uint16_t thread = 0;
  };
  struct History {
    Visit load, store;
  };

  History &historyOf(const uint8_t *byte);
  bool isUnordered(Visit earlier, const Access &access) const;
  void record(Visit &visit, const Access &access) const;

  uint32_t interval_ = 0, workgroupStart_ = 0;
  std::unordered_map<uintptr_t, std::array<History, kPageBytes>> pages_;
  uintptr_t recentPage_ = 0;
  History *recent_ = nullptr;
};

} // namespace rt::ptx
