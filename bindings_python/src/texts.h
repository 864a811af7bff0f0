#pragma once

#include "python.h"

#include <vector>

namespace rt::python {

/// Gathers what the C ABI hands to a text callback while the GIL is released.
struct Texts {
  static void add(void *self, const char *text, size_t size) noexcept {
    auto &texts = *static_cast<Texts *>(self);
    try {
      texts.pieces.emplace_back(text, size);
    } catch (const std::bad_alloc &) {
      texts.exhausted = true;
    }
  }

  nb::list toList() const {
    if (exhausted)
      throw std::bad_alloc();
    nb::list list;
    for (const std::string &piece : pieces)
      list.append(nb::bytes(piece.data(), piece.size()));
    return list;
  }
  nb::object joined() const { return nb::bytes("").attr("join")(toList()); }

  std::vector<std::string> pieces;
  bool exhausted = false;
};

} // namespace rt::python
