#pragma once

#include "compiler/codegen/generator.h"

namespace rt::codegen::cpu {

/// Null for a kernel so small that plain loops are better.
const Generator *generatorFor(const graph::Kernel &kernel);

} // namespace rt::codegen::cpu
