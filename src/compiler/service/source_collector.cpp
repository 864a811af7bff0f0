#include "compiler/service/source_collector.h"

#include "compiler/service/hex_weights.h"
#include "support/pages.h"

#include <array>
#include <cstdint>

namespace rt {
namespace {

constexpr size_t kBytecodeAlignment = 4096;
constexpr size_t kMinLiftedSource = size_t{1} << 20;
constexpr size_t kMinLiftedDigits = size_t{32} << 10;
constexpr std::string_view kHexOpening = "\"0x";
/// A resource's first four bytes give its alignment. The data after them gets this one.
constexpr size_t kDataAlignment = 64;
constexpr size_t kResourceHeaderBytes = 4;

constexpr uint8_t kNoDigit = 0xFF;
constexpr auto kDigitValues = [] {
  std::array<uint8_t, 256> values{};
  values.fill(kNoDigit);
  for (uint8_t value = 0; value < 16; ++value)
    values["0123456789abcdef"[value]] = values["0123456789ABCDEF"[value]] = value;
  return values;
}();

/// Decodes pairs of digits up to the first that is none, and returns how many.
size_t decodePairs(const char *digits, size_t pairs, char *bytes) {
  const uint8_t *values = kDigitValues.data();
  for (size_t done = 0; done < pairs; ++done) {
    uint8_t high = values[static_cast<uint8_t>(digits[2 * done])];
    uint8_t low = values[static_cast<uint8_t>(digits[2 * done + 1])];
    if ((high | low) == kNoDigit)
      return done;
    bytes[done] = static_cast<char>(high << 4 | low);
  }
  return pairs;
}

size_t paddingTo(size_t alignment, const char *address) {
  return -reinterpret_cast<uintptr_t>(address) % alignment;
}

} // namespace

void SourceCollector::start(std::string_view firstPiece) {
  started_ = true;
  if (firstPiece.starts_with("ML\xefR")) {
    reserveLarge(text_, size_ + kBytecodeAlignment);
    padding_ = paddingTo(kBytecodeAlignment, text_.data());
    text_.resize(padding_);
    return;
  }
  text_.reserve(size_);
  liftsWeights_ = size_ >= kMinLiftedSource;
  // Enough that it never moves.
  if (liftsWeights_)
    reserveLarge(decoded_, size_ / 2 + (size_ / kMinLiftedDigits + 1) * kDataAlignment);
}

void SourceCollector::add(std::string_view piece) {
  if (!started_)
    start(piece);
  text_ += piece;
  while (liftsWeights_ && (open_ ? decodeDigits() : findString())) {
  }
}

void SourceCollector::handTo(CompileRequest &request) {
  if (open_)
    abandonString();
  request.source = std::string_view(text_).substr(padding_);
  request.weights = weights_;
}

bool SourceCollector::isInMetadata(size_t position) {
  std::string_view unsearched = std::string_view(text_).substr(0, position);
  hasMetadata_ = hasMetadata_ || unsearched.find("{-#", metadataSearched_) != std::string::npos;
  metadataSearched_ = position;
  return hasMetadata_;
}

/// Goes on to the next hex string. False if that takes more text.
bool SourceCollector::findString() {
  const size_t quote = text_.find(kHexOpening, scanned_);
  if (quote == std::string::npos) {
    scanned_ = std::max(scanned_, text_.size() - std::min(text_.size(), kHexOpening.size()));
    return false;
  }
  const size_t digits = quote + kHexOpening.size();
  const std::string_view start = std::string_view(text_).substr(digits, kMinLiftedDigits);
  const bool isShort = start.find('"') != std::string::npos;
  if (!isShort && start.size() < kMinLiftedDigits) {
    scanned_ = quote;
    return false;
  }
  scanned_ = digits;
  const llvm::StringRef before(text_.data(), quote);
  if (isShort || !(before.ends_with(hex_weights::kDenseOpening) ||
                   (before.rtrim().ends_with(":") && isInMetadata(quote))))
    return true;
  decoded_.append(
      paddingTo(kDataAlignment, decoded_.data() + decoded_.size() + kResourceHeaderBytes), '\0');
  open_ = decoded_.size();
  return true;
}

/// Takes the open string's digits out of the text. False if there may be more.
bool SourceCollector::decodeDigits() {
  const size_t end = std::min(text_.find('"', scanned_), text_.size());
  const size_t pairs = (end - scanned_) / 2;
  const size_t before = decoded_.size();
  decoded_.resize(before + pairs);
  const size_t done = decodePairs(&text_[scanned_], pairs, &decoded_[before]);
  decoded_.resize(before + done);
  const bool isClosed = end < text_.size();
  text_.erase(scanned_, 2 * done);
  if (done == pairs && !isClosed)
    return false;
  if (text_[scanned_] != '"') {
    abandonString();
    return true;
  }

  size_t from = scanned_ - kHexOpening.size();
  std::string placeholder = hex_weights::resourcePlaceholder(weights_.size());
  if (llvm::StringRef(text_.data(), from).ends_with(hex_weights::kDenseOpening)) {
    from -= hex_weights::kDenseOpening.size();
    placeholder = hex_weights::densePlaceholder(weights_.size());
  }
  text_.replace(from, scanned_ + 1 - from, placeholder);
  scanned_ = from + placeholder.size();
  weights_.push_back(std::string_view(decoded_).substr(*open_));
  open_.reset();
  return true;
}

/// Puts the digits of a faulty string back, for the parser to explain.
void SourceCollector::abandonString() {
  const std::string digits = llvm::toHex(std::string_view(decoded_).substr(*open_));
  text_.insert(scanned_, digits);
  scanned_ += digits.size();
  decoded_.resize(*open_);
  open_.reset();
}

} // namespace rt
