#include "engine/device/stream.h"

#include "support/text.h"

namespace rt {
namespace {

constexpr uint64_t kRecordBytes = 512;
constexpr uint64_t kMostSnapshotBytes = uint64_t{256} << 20;
constexpr abi::DeviceFault kNoFault{};

} // namespace

Stream::~Stream() { close(/*reusable=*/true); }

void Stream::open() {
  if (failure_)
    throw Error(*failure_);
  if (!queue_)
    queue_ = device_.takeQueue();
}

void Stream::close(bool reusable) noexcept {
  if (!queue_)
    return;
  if (pending_ && !tryBackend(device_.backend().wait, queue_->handle))
    reusable = false;
  if (mayHaveFaulted_ || fault_.check != 0)
    queue_->recordIsZero = false;
  if (reusable)
    device_.keepQueue(*queue_);
  else
    device_.destroyQueue(*queue_);
  queue_.reset();
}

template <typename Function, typename... Args>
void Stream::onQueue(Function function, Args... args) {
  open();
  pending_ = true;
  try {
    callBackend(device_.name, function, queue_->handle, args...);
  } catch (const Error &error) {
    close(/*reusable=*/false); // now, since the caller may free what pending copies use
    failure_ = error;
    throw;
  }
}

char *Stream::allocate(uint64_t bytes) {
  if (bytes > limit_ - liveBytes_)
    throw Error(RT_ERROR_LIMIT, "an allocation of " + std::to_string(bytes) + " bytes on " +
                                    device_.name + " takes the call past max_call_memory (" +
                                    formatSize(limit_) + ")");
  std::unique_ptr<DeviceMemory> memory = findMemory(bytes);
  char *address = memory->address();
  live_.emplace(address, Allocation{std::move(memory), bytes});
  liveBytes_ += bytes;
  return address;
}

std::unique_ptr<DeviceMemory> Stream::findMemory(uint64_t bytes) {
  if (auto spare = spares_.lower_bound(bytes);
      spare != spares_.end() && isCloseFit(spare->first, bytes)) {
    spareBytes_ -= spare->first;
    return std::move(spares_.extract(spare).mapped());
  }
  if (spareBytes_ > limit_ - liveBytes_ - bytes)
    releaseSpares();
  try {
    return std::make_unique<DeviceMemory>(device_, bytes);
  } catch (const Error &error) {
    if (error.code() != RT_ERROR_OUT_OF_MEMORY || spares_.empty())
      throw;
  }
  releaseSpares();
  return std::make_unique<DeviceMemory>(device_, bytes);
}

void Stream::releaseSpares() {
  wait();
  spares_.clear();
  spareBytes_ = 0;
}

void Stream::recycle(char *memory) {
  uint64_t capacity = live_.at(memory).memory->capacity();
  auto spare = spares_.emplace(capacity, nullptr); // first, since it may throw
  spare->second = take(memory);
  spareBytes_ += capacity;
}

std::unique_ptr<DeviceMemory> Stream::take(char *memory) {
  Allocation allocation = std::move(live_.at(memory));
  live_.erase(memory);
  liveBytes_ -= allocation.bytes;
  return std::move(allocation.memory);
}

void Stream::copy(rt_copy_direction direction, void *to, const void *from, uint64_t bytes) {
  if (bytes != 0)
    onQueue(device_.backend().copy, direction, to, from, bytes);
}

void Stream::uploadSnapshot(void *to, const void *from, uint64_t bytes) {
  if (snapshotBytes_ > kMostSnapshotBytes)
    wait();
  const auto *first = static_cast<const char *>(from);
  snapshotBytes_ += bytes;
  copy(RT_COPY_TO_DEVICE, to, snapshots_.emplace_back(first, first + bytes).data(), bytes);
}

void Stream::launch(rt_backend_kernel *kernel, const rt_launch &launch) {
  onQueue(device_.backend().launch, kernel, &launch);
}

char *Stream::nowhere() {
  open();
  if (!queue_->record) {
    void *record = nullptr;
    callBackend(device_.name, device_.backend().allocate, device_.handle(), kRecordBytes, &record);
    queue_->record = static_cast<char *>(record);
  }
  return queue_->record + kRecordBytes / 2;
}

char *Stream::faultRecord() {
  char *record = nowhere() - kRecordBytes / 2;
  if (!queue_->recordIsZero) {
    copy(RT_COPY_TO_DEVICE, record, &kNoFault, sizeof kNoFault);
    queue_->recordIsZero = true;
  }
  mayHaveFaulted_ = true;
  return record;
}

void Stream::wait() {
  if (!pending_)
    return;
  open();
  if (mayHaveFaulted_)
    copy(RT_COPY_TO_HOST, &fault_, queue_->record, sizeof fault_);
  onQueue(device_.backend().wait);
  pending_ = mayHaveFaulted_ = false;
  ++waits_;
  snapshots_.clear();
  snapshotBytes_ = 0;
}

} // namespace rt
