#pragma once

#include "artifact/artifact.h"
#include "engine/configuration.h"
#include "engine/memory/ledger.h"

namespace rt {

/// Calls a host's callback for generated code, with `args` and `results` as for an abi::Entry. The
/// buffers that it returns are copied to blocks of `ledger`. Throws an Error if it fails.
void runCallback(const Signature &signature, const Binding &binding, Ledger &ledger,
                 void *const *args, void *const *results);

} // namespace rt
