#pragma once

#include "compiler/lower/emitter.h"

namespace rt::lower {

/// Copies one ranked buffer to another, element by element.
void copyRanked(Emitter &emit, mlir::Value source, mlir::Value target);

} // namespace rt::lower
