// Recognizes an attention whose softmax may be online: computed in one pass over the keys, with a
// peak that rises as it goes.
#pragma once

#include "compiler/graph/kernels.h"

namespace rt::graph {

struct OnlineAttention {
  /// The kernel's parts, in order.
  enum Part : uint8_t { Scores, Peak, Powers, Total, Weights, Outputs, PartCount };

  /// The factors of the first product, and of the second.
  mlir::OpOperand *queries = nullptr, *keys = nullptr, *weights = nullptr, *values = nullptr;
  /// The buffers that the softmax reads, subtracts and divides by. The peak may have been given a
  /// lower bound, and the total anything.
  mlir::Value scores, peak, total;
  /// The loop along the keys, in the first part and in the last.
  unsigned keyLoopOfScores = 0, keyLoopOfOutputs = 0;
};

/// Nothing unless all parts but the last write only temporaries, and cannot fail.
std::optional<OnlineAttention> matchOnlineAttention(const Kernel &kernel);

} // namespace rt::graph
