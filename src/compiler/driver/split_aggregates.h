#pragma once

namespace llvm {
class Function;
} // namespace llvm

namespace rt {

/// Replaces structs and arrays that are values, such as memref descriptors, with their fields.
void splitAggregates(llvm::Function &function);

} // namespace rt
