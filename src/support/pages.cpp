#include "support/pages.h"

#include <cstdint>
#include <sys/mman.h>
#include <unistd.h>

namespace rt {
namespace {

/// Less than this is not worth a system call.
constexpr size_t kMinReleasedBytes = size_t{64} << 10;
constexpr size_t kMinHugeBytes = size_t{4} << 20;

/// Advice that is refused costs only memory or time.
void adviseWholePages(std::string_view bytes, int advice) {
  const auto page = static_cast<uintptr_t>(getpagesize());
  const auto start = reinterpret_cast<uintptr_t>(bytes.data());
  const uintptr_t begin = (start + page - 1) / page * page;
  const uintptr_t end = (start + bytes.size()) / page * page;
  if (begin < end)
    madvise(reinterpret_cast<void *>(begin), end - begin, advice);
}

} // namespace

void releasePages(std::string_view bytes) {
  if (bytes.size() >= kMinReleasedBytes)
    adviseWholePages(bytes, MADV_DONTNEED);
}

void preferHugePages(std::string_view bytes) {
  if (bytes.size() >= kMinHugeBytes)
    adviseWholePages(bytes, MADV_HUGEPAGE);
}

void reserveLarge(std::string &bytes, size_t size) {
  bytes.reserve(size);
  preferHugePages({bytes.data(), size});
}

void Bytes::appendTo(std::string &target) const {
  forEachPiece([&](std::string_view piece) {
    target += piece;
    return true;
  });
}

void Bytes::copyTo(char *target) const {
  forEachPiece([&](std::string_view piece) {
    target += piece.copy(target, piece.size());
    return true;
  });
}

} // namespace rt
