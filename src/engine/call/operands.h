// A checked call's arguments and results, on their way to generated code and back.
#pragma once

#include "engine/call/frame.h"
#include "engine/call/value_check.h"
#include "engine/memory/scratch.h"

namespace rt {

struct Argument {
  /// The caller's, of a buffer.
  View given;
  /// The copy that the code gets instead, if `copied`.
  View copy;
  /// An earlier argument that is the same view, and whose copy serves both.
  Argument *twin = nullptr;
  bool copied = false;
  /// Unless it is copied, the code can take the caller's own scalar or descriptor.
  bool exact = false;
  /// The copy may be written, through this argument or a twin, and must go back to the caller.
  bool copyBack = false;
  /// The caller's is on a device, and `given` only stands in for it.
  bool resident = false;
  /// The copy's elements are filled in on the device.
  bool copiedOnDevice = false;
};

struct Result {
  /// The caller's buffer, if `supplied`.
  View target;
  bool supplied = false;
  /// The caller's is on a device, and `target` only stands in for it.
  bool resident = false;
  /// Where the code leaves a scalar or a descriptor.
  void *slot;
  /// What the code returned, of a buffer.
  View returned;
};

struct Operands {
  const Function &function;
  const Signature &signature;
  std::span<rt_value> argumentValues;
  std::span<rt_value> resultValues;
  std::span<Argument> arguments;
  std::span<Result> results;
  bool anySupplied = false;

  Place argumentPlace(size_t index) const { return {signature, false, index}; }
  Place resultPlace(size_t index) const { return {signature, true, index}; }
  bool isBuffer(size_t argument) const {
    return signature.arguments[argument].kind == RT_VALUE_MEMREF;
  }
  bool hasFlag(size_t argument, uint32_t flags) const {
    return signature.arguments[argument].flags & flags;
  }
};

// The steps of a call, in order. The first three change nothing of the caller's.

/// Checks each argument, and notes which must be copied for their own sake.
void checkArguments(Operands &operands);
/// Checks the buffers that were supplied for results.
void checkSuppliedResults(Operands &operands);
/// Refuses the overlaps that would change what the call means, and notes the copies that others
/// need.
void resolveOverlaps(Operands &operands);
/// The three steps above.
inline void checkOperands(Operands &operands) {
  checkArguments(operands);
  checkSuppliedResults(operands);
  if (operands.function.changesArguments)
    resolveOverlaps(operands);
}
/// Returns the `results` of an abi::Entry, and offers the call the buffers that it may fill.
void *const *prepareResults(Operands &operands, Call &call, Scratch &scratch);
/// Returns the `args` of an abi::Entry. Consumed arguments pass to the call.
void *const *passArguments(Operands &operands, Call &call, Scratch &scratch);
/// Records any failure in the call.
[[gnu::always_inline]] inline void runEntry(Call &call, void *const *argumentSlots,
                                            void *const *resultSlots) {
  try {
    call.takeTurn(); // held to the end, since a result may be a view of a global
    if (abi::Status status = call.function.entry(&call.frame, argumentSlots, resultSlots))
      call.frame.fail(status, "the call failed");
  } catch (...) {
    call.frame.failWithCurrentException();
  }
}
/// Writes the copies of written arguments back.
void copyArgumentsBack(const Operands &operands);
/// Checks the buffers that the code returned, and notes their views. The last step does so too.
void readReturnedBuffers(Operands &operands);
/// Gives the caller all its results, or throws an Error and gives it none.
void deliverResults(Operands &operands, Call &call);

} // namespace rt
