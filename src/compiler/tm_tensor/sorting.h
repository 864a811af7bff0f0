#pragma once

#include "compiler/tm_tensor/dialect.h"

namespace rt::tm_tensor {

/// Each builds the op's loops before it.
void buildLoops(SortOp op);
void buildLoops(TopkOp op);

} // namespace rt::tm_tensor
