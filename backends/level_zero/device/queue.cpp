#include "queue.h"

namespace rt::backends::level_zero {
namespace {

/// Bounds the driver's memory when a program launches in a long loop.
constexpr size_t kMostCollected = 4096;

} // namespace

Queue::Queue(const Device &device, ze_command_queue_handle_t hosts)
    : device_(device), handle_(hosts) {
  if (hosts)
    return;
  auto queue = tagged<ze_command_queue_desc_t>(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
  queue.ordinal = device.queueGroup();
  queue.mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
  loader().zeCommandQueueCreate(device.context(), device.handle(), &queue, own_.out());
  handle_ = own_.get();
}

void Queue::destroy() {
  if (own_.get())
    synchronize(); // an event is signalled a moment before its list has ended
  free_.splice(free_.end(), submitted_);
  for (Batch &batch : free_)
    batch.list.destroy();
  own_.destroy();
}

void Queue::copy(void *to, const void *from, size_t size) {
  loader().zeCommandListAppendMemoryCopy(listForNextCommand(), to, from, size, nullptr, 0, nullptr);
  ++collected_;
}

void Queue::launch(Kernel &kernel, const rt_launch &launch) {
  kernel.appendLaunch(listForNextCommand(), launch);
  ++collected_;
}

void Queue::orderAfter(const Event &event) {
  ze_event_handle_t handle = event.handle();
  loader().zeCommandListAppendWaitOnEvents(listForNextCommand(), 1, &handle);
  ++collected_;
}

void Queue::record(Event &event) {
  Event::Seen end = event.rearm();
  loader().zeCommandListAppendBarrier(listForNextCommand(), event.handle(), 0, nullptr);
  ++collected_;
  free_.front().end = std::move(end);
  submit();
  if (loss_)
    std::rethrow_exception(loss_);
}

void Queue::wait() {
  submit();
  std::exception_ptr loss = std::exchange(loss_, nullptr);
  synchronize();
  if (loss)
    std::rethrow_exception(loss);
}

ze_command_list_handle_t Queue::listForNextCommand() {
  if (collected_ == kMostCollected) {
    try {
      wait();
    } catch (...) {
      loss_ = std::current_exception();
    }
  }
  if (loss_)
    std::rethrow_exception(loss_);
  if (collected_ == 0)
    openBatch();
  ze_command_list_handle_t list = free_.front().list.get();
  if (collected_ != 0 || !submitted_.empty() || !own_.get())
    loader().zeCommandListAppendBarrier(list, nullptr, 0, nullptr);
  return list;
}

void Queue::openBatch() {
  // A list has surely ended once a later one has signalled its event.
  for (auto batch = submitted_.begin(); batch != submitted_.end(); ++batch)
    if (batch->end && *batch->end)
      free_.splice(free_.end(), submitted_, submitted_.begin(), batch);

  Batch &batch = free_.empty() ? free_.emplace_back() : free_.front();
  if (!batch.list.get()) {
    auto list = tagged<ze_command_list_desc_t>(ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC);
    list.commandQueueGroupOrdinal = device_.queueGroup();
    loader().zeCommandListCreate(device_.context(), device_.handle(), &list, batch.list.out());
  } else if (batch.needsReset) {
    loader().zeCommandListReset(batch.list.get());
  }
  batch.needsReset = true;
  batch.end = nullptr;
}

void Queue::submit() {
  if (std::exchange(collected_, 0) == 0)
    return;
  ze_command_list_handle_t list = free_.front().list.get();
  try {
    loader().zeCommandListClose(list);
    loader().zeCommandQueueExecuteCommandLists(handle_, 1, &list, nullptr);
    submitted_.splice(submitted_.end(), free_, free_.begin());
  } catch (...) {
    loss_ = std::current_exception();
  }
}

void Queue::synchronize() {
  if (submitted_.empty())
    return;
  free_.splice(free_.end(), submitted_);
  loader().zeCommandQueueSynchronize(handle_, UINT64_MAX);
  // At once, since a list pins the host's pages that it copies from and to.
  for (Batch &batch : free_) {
    if (batch.needsReset)
      loader().zeCommandListReset(batch.list.get());
    batch.needsReset = false;
  }
}

} // namespace rt::backends::level_zero
