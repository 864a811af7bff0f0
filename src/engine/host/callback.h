#pragma once

#include "engine/memory/ledger.h"
#include "engine/module.h"

namespace rt {

/// Calls the callback that is bound to an import, with `args` and `results` as for an abi::Entry.
/// The buffers that it returns are copied to blocks of `ledger`. Throws an Error if it fails.
void runCallback(const Module &module, size_t import, Ledger &ledger, void *const *args,
                 void *const *results);

} // namespace rt
