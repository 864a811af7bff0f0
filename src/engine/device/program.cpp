#include "engine/device/program.h"

#include "engine/call/frame.h"
#include "engine/device/stream.h"
#include "engine/threads/float_mode.h"

namespace rt {

DeviceProgram::DeviceProgram(std::shared_ptr<Device> device, const DeviceCode &code,
                             std::string_view constants)
    : device_(std::move(device)), code_(code),
      hostConstants_(Span::of(constants.data(), constants.size())) {
  DefaultFloatMode mode; // a driver may compile the images
  const rt_backend &backend = device_->backend();
  rt_backend_device *handle = device_->open().driver().handle;
  images_.reserve(code.images.size());
  for (const KernelImage &image : code.images) {
    rt_backend_image *loaded = nullptr;
    callBackend(device_->name, backend.load_image, handle, image.bytes.data(), image.bytes.size(),
                image.buildFlags.c_str(), &loaded);
    images_.emplace_back(loaded, Unload{device_.get()});
  }
  for (const KernelInfo &kernel : code.kernels)
    callBackend(device_->name, backend.find_kernel, images_[kernel.image].get(),
                kernel.name.c_str(), &kernels_.emplace_back());

  if (constants.empty() || kernels_.empty())
    return;
  constants_ = std::make_unique<DeviceMemory>(*device_, constants.size());
  Stream stream(*device_);
  stream.copy(RT_COPY_TO_DEVICE, constants_->address(), constants.data(), constants.size());
  stream.wait();
}

DeviceProgram::~DeviceProgram() {
  try {
    device_->open().timeline.finishAll(this);
  } catch (const std::exception &) { // NOLINT(bugprone-empty-catch): a forked child has no calls
  }
}

char *DeviceProgram::deviceConstants() const {
  return constants_ ? constants_->address() : nullptr;
}

std::optional<std::string> DeviceProgram::describe(const abi::DeviceFault &fault) const {
  if (fault.check == 0)
    return std::nullopt;
  const std::vector<std::string> &messages = code_.faultMessages;
  if (fault.check < 0 || static_cast<size_t>(fault.check) > messages.size())
    return "a kernel failed the unknown check " + std::to_string(fault.check);
  return formatFailure(messages[fault.check - 1].c_str(), fault.values, std::size(fault.values));
}

void DeviceProgram::account(const Timing &timing) const {
  rt_profile_entry sample = timing.sample;
  callBackend(device_->name, device_->backend().seconds_between, timing.start.get(),
              timing.end.get(), &sample.seconds);
  profile().add(timing.number, sample);
}

void DeviceProgram::Unload::operator()(rt_backend_image *image) const {
  if (!device->isInherited())
    tryBackend(device->backend().unload_image, image);
}

} // namespace rt
