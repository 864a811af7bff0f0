#include "device_clock.h"

#include "engine/device/built_in_backends.h"

#include <stdexcept>

namespace rt::gpu_bench {
namespace {

template <typename Function, typename... Arguments>
void call(Function function, Arguments... arguments) {
  rt_backend_message why{};
  if (function(arguments..., &why) != RT_OK)
    throw std::runtime_error(why.text);
}

} // namespace

DeviceClock::Undoing::~Undoing() {
  for (rt_backend_message ignored{}; !empty(); pop_back())
    back()(&ignored);
}

DeviceClock::DeviceClock(const std::string &device) {
  const size_t colon = device.find(':');
  for (const rt_backend *table : backends::builtIn())
    if (device.substr(0, colon) == table->name)
      backend_ = table;
  if (!backend_ || !backend_->seconds_between)
    throw std::runtime_error(device + " has no clock");

  int32_t count = 0;
  call(backend_->count_devices, &count);
  call(backend_->open_device, std::stoi(device.substr(colon + 1)), &device_);
  undo_.emplace_back([this](auto *why) { backend_->close_device(device_, why); });
  if (backend_->dlpack_device_type != 0)
    call(backend_->adopt_queue, device_, nullptr, &queue_);
  else
    call(backend_->create_queue, device_, &queue_);
  undo_.emplace_back([this](auto *why) { backend_->destroy_queue(queue_, why); });
  for (rt_backend_event *&event : events_) {
    call(backend_->create_event, device_, /*timed=*/1, &event);
    undo_.emplace_back([this, event](auto *why) {
      backend_->wait(queue_, why);
      backend_->destroy_event(event, why);
    });
  }
}

double DeviceClock::secondsOf(const std::function<void()> &enqueue) {
  // The device is busy with this while the host queues the one that counts.
  enqueue();
  call(backend_->record_event, queue_, events_[0]);
  enqueue();
  call(backend_->record_event, queue_, events_[1]);
  call(backend_->wait, queue_);
  double seconds = 0;
  call(backend_->seconds_between, events_[0], events_[1], &seconds);
  return seconds;
}

std::function<void()> DeviceClock::copyOf(size_t bytes) {
  const auto allocate = [&] {
    void *memory = nullptr;
    call(backend_->allocate, device_, bytes, &memory);
    undo_.emplace_back([this, memory](auto *why) { backend_->deallocate(device_, memory, why); });
    return memory;
  };
  return [this, bytes, from = allocate(), to = allocate()] {
    call(backend_->copy, queue_, RT_COPY_ON_DEVICE, to, from, bytes);
  };
}

} // namespace rt::gpu_bench
