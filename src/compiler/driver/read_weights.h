// The other half of service/source_collector.h: the weights that were taken out of a text go into
// the IR that the rest of it parsed to.
#pragma once

#include "mlir/IR/Block.h"

#include <span>
#include <string>
#include <string_view>

namespace rt {

using Weights = std::span<const std::string_view>;

/// Fails, with no message and the weights untouched, unless each has a placeholder that fits it.
mlir::LogicalResult fillInWeights(mlir::Block &block, Weights weights);

/// The text as the user wrote it, but for the case of its hex digits.
std::string textWithWeights(llvm::StringRef text, Weights weights);

} // namespace rt
