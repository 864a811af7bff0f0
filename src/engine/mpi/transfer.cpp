#include "engine/mpi/transfer.h"

#include <climits>
#include <thread>

namespace rt::mpi {
namespace {

/// A length as MPI takes it: a count that fits an int, of a datatype that makes up the rest.
class Length {
public:
  Length(const Library &mpi, uint64_t bytes)
      : type(mpi.byte), count(static_cast<int>(bytes)), mpi_(mpi) {
    if (bytes <= INT_MAX)
      return;
    constexpr int kBlock = 1 << 30;
    Handle block = 0;
    Handle whole = 0;
    mpi.typeContiguous(kBlock, mpi.byte, &block);
    const std::array counts{static_cast<int>(bytes / kBlock), static_cast<int>(bytes % kBlock)};
    const std::array<intptr_t, 2> starts{0, static_cast<intptr_t>(bytes - bytes % kBlock)};
    const std::array wide{block, mpi.byte};
    const std::array narrow{static_cast<uint32_t>(block), static_cast<uint32_t>(mpi.byte)};
    const void *types = mpi.isMpich() ? static_cast<const void *>(narrow.data()) : wide.data();
    mpi.typeCreateStruct(2, counts.data(), starts.data(), types, &whole);
    mpi.typeFree(&block);
    mpi.typeCommit(&whole);
    type = whole;
    count = 1;
  }
  Length(const Length &) = delete;
  Length &operator=(const Length &) = delete;
  ~Length() {
    if (type != mpi_.byte)
      mpi_.typeFree.attempt(&type);
  }

  Handle type;
  int count;

private:
  const Library &mpi_;
};

} // namespace

Region::Region(char *first, Extents sizes, Extents strides, int64_t elementSize)
    : first_(first), sizes_(sizes.begin(), sizes.end()), strides_(strides.begin(), strides.end()),
      elementSize_(elementSize) {}

View Region::view() const {
  View view{first_, sizes_, strides_.data(), elementSize_, 0, 0, 0, false};
  measure(view);
  return view;
}

Region bytesAt(void *data, size_t size) {
  return {static_cast<char *>(data), std::array{static_cast<int64_t>(size)},
          std::array<int64_t, 1>{1}, 1};
}

Packed::Packed(const View &view, Copy copy)
    : original_(view), data_(view.first), bytes_(view.bytes()) {
  if (bytes_ == 0 || (view.dense && copy != Copy::Always))
    return;
  copy_ = std::make_unique_for_overwrite<char[]>(bytes_);
  data_ = copy_.get();
  if (copy != Copy::ToOverwrite)
    copyElements(view, copyAsRegion().view());
}

Region Packed::copyAsRegion() const {
  const View view = original_.view();
  std::vector<int64_t> strides(view.sizes.size());
  setRowMajor(view.sizes, strides.data());
  return {data_, view.sizes, strides, view.elementSize};
}

void Packed::unpack() const {
  if (copy_)
    copyElements(copyAsRegion().view(), original_.view());
}

Transfer::Transfer(const Library &mpi, std::shared_ptr<Packed> data, bool receives, Address peer)
    : mpi_(&mpi), data_(std::move(data)), receives_(receives) {
  const Length length(mpi, data_->bytes());
  if (receives)
    mpi.irecv(data_->data(), length.count, length.type, peer.rank, peer.tag, peer.communicator,
              &request_);
  else
    mpi.isend(data_->data(), length.count, length.type, peer.rank, peer.tag, peer.communicator,
              &request_);
}

Transfer Transfer::send(const Library &mpi, std::shared_ptr<Packed> data, Address to) {
  return {mpi, std::move(data), false, to};
}

Transfer Transfer::receive(const Library &mpi, std::shared_ptr<Packed> data, Address from) {
  return {mpi, std::move(data), true, from};
}

bool Transfer::test() {
  if (isOver_)
    return true;
  int isDone = 0;
  Status status{};
  isOver_ = true; // if it fails
  mpi_->test(&request_, &isDone, &status);
  isOver_ = isDone != 0;
  if (isOver_ && receives_)
    data_->unpack();
  return isOver_;
}

void Transfer::wait() {
  for (Patience patience(/*maySleep=*/false); !test();)
    patience.pause();
}

void Transfer::abandon() && {
  static std::mutex guard;
  static auto &abandoned = *new std::vector<Transfer>;
  if (isOver_)
    return;
  // A send cannot be cancelled, and a receive that has begun goes on.
  if (receives_)
    mpi_->cancel.attempt(&request_);
  std::lock_guard lock(guard);
  abandoned.push_back(std::move(*this));
  std::erase_if(abandoned, [](Transfer &transfer) {
    int isDone = 0;
    Status status{};
    return transfer.mpi_->test.attempt(&transfer.request_, &isDone, &status) != 0 || isDone != 0;
  });
}

void Patience::pause() {
  constexpr int64_t kSpins = 100;
  constexpr int64_t kYields = 5000;
  if (++polls_ <= kSpins)
    return;
  if (maySleep_ && polls_ > kYields)
    std::this_thread::sleep_for(
        std::chrono::microseconds(std::min<int64_t>(polls_ - kYields, 1000)));
  else
    std::this_thread::yield();
}

} // namespace rt::mpi
