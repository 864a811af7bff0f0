// The little-endian encoding that artifacts and the worker's messages share.
#pragma once

#include "support/error.h"

#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace rt {

static_assert(std::endian::native == std::endian::little);

/// A number takes its own width; a string or a list is a 64-bit count and then the items.
class ByteWriter {
public:
  template <std::integral T>
  void write(T value) {
    bytes_.append(reinterpret_cast<const char *>(&value), sizeof value);
  }

  void write(std::string_view text) {
    write<uint64_t>(text.size());
    bytes_ += text;
  }

  template <typename T>
  void write(const std::vector<T> &items) {
    write<uint64_t>(items.size());
    for (const T &item : items)
      write(item);
  }

  std::string take() { return std::move(bytes_); }

private:
  std::string bytes_;
};

/// What ByteReader throws. Whoever knows where the bytes came from says so in a better Error.
class MalformedBytes : public Error {
public:
  explicit MalformedBytes(const std::string &message) : Error(RT_ERROR_INTERNAL, message) {}
};

/// Reads what ByteWriter wrote. It trusts no count, so memory use is bounded by the input's size.
class ByteReader {
public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool atEnd() const { return rest_.empty(); }

  std::string_view readBytes(uint64_t count) {
    if (count > rest_.size())
      throw MalformedBytes("a field runs past the end of its record");
    std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  /// A string, left where it is.
  std::string_view readView() { return readBytes(read<uint64_t>()); }

  template <typename T>
  T read() {
    T value{};
    read(value);
    return value;
  }

  template <std::integral T>
  void read(T &value) {
    std::memcpy(&value, readBytes(sizeof value).data(), sizeof value);
  }

  void read(bool &value) {
    auto byte = read<uint8_t>();
    if (byte > 1)
      throw MalformedBytes("a boolean is neither 0 nor 1");
    value = byte != 0;
  }

  void read(std::string &text) { text = readView(); }

  template <typename T>
  void read(std::vector<T> &items) {
    items.clear();
    for (auto count = read<uint64_t>(); count != 0; --count)
      items.push_back(read<T>());
  }

private:
  std::string_view rest_;
};

} // namespace rt
