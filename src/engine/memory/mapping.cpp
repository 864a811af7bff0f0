#include "engine/memory/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

namespace rt {

static constexpr size_t kHugePage = size_t{2} << 20;

size_t pageSize() { return static_cast<size_t>(getpagesize()); }

Mapping Mapping::create(size_t bytes) {
  bytes = roundUp(bytes, pageSize());
  size_t slack = bytes >= kHugePage ? kHugePage : 0;
  void *start =
      mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Mapping mapping;
  if (start == MAP_FAILED)
    return mapping;
  mapping.data_ = static_cast<char *>(start);
  mapping.size_ = bytes;
  if (slack != 0) {
    size_t head = -reinterpret_cast<uintptr_t>(start) % kHugePage;
    mapping.data_ += head;
    if (head != 0)
      munmap(start, head);
    munmap(mapping.data_ + bytes, slack - head);
    madvise(mapping.data_, bytes, MADV_HUGEPAGE);
  }
  return mapping;
}

Mapping::~Mapping() {
  if (data_)
    munmap(data_, size_);
}

} // namespace rt
