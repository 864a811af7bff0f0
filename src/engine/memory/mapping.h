#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace rt {

constexpr uint64_t roundUp(uint64_t value, uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

size_t pageSize();

/// Private, zeroed, writable pages of our own. A large mapping is given huge pages if there are
/// any.
class Mapping {
public:
  Mapping() = default;
  /// Empty if the system refuses.
  static Mapping create(size_t bytes);

  Mapping(Mapping &&other) noexcept { *this = std::move(other); }
  Mapping &operator=(Mapping &&other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  explicit operator bool() const { return data_ != nullptr; }
  char *data() const { return data_; }
  size_t size() const { return size_; }

private:
  char *data_ = nullptr;
  size_t size_ = 0;
};

} // namespace rt
