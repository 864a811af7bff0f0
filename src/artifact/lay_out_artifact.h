#pragma once

#include "artifact/artifact.h"
#include "support/scattered_bytes.h"

namespace rt {

/// The bytes of `artifact`, which they refer to, with these constants in place of each variant's.
ScatteredBytes layOutArtifact(const Artifact &artifact, std::vector<ScatteredBytes> constants);

} // namespace rt
