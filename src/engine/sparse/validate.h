// Whether a sparse tensor is what its descriptor says. Each gives the problem, or an empty string.
#pragma once

#include "engine/sparse/tree.h"

namespace rt::sparse {

/// Looks at the descriptor alone. The others need one that has passed.
std::string problemWithDescriptor(const rt_sparse *tensor, uint32_t type);

std::string problemWithBlocks(Levels levels, const int64_t *sizes);

/// Reads every position and coordinate. Only in a level that is ordered can it tell that
/// coordinates are unique.
std::string problemWithArrays(const rt_sparse &tensor, const Workers &workers);

/// The quick test of a compressed level with `parents` that is ordered and unique. False may also
/// mean that it cannot tell.
bool isStrictlySorted(const Level &level, int64_t parents, const Workers &workers);

} // namespace rt::sparse
