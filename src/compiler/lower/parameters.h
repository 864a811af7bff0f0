// From MLIR's types to the parameters that the engine checks.
#pragma once

#include "artifact/artifact.h"
#include "compiler/lower/records.h"

namespace rt::lower {

/// Bits of Record::traits, past those of Record::Trait: the function reaches the engine's MPI.
inline constexpr uint32_t kUsesMpi = 1U << 16;
inline constexpr uint32_t kUsesGrid = 1U << 17;

/// RT_TYPE_NONE if there is none.
rt_element_type elementTypeOf(mlir::Type type);

/// Why no `rt_value`s can stand for the function's arguments and results; empty if they can.
std::string whyNotCallable(const Record &record);
Signature signatureOf(const Record &record);

/// The type to present for a function that was written as `written` and is now `current`. What has
/// only been bufferized keeps its old type; what a pass has added or changed takes the new one.
mlir::FunctionType reconcileTypes(mlir::FunctionType written, mlir::FunctionType current);

} // namespace rt::lower
