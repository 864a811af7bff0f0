// Moving weights from place to place without ever holding them twice.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace rt {

/// Gives the whole pages within `bytes`, which must be of the heap, back to the system. They then
/// read as zeros.
void releasePages(std::string_view bytes);

/// Asks for huge pages where `bytes` is large, which makes it several times quicker to fill.
void preferHugePages(std::string_view bytes);

/// Room that takes no memory until it is appended to.
void reserveLarge(std::string &bytes, size_t size);

/// Bytes that are on their way elsewhere.
struct Bytes {
  std::string_view view;
  /// They are of the heap and nothing will read them again, so their pages may go as they pass.
  bool disposable = false;

  /// Stops, and returns false, if `take` does.
  template <typename Take>
  bool forEachPiece(Take take) const {
    constexpr size_t kPieceBytes = size_t{4} << 20;
    for (size_t start = 0; start < view.size(); start += kPieceBytes) {
      std::string_view piece = view.substr(start, kPieceBytes);
      if (!take(piece))
        return false;
      // From the piece before, for the sake of the page that the two share.
      size_t back = std::min(start, kPieceBytes);
      if (disposable)
        releasePages(view.substr(start - back, back + piece.size()));
    }
    return true;
  }

  void appendTo(std::string &target) const;
  void copyTo(char *target) const;
};

} // namespace rt
