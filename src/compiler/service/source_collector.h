#pragma once

#include "artifact/compile_job.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rt {

/// Takes a source piece by piece, into the form that the compiler wants. Bytecode is aligned, so
/// that its weights can stay where they are. In a large text each long hex string is decoded as it
/// arrives and leaves a placeholder (hex_weights.h), so that its digits are never held.
class SourceCollector {
public:
  explicit SourceCollector(size_t size) : size_(size) {}

  void add(std::string_view piece);
  /// After the last piece. The request then points into this object.
  void handTo(CompileRequest &request);

private:
  void start(std::string_view firstPiece);
  bool findString();
  bool decodeDigits();
  void abandonString();
  bool isInMetadata(size_t position);

  size_t size_;
  std::string text_;
  size_t padding_ = 0;
  bool started_ = false;
  bool liftsWeights_ = false;
  /// All of `text_` before this is final.
  size_t scanned_ = 0;
  size_t metadataSearched_ = 0;
  bool hasMetadata_ = false;

  std::string decoded_;
  /// Where in `decoded_` the string that is being read starts.
  std::optional<size_t> open_;
  std::vector<std::string_view> weights_;
};

} // namespace rt
