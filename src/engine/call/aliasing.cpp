// What it means for a call's buffers to overlap. A tensor is a value, so a copy never changes its
// meaning. Memrefs are the caller's memory, so those that overlap must go on overlapping.
#include "engine/call/layout.h"
#include "engine/call/operands.h"

namespace rt {
namespace {

std::string argumentName(size_t index) { return "argument " + std::to_string(index); }

/// A consumed argument's whole block is freed, whatever part of it the view shows.
bool touchesFreedBlock(const View &view, const rt_value &consumed) {
  auto *block = static_cast<Block *>(consumed.owner);
  auto start = reinterpret_cast<uintptr_t>(block->data());
  return view.count != 0 && view.low < start + block->capacity() && start < view.high;
}

void resolveConsumed(Operands &operands, size_t consumed) {
  const rt_value &value = operands.argumentValues[consumed];
  for (size_t other = 0; other < operands.arguments.size(); ++other) {
    if (other == consumed || !operands.isBuffer(other))
      continue;
    if (operands.argumentValues[other].owner != value.owner &&
        !touchesFreedBlock(operands.arguments[other].given, value))
      continue;
    if (!operands.hasFlag(other, RT_PARAMETER_TENSOR))
      operands.argumentPlace(other).refuse("it overlaps " + argumentName(consumed) +
                                           ", which the function frees");
    operands.arguments[other].copied = true;
  }
  for (size_t i = 0; i < operands.results.size(); ++i)
    if (operands.results[i].supplied && (operands.resultValues[i].owner == value.owner ||
                                         touchesFreedBlock(operands.results[i].target, value)))
      operands.resultPlace(i).refuse("its buffer overlaps " + argumentName(consumed) +
                                     ", which the function frees");
}

/// Two memrefs that overlap, of which one is written and one must be copied.
void shareCopy(Operands &operands, size_t first, size_t second) {
  Argument &earlier = operands.arguments[first];
  Argument &later = operands.arguments[second];
  if (!isSameView(earlier.given, later.given) ||
      !haveSameLayout(operands.signature.arguments[first], operands.signature.arguments[second]) ||
      earlier.copied != later.copied)
    operands.argumentPlace(second).refuse(
        "it overlaps " + argumentName(first) + ", the function writes to one of them, and " +
        argumentName(later.copied ? second : first) +
        " would have to be copied to fit its layout; pass separate or contiguous buffers");
  if (later.twin)
    return;
  later.twin = earlier.twin ? earlier.twin : &earlier;
  later.twin->copyBack = true;
  later.copyBack = false;
}

void resolveWritten(Operands &operands, size_t written) {
  const Argument &target = operands.arguments[written];
  for (size_t other = 0; other < operands.arguments.size(); ++other) {
    Argument &argument = operands.arguments[other];
    if (other == written || !operands.isBuffer(other) || !spansMeet(target.given, argument.given))
      continue;
    if (operands.hasFlag(other, RT_PARAMETER_TENSOR))
      argument.copied = argument.copied || overlap(target.given, argument.given);
    else if ((target.copied || argument.copied) && overlap(target.given, argument.given))
      shareCopy(operands, std::min(written, other), std::max(written, other));
  }
  for (size_t i = 0; i < operands.results.size(); ++i)
    if (operands.results[i].supplied && overlap(operands.results[i].target, target.given))
      operands.resultPlace(i).refuse("its buffer overlaps " + argumentName(written) +
                                     ", which the function writes to");
}

/// The code writes to a donatable tensor, so it gets the caller's only if that was donated and no
/// other argument can see the change.
bool canUpdateInPlace(const Operands &operands, size_t index) {
  const View &view = operands.arguments[index].given;
  bool donated = false;
  for (const Result &result : operands.results)
    donated |= result.supplied && isSameView(result.target, view);
  if (!donated || (operands.argumentValues[index].flags & RT_VALUE_READ_ONLY))
    return false;
  for (size_t other = 0; other < operands.arguments.size(); ++other)
    if (other != index && operands.isBuffer(other) && !operands.arguments[other].copied &&
        overlap(view, operands.arguments[other].given))
      return false;
  return true;
}

} // namespace

void resolveOverlaps(Operands &operands) {
  for (size_t i = 0; i < operands.arguments.size(); ++i) {
    if (operands.hasFlag(i, RT_PARAMETER_CONSUMED))
      resolveConsumed(operands, i);
    else if (operands.hasFlag(i, RT_PARAMETER_WRITTEN))
      resolveWritten(operands, i);
  }
  for (size_t i = 0; i < operands.arguments.size(); ++i)
    if (operands.hasFlag(i, RT_PARAMETER_DONATABLE) && !canUpdateInPlace(operands, i))
      operands.arguments[i].copied = true;
}

} // namespace rt
