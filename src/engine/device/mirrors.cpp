#include "engine/device/mirrors.h"

namespace rt {
namespace {

/// Some drivers find a kernel's memory by its pointers, so a mirror reaches back to a descriptor's
/// pointer, unless that is further from its elements than this.
constexpr uint64_t kLongestLead = uint64_t{64} << 20;

bool mayDownloadDirectly(const Mirror &mirror, Span span) {
  return mirror.kind != Mirror::Kind::Caller ||
         std::ranges::any_of(mirror.writableViews, [&](const View &view) {
           return view.bytes() == view.high - view.low && Span::of(view).contains(span);
         });
}

} // namespace

Mirror &Mirrors::add(Mirror mirror) {
  uintptr_t start = mirror.span.low;
  return byStart_.insert_or_assign(start, std::move(mirror)).first->second;
}

void Mirrors::remove(const void *start) {
  auto found = byStart_.find(addressOf(start));
  if (found == byStart_.end() || !found->second.freeable)
    return;
  const Mirror &mirror = found->second;
  char *memory = mirror.kind == Mirror::Kind::Resident ? nullptr : mirror.memory;
  byStart_.erase(found);
  if (memory)
    stream_.memory().recycle(memory);
}

template <typename Visit>
void Mirrors::forEachMeeting(Span span, Visit visit) {
  auto next = byStart_.upper_bound(span.low);
  if (next != byStart_.begin())
    --next;
  for (; next != byStart_.end() && next->first < span.high; ++next)
    if (Span shared = span.within(next->second.span); !shared.empty())
      visit(next->second, shared);
}

Mirror *Mirrors::containing(Span span) {
  auto next = byStart_.upper_bound(span.low);
  if (next == byStart_.begin())
    return nullptr;
  Mirror &mirror = std::prev(next)->second;
  return mirror.span.contains(span) ? &mirror : nullptr;
}

void Mirrors::provideMemory(Mirror &mirror, uintptr_t pointer) {
  if (mirror.memory)
    return;
  uintptr_t origin = mirror.span.low;
  if (pointer < origin && origin - pointer <= kLongestLead)
    origin = pointer;
  mirror.origin = origin - origin % abi::kAlignment; // both sides are aligned alike
  mirror.memory = stream_.memory().allocate(mirror.span.high - mirror.origin);
}

void Mirrors::useOnDevice(Mirror &mirror, Span span, uintptr_t pointer) {
  provideMemory(mirror, pointer);
  for (Span part : mirror.newerOnHost.take(span)) {
    if (mirror.kind == Mirror::Kind::Caller) {
      stream_.copy(RT_COPY_TO_DEVICE, mirror.onDevice(part.low), pointerTo(part.low), part.size());
      if (stream_.usesHostMemory())
        mirror.readUntil = stream_.waits() + 1;
    } else {
      stream_.uploadSnapshot(mirror.onDevice(part.low), pointerTo(part.low), part.size());
    }
  }
}

bool Mirrors::fetch(Mirror &mirror, Span span) {
  std::vector<Span> parts = mirror.newerOnDevice.take(span);
  if (std::ranges::all_of(parts, [&](Span part) { return mayDownloadDirectly(mirror, part); })) {
    for (Span part : parts)
      stream_.copy(RT_COPY_TO_HOST, pointerTo(part.low), mirror.onDevice(part.low), part.size());
    return !parts.empty();
  }
  useOnDevice(mirror, mirror.span, mirror.span.low);
  mirror.newerOnDevice = {};
  scatters_.push_back({&mirror, std::vector<char>(mirror.span.size())});
  stream_.copy(RT_COPY_TO_HOST, scatters_.back().bytes.data(), mirror.onDevice(mirror.span.low),
               mirror.span.size());
  return true;
}

bool Mirrors::fetch(Span span) {
  bool any = false;
  forEachMeeting(span, [&](Mirror &mirror, Span shared) { any |= fetch(mirror, shared); });
  return any;
}

void Mirrors::wait() {
  stream_.wait();
  for (const auto &[mirror, bytes] : scatters_)
    for (const View &view : mirror->writableViews)
      copyElements(movedTo(view, bytes.data() + (view.low - mirror->span.low)), view);
  scatters_.clear();
}

void Mirrors::useOnHost(Span span, abi::HostUse use) {
  bool mustWait = fetch(span);
  if (use == abi::HostUse::Write)
    forEachMeeting(span, [&](Mirror &mirror, Span shared) {
      mustWait |= mirror.readUntil > stream_.waits();
      if (mirror.writable)
        mirror.newerOnHost.add(shared);
    });
  if (mustWait)
    wait();
}

void Mirrors::copyOut(Span span, char *to) {
  if (Mirror *mirror = containing(span); mirror && mirror->memory) {
    useOnDevice(*mirror, span, span.low);
    stream_.copy(RT_COPY_ON_DEVICE, to, mirror->onDevice(span.low), span.size());
  } else {
    useOnHost(span, abi::HostUse::Read);
    stream_.uploadSnapshot(to, pointerTo(span.low), span.size());
  }
}

char *Mirrors::overwrite(Span span) {
  Mirror &mirror = *containing(span);
  provideMemory(mirror, span.low);
  mirror.newerOnHost.take(span);
  mirror.newerOnDevice.add(span);
  return mirror.onDevice(span.low);
}

DeviceBuffer Mirrors::extract(const View &view) {
  Span span = Span::of(view);
  Mirror *mirror = view.dense && view.count != 0 ? containing(span) : nullptr;
  if (mirror && mirror->kind == Mirror::Kind::Block && !mirror->given &&
      span.low % abi::kAlignment == 0 && isCloseFit(mirror->span.size(), span.size())) {
    // Host code does not announce its writes to a block that reaches no kernel.
    if (!mirror->memory)
      mirror->newerOnHost.add(span);
    useOnDevice(*mirror, span, span.low);
    mirror->given = true;
    return {mirror->memory, mirror->onDevice(span.low)};
  }

  char *memory = stream_.memory().allocate(view.bytes());
  if (view.count == 0)
    return {memory, memory};
  if (view.dense) {
    copyOut(span, memory);
  } else {
    useOnHost(span, abi::HostUse::Read);
    stream_.uploadSnapshot(memory, packElements(view).data(), view.bytes());
  }
  return {memory, memory};
}

void Mirrors::flushResident() {
  for (auto &[start, mirror] : byStart_)
    if (mirror.kind == Mirror::Kind::Resident)
      useOnDevice(mirror, mirror.span, start);
}

} // namespace rt
