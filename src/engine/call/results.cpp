#include "engine/call/layout.h"
#include "engine/call/operands.h"
#include "engine/values.h"
#include "support/element_type.h"

#include <algorithm>
#include <cstring>

namespace rt {
namespace {

bool isBufferResult(const Operands &operands, size_t index) {
  return operands.signature.results[index].kind == RT_VALUE_MEMREF;
}

/// The code may build a result in the caller's buffer if it then reads nothing else there.
bool canBuildIn(const Operands &operands, const View &target, const Parameter &parameter) {
  if (!target.dense || target.count == 0 || !isElementAligned(parameter, target))
    return false;
  for (size_t i = 0; i < operands.arguments.size(); ++i) {
    const Argument &argument = operands.arguments[i];
    if (operands.isBuffer(i) && !argument.copied && spansMeet(target, argument.given))
      return false;
  }
  return true;
}

[[gnu::always_inline]] inline void readReturnedBuffer(const Place &place, Result &result) {
  const Parameter &parameter = place.parameter();
  auto size = static_cast<int64_t>(elementSize(parameter.elementType));
  if (const char *problem = readView(descriptorIn(result.slot, parameter), size, result.returned))
    throw Error(RT_ERROR_CHECK, place.text() + " is not a valid buffer: " + problem);
  if (result.supplied && !haveSameSizes(result.returned, result.target))
    place.refuse("the result is " +
                 describeBuffer(parameter, parameter.elementType, result.returned.sizes) +
                 ", but the buffer given for it is " +
                 describeBuffer(parameter, parameter.elementType, result.target.sizes));
}

/// Inlined, since a call here is a fiftieth of a small function's whole cost.
[[gnu::always_inline]] inline void readAllReturned(Operands &operands) {
  for (size_t i = 0; i < operands.results.size(); ++i)
    if (isBufferResult(operands, i))
      readReturnedBuffer(operands.resultPlace(i), operands.results[i]);
}

/// A row-major copy in a block of its own, which is also described there.
BlockPtr copyOut(const Place &place, View &view, Ledger &ledger, rt_unranked_memref &descriptor) {
  BlockPtr block;
  try {
    block = ledger.take(ledger.allocate(view.bytes()));
  } catch (const Error &error) {
    throw Error(error.code(), place.text() + ": " + error.what());
  }
  descriptor = block->describe(block->data(), view.sizes);
  View copy = viewOf(descriptor, view.elementSize);
  copyElements(view, copy);
  view = copy;
  return block;
}

/// The block that the code returned, if it can be the result as it is: one that no other result
/// has, row-major, and not mostly unused.
BlockPtr takeOver(void *allocated, const View &view, Ledger &ledger) {
  if (!view.dense || !ledger.holds(allocated))
    return nullptr;
  auto start = reinterpret_cast<uintptr_t>(allocated);
  uint64_t size = Block::of(allocated)->size;
  if (view.low < start || view.high > start + size || view.low % abi::kAlignment != 0 ||
      view.bytes() + abi::kAlignment < size / 2)
    return nullptr;
  return ledger.take(allocated);
}

rt_value ownedBuffer(const Place &place, Result &result, Ledger &ledger) {
  const Parameter &parameter = place.parameter();
  rt_unranked_memref descriptor = descriptorIn(result.slot, parameter);
  void *allocated = static_cast<rt_memref_header *>(descriptor.descriptor)->allocated;
  BlockPtr block = takeOver(allocated, result.returned, ledger);
  if (block)
    descriptor = block->describe(result.returned.first, result.returned.sizes);
  else
    block = copyOut(place, result.returned, ledger, descriptor);
  return ownedValue(parameter.elementType, descriptor, std::move(block));
}

bool needsCopy(const Result &result) {
  return result.supplied && !isSameView(result.returned, result.target);
}

/// Filling one supplied buffer may overwrite what is still to be copied to another, as when two
/// donated tensors are swapped. Such a result is set aside first.
void setAsideEndangered(Operands &operands, Ledger &ledger) {
  for (size_t i = 0; i < operands.results.size(); ++i) {
    Result &result = operands.results[i];
    auto endangers = [&](const Result &other) {
      return needsCopy(other) && spansMeet(other.target, result.returned);
    };
    if (needsCopy(result) && std::ranges::any_of(operands.results, endangers)) {
      rt_unranked_memref descriptor;
      ledger.adopt(copyOut(operands.resultPlace(i), result.returned, ledger, descriptor));
    }
  }
}

} // namespace

void checkSuppliedResults(Operands &operands) {
  for (size_t i = 0; i < operands.results.size(); ++i) {
    const rt_value &value = operands.resultValues[i];
    // A scalar is overwritten, so that a loop need not empty it between calls.
    if (value.kind == RT_VALUE_NONE ||
        (!isBufferResult(operands, i) && value.kind == operands.signature.results[i].kind))
      continue;
    Result &result = operands.results[i];
    Place place = operands.resultPlace(i);
    if (!matchesExactly(place.parameter(), value, result.target))
      checkValue(place, value, result.target);
    checkWritable(place, value, result.target);
    for (size_t other = 0; other < i; ++other)
      if (operands.results[other].supplied &&
          overlap(operands.results[other].target, result.target))
        place.refuse("its buffer overlaps that of result " + std::to_string(other));
    result.supplied = operands.anySupplied = true;
  }
}

void *const *prepareResults(Operands &operands, Call &call, Scratch &scratch) {
  std::span<void *> slots = scratch.make<void *>(operands.results.size());
  for (size_t i = 0; i < slots.size(); ++i) {
    size_t words = descriptorWords(operands.signature.results[i].sizes.size());
    slots[i] = operands.results[i].slot = scratch.make<int64_t>(words).data();
  }
  if (!operands.anySupplied)
    return slots.data();
  call.offeredBuffers = scratch.make<OfferedBuffer>(slots.size());
  for (size_t i = 0; i < slots.size(); ++i) {
    const Result &result = operands.results[i];
    call.offeredBuffers[i] = {};
    if (result.supplied && canBuildIn(operands, result.target, operands.signature.results[i]))
      call.offeredBuffers[i] = {result.target.first, result.target.bytes(), /*taken=*/false};
  }
  return slots.data();
}

void readReturnedBuffers(Operands &operands) { readAllReturned(operands); }

void deliverResults(Operands &operands, Call &call) {
  readAllReturned(operands);
  std::span<Result> results = operands.results;
  size_t next = 0;
  try {
    for (; next < results.size(); ++next) {
      Place place = operands.resultPlace(next);
      if (!isBufferResult(operands, next))
        operands.resultValues[next] = plainValue(place.parameter(), results[next].slot);
      else if (!results[next].supplied)
        operands.resultValues[next] = ownedBuffer(place, results[next], call.ledger);
    }
    if (std::ranges::none_of(results, needsCopy))
      return;
    setAsideEndangered(operands, call.ledger);
  } catch (const std::exception &) {
    for (size_t i = 0; i < next; ++i)
      if (!results[i].supplied)
        releaseValue(operands.resultValues[i]);
    throw;
  }
  for (const Result &result : results)
    if (needsCopy(result))
      copyElements(result.returned, result.target);
}

} // namespace rt
