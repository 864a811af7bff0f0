#include "engine/device/device_values.h"

#include "engine/call/interruption.h"
#include "engine/call/value_check.h"
#include "engine/device/span.h"
#include "engine/device/stream.h"
#include "engine/values.h"

namespace rt {
namespace {

[[noreturn]] void refuseCopy(const std::string &why) {
  throw Error(RT_ERROR_INVALID_ARGUMENT, "cannot copy: " + why);
}

View viewToCopy(const rt_value &value, const std::string &role) {
  if (value.kind != RT_VALUE_MEMREF || !isElementType(value.element_type) ||
      usesReservedBits(value))
    refuseCopy("the " + role + " is not a buffer");
  View view{};
  auto size = static_cast<int64_t>(elementSize(value.element_type));
  if (const char *problem = readView(value.as.memref, size, view))
    refuseCopy("the " + role + " is not a valid buffer: " + problem);
  return view;
}

/// The steps of one copy between values.
class Copier {
public:
  /// The host's stream, if it gives one, is that of `home`.
  Copier(const CallLimits &limits, const Device *home)
      : hostStream_(limits.stream), home_(home), interruption_(limits) {}

  void copyBytes(Device &device, rt_copy_direction direction, void *to, const void *from,
                 uint64_t bytes) const {
    std::vector<Access> accesses;
    if (direction != RT_COPY_TO_DEVICE)
      accesses.push_back({.span = Span::of(from, bytes), .reads = true});
    if (direction != RT_COPY_TO_HOST)
      accesses.push_back({.span = Span::of(to, bytes), .writes = true});
    Stream stream(device, {.hostStream = &device == home_ ? hostStream_ : std::nullopt,
                           .interruption = &interruption_});
    stream.begin(std::move(accesses));
    stream.copy(direction, to, from, bytes);
    stream.wait();
  }

  void copyThroughHost(Device *from, View source, Device *to, const View &target,
                       bool booleans) const {
    std::vector<char> sourceBytes;
    if (from || (!to && spansMeet(source, target))) {
      sourceBytes = readSpan(from, source);
      source = movedTo(source, sourceBytes.data());
    }
    if (!to)
      return copyElements(source, target);

    std::vector<char> bytes =
        target.dense ? std::vector<char>(target.bytes()) : readSpan(to, target);
    View staged = movedTo(target, bytes.data());
    copyElements(source, staged);
    if (booleans) // a call cannot look at those on a device
      cleanBooleans(staged);
    copyBytes(*to, RT_COPY_TO_DEVICE, pointerTo(target.low), bytes.data(), bytes.size());
  }

private:
  /// All that the view spans, wherever it is.
  std::vector<char> readSpan(Device *device, const View &view) const {
    if (!device)
      return {pointerTo(view.low), pointerTo(view.high)};
    std::vector<char> bytes(view.high - view.low);
    copyBytes(*device, RT_COPY_TO_HOST, bytes.data(), pointerTo(view.low), bytes.size());
    return bytes;
  }

  std::optional<uintptr_t> hostStream_;
  const Device *home_;
  Interruption interruption_;
};

} // namespace

std::shared_ptr<Device> deviceBehind(const rt_device *handle) {
  if (!handle || handle == &kCpuDevice)
    return nullptr;
  std::shared_ptr<Device> device = Device::behind(handle);
  if (!device)
    throw Error(RT_ERROR_INVALID_ARGUMENT, "the device is unknown");
  return device;
}

rt_value ownedDeviceValue(Allocator &allocator, uint32_t type, std::span<const int64_t> sizes,
                          std::unique_ptr<DeviceMemory> memory, char *first) {
  BlockPtr owner = allocator.allocate(0);
  if (!owner)
    throw std::bad_alloc();
  rt_unranked_memref descriptor = owner->describe(first, sizes);
  static_cast<rt_memref_header *>(descriptor.descriptor)->allocated = memory->address();
  const rt_device *device = &memory->device();
  owner->attachment = std::move(memory);
  rt_value value = ownedValue(type, descriptor, std::move(owner));
  value.device = device;
  return value;
}

rt_value allocateValueOn(Allocator &allocator, const rt_device *device, uint32_t type,
                         std::span<const int64_t> sizes) {
  std::shared_ptr<Device> home = deviceBehind(device);
  if (!home)
    return allocateValue(allocator, type, sizes);
  auto memory = std::make_unique<DeviceMemory>(*home, bufferBytes(type, sizes));
  char *first = memory->address();
  return ownedDeviceValue(allocator, type, sizes, std::move(memory), first);
}

void copyValue(const rt_value &from, const rt_value &to, const Configuration *options) {
  View source = viewToCopy(from, "source");
  View target = viewToCopy(to, "destination");
  Parameter signless;
  signless.elementType = static_cast<rt_element_type>(to.element_type);
  signless.flags = RT_PARAMETER_SIGNLESS;
  if (!acceptsType(signless, from.element_type) || !haveSameSizes(source, target))
    refuseCopy("the source is " + describeBuffer(signless, from.element_type, source.sizes) +
               ", but the destination is " +
               describeBuffer(signless, to.element_type, target.sizes));
  if (to.flags & RT_VALUE_READ_ONLY)
    refuseCopy("the destination is read-only");
  if (overlapsItself(target))
    refuseCopy("the destination overlaps itself, as a broadcast view does");
  std::shared_ptr<Device> origin = deviceBehind(from.device);
  std::shared_ptr<Device> destination = deviceBehind(to.device);
  if (source.count == 0)
    return;

  CallLimits limits;
  if (options)
    options->applyTo(limits);
  const Copier copier(limits, origin ? origin.get() : destination.get());
  bool booleans = to.element_type == RT_BOOL;
  if (source.dense && target.dense) {
    if (origin && !destination)
      return copier.copyBytes(*origin, RT_COPY_TO_HOST, target.first, source.first, source.bytes());
    if (destination && !origin && (!booleans || holdsCleanBooleans(source)))
      return copier.copyBytes(*destination, RT_COPY_TO_DEVICE, target.first, source.first,
                              source.bytes());
    if (origin && origin == destination && !spansMeet(source, target))
      return copier.copyBytes(*origin, RT_COPY_ON_DEVICE, target.first, source.first,
                              source.bytes());
  }
  copier.copyThroughHost(origin.get(), source, destination.get(), target, booleans);
}

} // namespace rt
