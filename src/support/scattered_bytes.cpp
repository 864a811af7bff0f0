#include "support/scattered_bytes.h"

namespace rt {
namespace {

/// Less than this is quicker to copy than to send on its own.
constexpr size_t kMinReferredBytes = size_t{64} << 10;

} // namespace

ScatteredBytes::Stretch &ScatteredBytes::openStretch() {
  if (stretches_.empty() || !stretches_.back().referred.view.empty() ||
      stretches_.back().copied.size() >= kMinReferredBytes)
    stretches_.emplace_back();
  return stretches_.back();
}

void ScatteredBytes::refer(Bytes bytes) {
  if (bytes.view.size() < kMinReferredBytes)
    return copy(bytes.view);
  openStretch().referred = bytes;
  size_ += bytes.view.size();
}

void ScatteredBytes::copy(std::string_view bytes) {
  openStretch().copied += bytes;
  size_ += bytes.size();
}

void ScatteredBytes::append(ScatteredBytes &&other) {
  for (Stretch &stretch : other.stretches_) {
    if (stretch.copied.size() < kMinReferredBytes) {
      copy(stretch.copied);
      refer(stretch.referred);
    } else {
      size_ += stretch.copied.size() + stretch.referred.view.size();
      stretches_.push_back(std::move(stretch));
    }
  }
  other = {};
}

std::vector<Bytes> ScatteredBytes::parts() const {
  std::vector<Bytes> parts;
  for (const Stretch &stretch : stretches_)
    for (Bytes part : {Bytes{stretch.copied}, stretch.referred})
      if (!part.view.empty())
        parts.push_back(part);
  return parts;
}

std::string ScatteredBytes::join() const {
  std::string whole;
  reserveLarge(whole, size_);
  for (Bytes part : parts())
    part.appendTo(whole);
  return whole;
}

} // namespace rt
