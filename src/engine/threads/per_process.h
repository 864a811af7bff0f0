#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace rt {

/// Goes up by one in the child of each `fork`.
extern std::atomic<uint32_t> forkGeneration;

/// A T that is made on first use, and again in a forked child. The child abandons the parent's,
/// whose locks may be held by threads that it does not have.
template <typename T>
class PerProcess {
public:
  PerProcess() = default;
  PerProcess(const PerProcess &) = delete;
  PerProcess &operator=(const PerProcess &) = delete;
  ~PerProcess() {
    Instance *instance = instance_.load(std::memory_order_acquire);
    if (isCurrent(instance))
      delete instance;
  }

  T &get() {
    Instance *instance = instance_.load(std::memory_order_acquire);
    if (isCurrent(instance))
      return instance->value;
    auto fresh = std::make_unique<Instance>();
    if (instance_.compare_exchange_strong(instance, fresh.get(), std::memory_order_acq_rel))
      return fresh.release()->value;
    return instance->value;
  }

private:
  struct Instance {
    uint32_t generation = forkGeneration.load(std::memory_order_relaxed);
    T value;
  };

  static bool isCurrent(const Instance *instance) {
    return instance && instance->generation == forkGeneration.load(std::memory_order_relaxed);
  }

  std::atomic<Instance *> instance_ = nullptr;
};

} // namespace rt
