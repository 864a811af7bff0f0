// Sparse arrays, to and from the library's values.
#pragma once

#include "runtime/runtime.h"
#include "values/array.h"
#include "values/generator.h"

namespace rt::cli {

/// A validated copy, in the parameter's encoding if it has one that fits. The caller releases it.
rt_value toSparseValue(rt_context *context, const Array &array, const rt_parameter &parameter);
/// Sorted, and with no entry twice.
Array fromSparseValue(rt_context *context, const rt_value &value);

/// As `generate`, but with a tenth of the elements at most, which the encoding can hold.
Array generateSparse(std::string_view text, const GeneratorDefaults &defaults,
                     const rt_sparse &encoding, uint64_t seed, size_t stream);

} // namespace rt::cli
