#pragma once

#include "runtime/backend.h"

#include <cstdint>
#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <stdexcept>
#include <string>
#include <vector>

namespace rt::conformance {

using Numbers = std::vector<int64_t>;

struct Failure : std::runtime_error {
  Failure(rt_code code, const char *text) : std::runtime_error(text), code(code) {}
  rt_code code;
};

/// Calls a function of a backend's table, and throws if it fails.
template <typename Function, typename... Arguments>
void call(Function function, Arguments... arguments) {
  rt_backend_message why{};
  if (rt_code code = function(arguments..., &why); code != RT_OK)
    throw Failure(code, why.text);
}

/// An open device, and all that a test makes on it.
class Session {
public:
  explicit Session(const rt_backend &backend) : backend_(backend) {}

  void open(int32_t index) {
    info.struct_size = sizeof info;
    call(backend_.describe_device, index, &info);
    call(backend_.open_device, index, &device);
    undo_.emplace_back([this] { call(backend_.close_device, device); });
  }

  /// Waits, and destroys everything. Throws the first failure at the end.
  void close() {
    for (rt_backend_queue *queue : queues_)
      undo_.emplace_back([this, queue] { wait(queue); });
    queues_.clear();
    std::exception_ptr first;
    for (; !undo_.empty(); undo_.pop_back()) {
      try {
        undo_.back()();
      } catch (const Failure &) {
        first = first ? first : std::current_exception();
      }
    }
    if (first)
      std::rethrow_exception(first);
  }

  int64_t *allocate(size_t count) {
    void *memory = nullptr;
    call(backend_.allocate, device, count * sizeof(int64_t), &memory);
    undo_.emplace_back([this, memory] { call(backend_.deallocate, device, memory); });
    return static_cast<int64_t *>(memory);
  }

  /// The host's memory, pinned if the backend can do that.
  int64_t *allocatePinned(size_t count) {
    if (!backend_.allocate_pinned)
      return hostMemory_.emplace_back(count).data();
    void *memory = nullptr;
    call(backend_.allocate_pinned, device, count * sizeof(int64_t), &memory);
    undo_.emplace_back([this, memory] { call(backend_.deallocate_pinned, device, memory); });
    return static_cast<int64_t *>(memory);
  }

  rt_backend_queue *createQueue() { return addQueue(backend_.create_queue); }
  rt_backend_queue *adoptQueue(void *stream) { return addQueue(backend_.adopt_queue, stream); }

  /// Records a new event.
  rt_backend_event *mark(rt_backend_queue *queue, bool timed = false) {
    rt_backend_event *event = nullptr;
    call(backend_.create_event, device, timed, &event);
    undo_.emplace_back([this, event] { call(backend_.destroy_event, event); });
    call(backend_.record_event, queue, event);
    return event;
  }

  std::string imageBytes() const {
    std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
    auto path = folder / (std::string("kernels.") + info.architecture + "." + info.image_format);
    if (!std::filesystem::exists(path))
      path = folder / (std::string("kernels.") + info.image_format);
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  rt_backend_image *load(const std::string &bytes) {
    rt_backend_image *image = nullptr;
    call(backend_.load_image, device, bytes.data(), bytes.size(), "", &image);
    undo_.emplace_back([this, image] { call(backend_.unload_image, image); });
    return image;
  }

  rt_backend_kernel *kernel(const char *name) {
    rt_backend_kernel *kernel = nullptr;
    call(backend_.find_kernel, load(imageBytes()), name, &kernel);
    return kernel;
  }

  int64_t *upload(rt_backend_queue *queue, const Numbers &numbers) {
    const Numbers &kept = hostMemory_.emplace_back(numbers);
    int64_t *memory = allocate(kept.size());
    call(backend_.copy, queue, RT_COPY_TO_DEVICE, memory, kept.data(), kept.size() * 8);
    return memory;
  }

  Numbers download(rt_backend_queue *queue, const int64_t *memory, size_t count) {
    Numbers &kept = hostMemory_.emplace_back(count);
    call(backend_.copy, queue, RT_COPY_TO_HOST, kept.data(), memory, count * 8);
    wait(queue);
    return kept;
  }

  /// Queues `out[i] = in[i] * scale + offset` for 64 elements a workgroup.
  void affine(rt_backend_queue *queue, rt_backend_kernel *kernel, uint32_t workgroups, int64_t *out,
              const int64_t *in, int32_t scale, int64_t offset) const {
    const rt_kernel_argument arguments[] = {{&out, 8, RT_KERNEL_POINTER},
                                            {&scale, 4, RT_KERNEL_SCALAR},
                                            {&in, 8, RT_KERNEL_POINTER},
                                            {&offset, 8, RT_KERNEL_SCALAR}};
    const rt_launch launch{sizeof(rt_launch), {workgroups, 1, 1}, {64, 1, 1}, arguments, 4};
    call(backend_.launch, queue, kernel, &launch);
  }

  void wait(rt_backend_queue *queue) const { call(backend_.wait, queue); }

  rt_backend_device_info info{};
  rt_backend_device *device = nullptr;

private:
  template <typename Make, typename... Arguments>
  rt_backend_queue *addQueue(Make make, Arguments... arguments) {
    rt_backend_queue *queue = nullptr;
    call(make, device, arguments..., &queue);
    undo_.emplace_back([this, queue] { call(backend_.destroy_queue, queue); });
    return queues_.emplace_back(queue);
  }

  const rt_backend &backend_;
  std::vector<std::function<void()>> undo_;
  std::vector<rt_backend_queue *> queues_;
  std::deque<Numbers> hostMemory_; // queued copies use it
};

} // namespace rt::conformance
