#pragma once

#include "support/pages.h"

#include <string>
#include <vector>

namespace rt {

/// A run of bytes whose large parts stay where they are, so that weights are not copied to be
/// joined.
class ScatteredBytes {
public:
  ScatteredBytes() = default;
  explicit ScatteredBytes(Bytes bytes) { refer(bytes); }

  /// `bytes` must last until the run has been read. If they are disposable, it can be read once.
  void refer(Bytes bytes);
  void copy(std::string_view bytes);
  void append(ScatteredBytes &&other);

  size_t size() const { return size_; }
  /// In order, and valid until the next change.
  std::vector<Bytes> parts() const;
  std::string join() const;

private:
  struct Stretch {
    std::string copied;
    Bytes referred; // follows `copied`
  };
  Stretch &openStretch();

  std::vector<Stretch> stretches_;
  size_t size_ = 0;
};

} // namespace rt
