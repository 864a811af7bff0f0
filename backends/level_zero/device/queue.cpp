#include "queue.h"

namespace rt::backends::level_zero {
namespace {

/// Bounds the driver's memory when a program launches in a long loop.
constexpr size_t kMaxRecorded = 4096;

} // namespace

Queue::Queue(const Device &device) {
  auto queue = tagged<ze_command_queue_desc_t>(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
  queue.ordinal = device.queueGroup();
  queue.mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
  loader().zeCommandQueueCreate(device.context(), device.handle(), &queue, queue_.out());
  auto list = tagged<ze_command_list_desc_t>(ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC);
  list.commandQueueGroupOrdinal = device.queueGroup();
  loader().zeCommandListCreate(device.context(), device.handle(), &list, list_.out());
}

void Queue::destroy() {
  list_.destroy();
  queue_.destroy();
}

void Queue::copy(void *to, const void *from, size_t size) {
  loader().zeCommandListAppendMemoryCopy(listForNextCommand(), to, from, size, nullptr, 0, nullptr);
  ++recorded_;
}

void Queue::launch(Kernel &kernel, const rt_launch &launch) {
  kernel.appendLaunch(listForNextCommand(), launch);
  ++recorded_;
}

void Queue::wait() {
  if (loss_)
    std::rethrow_exception(std::exchange(loss_, nullptr));
  runRecorded();
}

ze_command_list_handle_t Queue::listForNextCommand() {
  if (recorded_ == kMaxRecorded) {
    try {
      runRecorded();
    } catch (...) {
      loss_ = std::current_exception();
    }
  }
  if (loss_)
    std::rethrow_exception(loss_);
  if (listIsSpent_) {
    loader().zeCommandListReset(list_.get());
    listIsSpent_ = false;
  }
  if (recorded_ != 0)
    loader().zeCommandListAppendBarrier(list_.get(), nullptr, 0, nullptr);
  return list_.get();
}

void Queue::runRecorded() {
  if (std::exchange(recorded_, 0) == 0)
    return;
  listIsSpent_ = true;
  ze_command_list_handle_t list = list_.get();
  loader().zeCommandListClose(list);
  loader().zeCommandQueueExecuteCommandLists(queue_.get(), 1, &list, nullptr);
  loader().zeCommandQueueSynchronize(queue_.get(), UINT64_MAX);
  // At once, since a list pins the host's pages that it copies from and to.
  loader().zeCommandListReset(list);
  listIsSpent_ = false;
}

} // namespace rt::backends::level_zero
