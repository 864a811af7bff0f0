#include "engine/device/program.h"

#include "engine/device/stream.h"
#include "engine/threads/float_mode.h"

namespace rt {

DeviceProgram::DeviceProgram(std::shared_ptr<Device> device, const DeviceCode &code,
                             std::string_view constants)
    : device_(std::move(device)), code_(code),
      hostConstants_(Span::of(constants.data(), constants.size())) {
  DefaultFloatMode mode; // a driver may compile the images
  const rt_backend &backend = device_->backend();
  images_.reserve(code.images.size());
  for (const KernelImage &image : code.images) {
    rt_backend_image *loaded = nullptr;
    callBackend(device_->name, backend.load_image, device_->handle(), image.bytes.data(),
                image.bytes.size(), image.buildFlags.c_str(), &loaded);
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

void DeviceProgram::Unload::operator()(rt_backend_image *image) const {
  if (!device->isInherited())
    tryBackend(device->backend().unload_image, image);
}

} // namespace rt
