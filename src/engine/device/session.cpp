#include "engine/device/session.h"

namespace rt {
namespace {

const abi::BufferArgument &bufferAt(void *argument) {
  return *static_cast<const abi::BufferArgument *>(argument);
}

Span spanOf(const abi::BufferArgument &buffer) {
  return {addressOf(buffer.begin), addressOf(buffer.end)};
}

std::string shapeText(const auto *sizes) {
  return std::to_string(sizes[0]) + "x" + std::to_string(sizes[1]) + "x" + std::to_string(sizes[2]);
}

/// Nothing if there are no workgroups.
std::optional<rt_launch> checkShape(const Device &device, const int64_t *shape) {
  const rt_backend_device_info &limits = device.info();
  const int64_t *counts = shape;
  const int64_t *sizes = shape + 3;
  if (std::ranges::min({counts[0], counts[1], counts[2]}) == 0)
    return std::nullopt;

  rt_launch launch{};
  launch.struct_size = sizeof launch;
  uint64_t threads = 1;
  for (size_t dim = 0; dim < 3; ++dim) {
    if (counts[dim] < 0 || counts[dim] > limits.max_workgroup_count[dim])
      throw Error(RT_ERROR_CHECK, "cannot launch " + shapeText(counts) +
                                      " workgroups: " + device.name + " takes 0 to " +
                                      shapeText(limits.max_workgroup_count));
    if (sizes[dim] < 1 || sizes[dim] > limits.max_workgroup_size[dim] ||
        (threads *= sizes[dim]) > limits.max_workgroup_threads)
      throw Error(RT_ERROR_CHECK, "cannot launch workgroups of " + shapeText(sizes) +
                                      " threads: " + device.name + " takes 1 to " +
                                      shapeText(limits.max_workgroup_size) + ", and at most " +
                                      std::to_string(limits.max_workgroup_threads) + " in all");
    launch.workgroup_count[dim] = static_cast<uint32_t>(counts[dim]);
    launch.workgroup_size[dim] = static_cast<uint32_t>(sizes[dim]);
  }
  return launch;
}

} // namespace

DeviceSession::DeviceSession(const Image &image, const StreamSettings &settings)
    : mirrors(settings.program->device(), settings), program_(*settings.program), image_(image) {
  if (program_.deviceConstants())
    mirrors.add({.kind = Mirror::Kind::Resident,
                 .span = program_.hostConstants(),
                 .writable = false,
                 .memory = program_.deviceConstants(),
                 .origin = program_.hostConstants().low});
}

/// A stray is memory whose life the engine cannot follow, such as the stack or a global. It has a
/// mirror for one launch only.
std::vector<Mirror> DeviceSession::mirrorStrays(const KernelInfo &kernel, void *const *args) {
  std::vector<Span> spans;
  for (size_t i = 0; i < kernel.arguments.size(); ++i)
    if (kernel.arguments[i].kind == KernelArgument::Kind::Buffer)
      if (Span span = spanOf(bufferAt(args[i])); !span.empty() && !mirrors.containing(span))
        spans.push_back(span);
  std::vector<Mirror> strays;
  for (Span span : mergeOverlapping(std::move(spans))) {
    mirrors.useOnHost(span, abi::HostUse::Read);
    strays.push_back({.kind = Mirror::Kind::Block,
                      .span = span,
                      .writable = !image_.protects(pointerTo(span.low))});
    strays.back().newerOnHost.add(span);
  }
  return strays;
}

char *DeviceSession::passBuffer(const abi::BufferArgument &buffer, bool written,
                                std::vector<Mirror> &strays) {
  Span span = spanOf(buffer);
  if (span.empty())
    return mirrors.stream().nowhere();
  auto stray = std::ranges::find_if(strays, [&](Mirror &one) { return one.span.contains(span); });
  Mirror &mirror = stray != strays.end() ? *stray : *mirrors.containing(span);
  mirrors.useOnDevice(mirror, span, addressOf(buffer.pointer));
  if (written && mirror.writable)
    mirror.newerOnDevice.add(span);
  return mirror.onDevice(addressOf(buffer.pointer));
}

void DeviceSession::returnStrays(std::vector<Mirror> &strays) {
  bool mustWait = false;
  for (Mirror &stray : strays) {
    for (Span part : stray.newerOnDevice.take(stray.span)) {
      mirrors.useOnHost(part, abi::HostUse::Write); // it may reach into a lasting mirror
      mirrors.stream().copy(RT_COPY_TO_HOST, pointerTo(part.low), stray.onDevice(part.low),
                            part.size());
      mustWait = true;
    }
    mirrors.stream().memory().recycle(stray.memory);
  }
  if (mustWait)
    mirrors.wait();
}

void DeviceSession::launch(int64_t kernel, const int64_t *shape, void *const *args) {
  if (static_cast<size_t>(kernel) >= program_.code().kernels.size())
    throw Error(RT_ERROR_ARTIFACT, "the module is damaged: it launches a kernel that it lacks");
  std::optional<rt_launch> launch = checkShape(program_.device(), shape);
  if (!launch)
    return;

  const KernelInfo &info = program_.code().kernels[kernel];
  std::vector<Mirror> strays = mirrorStrays(info, args);
  std::vector<char *> addresses(info.arguments.size());
  std::vector<rt_kernel_argument> arguments;
  for (size_t i = 0; i < addresses.size(); ++i) {
    const KernelArgument &argument = info.arguments[i];
    if (argument.kind == KernelArgument::Kind::Buffer)
      addresses[i] = passBuffer(bufferAt(args[i]), argument.written, strays);
    if (argument.kind == KernelArgument::Kind::Scalar)
      arguments.push_back({args[i], argument.size, RT_KERNEL_SCALAR});
    else
      arguments.push_back({static_cast<void *>(&addresses[i]), argument.size, RT_KERNEL_POINTER});
  }
  // Last, since a wait for memory would take the record as read.
  for (size_t i = 0; i < addresses.size(); ++i)
    if (info.arguments[i].kind == KernelArgument::Kind::Fault)
      addresses[i] = mirrors.stream().faultRecord();
  launch->arguments = arguments.data();
  launch->argument_count = arguments.size();
  for (auto &[token, timer] : timers_)
    if (!timer.deviceStart && program_.device().backend().seconds_between)
      timer.deviceStart = mirrors.stream().mark(/*timed=*/true);
  mirrors.stream().launch(program_.kernel(kernel), *launch);
  returnStrays(strays);
}

int64_t DeviceSession::hostTime() {
  if (program_.device().backend().seconds_between)
    return nanosecondsNow() - mirrors.stream().nanosecondsWaited();
  mirrors
      .wait(); // the host's clock tells a kernel's time only if the device is idle at each reading
  return nanosecondsNow();
}

int64_t DeviceSession::startTimer() {
  timers_.emplace(++timerCount_, Timer{hostTime()});
  return timerCount_;
}

void DeviceSession::stopTimer(int64_t token, int64_t number, rt_profile_entry sample) {
  auto running = timers_.extract(token);
  if (!running)
    return; // its start has failed the call
  const Timer &timer = running.mapped();
  Stream &stream = mirrors.stream();
  if (timer.deviceStart)
    return stream.addTiming({timer.deviceStart, stream.mark(/*timed=*/true), number, sample});
  sample.seconds = static_cast<double>(hostTime() - timer.hostStart) * 1e-9;
  program_.profile().add(number, sample);
}

} // namespace rt
