#include "engine/device/stand_ins.h"

#include "engine/values.h"

namespace rt {

StandIns::StandIns(Operands &operands, const Device &device, Scratch &scratch)
    : arguments_(operands.argumentValues), results_(operands.resultValues),
      values_(scratch.make<rt_value>(arguments_.size() + results_.size())) {
  std::vector<Span> spans;
  spans.reserve(values_.size());
  for (size_t position = 0; position < values_.size(); ++position)
    spans.push_back(checkDevice(operands, position, device));

  for (Span span : mergeOverlapping(spans)) {
    if (span.empty())
      continue;
    BlockPtr block = operands.function.module->cpu().allocator->allocate(span.size());
    if (!block)
      throw std::bad_alloc();
    shadows_.push_back({span, std::move(block)});
  }
  for (size_t position = 0; position < values_.size(); ++position)
    if (!spans[position].empty())
      replace(operands, position, spans[position], scratch);

  operands.argumentValues = values_.first(arguments_.size());
  operands.resultValues = values_.last(results_.size());
}

StandIns::~StandIns() {
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (values_[i].kind != RT_VALUE_NONE || arguments_[i].kind == RT_VALUE_NONE)
      continue;
    // It was consumed: the call has taken the replacement's block.
    if (isOnHost(arguments_[i])) {
      arguments_[i] = {};
      continue;
    }
    View view = viewOf(arguments_[i].as.memref,
                       static_cast<int64_t>(elementSize(arguments_[i].element_type)));
    for (Shadow &shadow : shadows_)
      if (shadow.onDevice.contains({view.low, view.low + 1}))
        std::ignore = shadow.block.release();
    releaseValue(arguments_[i]);
  }
  for (size_t i = 0; i < results_.size(); ++i)
    if (results_[i].kind != RT_VALUE_MEMREF)
      results_[i] = values_[arguments_.size() + i];
}

rt_value &StandIns::given(size_t position) const {
  return position < arguments_.size() ? arguments_[position]
                                      : results_[position - arguments_.size()];
}

/// Returns the device memory that needs a shadow, if any. It starts as aligned as a block does.
Span StandIns::checkDevice(const Operands &operands, size_t position, const Device &device) {
  rt_value &value = values_[position] = given(position);
  if (isOnHost(value) || value.kind != RT_VALUE_MEMREF)
    return {};
  bool isArgument = position < arguments_.size();
  Place place = isArgument ? operands.argumentPlace(position)
                           : operands.resultPlace(position - arguments_.size());
  if (value.device != &device)
    place.refuse("expected a value on the host or " + describeDevice(&device) + ", got one on " +
                 describeDevice(value.device));
  value.device = nullptr;
  if (const auto *owner = static_cast<const Block *>(value.owner);
      owner && owner->attachment && owner->attachment->isForeign())
    value.owner = nullptr; // so that it cannot be consumed
  View view{};
  checkValue(place, value, view);
  anyArgument_ |= isArgument;
  accesses_.push_back(
      {.span = Span::of(view),
       .reads = isArgument || !view.dense,
       .writes = !isArgument ||
                 operands.hasFlag(position, RT_PARAMETER_WRITTEN | RT_PARAMETER_CONSUMED)});
  (isArgument ? operands.arguments[position].resident : operands.results[place.index].resident) =
      true;
  return {view.low - view.low % abi::kAlignment, std::max(view.high, view.low + 1)};
}

void StandIns::replace(const Operands &operands, size_t position, Span span, Scratch &scratch) {
  Shadow &shadow =
      *std::ranges::find_if(shadows_, [&](Shadow &one) { return one.onDevice.contains(span); });
  rt_value &value = values_[position];
  std::span<int64_t> words = scratch.make<int64_t>(descriptorWords(value.as.memref.rank));
  std::memcpy(words.data(), value.as.memref.descriptor, words.size_bytes());
  value.as.memref.descriptor = words.data();
  auto &header = *static_cast<rt_memref_header *>(value.as.memref.descriptor);
  header.allocated = words.data();
  header.aligned =
      pointerTo(addressOf(header.aligned) - shadow.onDevice.low + addressOf(shadow.block->data()));
  if (value.owner)
    value.owner = shadow.block.get();
  shadow.consumed |=
      position < arguments_.size() && operands.hasFlag(position, RT_PARAMETER_CONSUMED);
}

void StandIns::addMirrors(Mirrors &mirrors) const {
  for (const Shadow &shadow : shadows_) {
    Span span = Span::of(shadow.block->data(), shadow.onDevice.size());
    mirrors
        .add({.kind = Mirror::Kind::Resident,
              .span = span,
              .freeable = shadow.consumed,
              .memory = pointerTo(shadow.onDevice.low),
              .origin = span.low})
        .newerOnDevice.add(span);
  }
}

} // namespace rt
