#include "images.h"

#include "../ptx_image.h"
#include "driver_calls.h"

#include <map>
#include <memory>
#include <mutex>
#include <sstream>

namespace rt::backends::cuda {
namespace {

struct Image {
  void *context = nullptr;
  void *module = nullptr;
  std::string text; // a driver that loads lazily may read it for as long as the module is loaded
  std::mutex mutex;
  std::map<std::string, Kernel> kernels;
};

/// The driver is not told an image's size, and would read past the end of a damaged binary one.
bool isPtx(std::string_view text) {
  return text.find('\0') == std::string_view::npos &&
         (text.starts_with("//") || text.starts_with(".version")) &&
         text.find(".target") != std::string_view::npos;
}

void readLaunchMemory(Image &image) {
  const std::string &text = image.text;
  for (size_t at = text.find(kLaunchMemoryNote); at != std::string::npos;
       at = text.find(kLaunchMemoryNote, at)) {
    at += kLaunchMemoryNote.size();
    std::istringstream line(text.substr(at, text.find('\n', at) - at));
    if (std::string name; line >> name)
      line >> image.kernels[name].launchBytes;
  }
}

} // namespace

rt_code loadImage(rt_backend_device *device, const void *bytes, size_t size, const char *,
                  rt_backend_image **out, rt_backend_message *why) {
  auto image = std::make_unique<Image>();
  image->context = contextOf(device);
  image->text.assign(static_cast<const char *>(bytes), size);
  if (!isPtx(image->text))
    return fail(why, RT_ERROR_ARTIFACT, "the kernel image is not PTX");
  readLaunchMemory(*image);

  char log[sizeof why->text] = {};
  int options[] = {kJitErrorLog, kJitErrorLogBytes};
  void *values[] = {log, reinterpret_cast<void *>(sizeof log - 1)};
  const rt_code code =
      DriverCalls(why).create(image->context, image->module, driver().moduleUnload,
                              driver().moduleLoad, image->text.c_str(), 2U, options, values);
  if (code == RT_OK)
    *out = reinterpret_cast<rt_backend_image *>(image.release());
  else if (log[0] != '\0')
    fail(why, code, (std::string(why->text) + "\n" + log).c_str());
  return code;
}

rt_code unloadImage(rt_backend_image *handle, rt_backend_message *why) {
  std::unique_ptr<Image> image(reinterpret_cast<Image *>(handle));
  return DriverCalls(why).finish(image->context, driver().moduleUnload, image->module);
}

rt_code findKernel(rt_backend_image *handle, const char *name, rt_backend_kernel **out,
                   rt_backend_message *why) {
  auto *image = reinterpret_cast<Image *>(handle);
  std::scoped_lock lock(image->mutex);
  Kernel &kernel = image->kernels[name];
  if (!kernel.function) {
    DriverCalls calls(why);
    void *function = nullptr;
    const rt_code code = calls.in(image->context, [&] {
      calls.next(driver().moduleGetFunction, &function, image->module, name);
      if (kernel.launchBytes != 0)
        calls.next(driver().functionSetAttribute, function, kMaxDynamicSharedBytes,
                   static_cast<int>(kernel.launchBytes));
    });
    if (code != RT_OK && function && kernel.launchBytes != 0)
      return fail(why, code,
                  (std::string(name) + " needs " + std::to_string(kernel.launchBytes) +
                   " bytes of workgroup memory: " + why->text)
                      .c_str());
    if (code != RT_OK)
      return code;
    kernel.function = function;
  }
  *out = reinterpret_cast<rt_backend_kernel *>(&kernel);
  return RT_OK;
}

} // namespace rt::backends::cuda
