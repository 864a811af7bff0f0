#include "engine/call/layout.h"
#include "engine/call/operands.h"

namespace rt {
namespace {

void checkConsumable(const Place &place, const rt_value &value) {
  const auto *owner = static_cast<const Block *>(value.owner);
  if (!owner || (owner->attachment && owner->attachment->isForeign()))
    place.refuse("the function frees this buffer, so it takes only a result of an earlier call, "
                 "or a buffer from rt_value_allocate");
  if (value.flags & RT_VALUE_READ_ONLY)
    place.refuse("the function frees this buffer, but it is read-only");
}

void *passScalar(const Parameter &parameter, rt_value &value, Scratch &scratch) {
  if (parameter.elementType != RT_BOOL || value.as.u8 <= 1)
    return &value.as;
  return &(scratch.make<uint8_t>(1)[0] = 1);
}

/// With a descriptor of our own making.
[[gnu::noinline]] void *passDescribed(Operands &operands, size_t index, Call &call,
                                      Scratch &scratch) {
  Argument &argument = operands.arguments[index];
  const rt_value &value = operands.argumentValues[index];
  const Parameter &parameter = operands.signature.arguments[index];
  const auto &given = *static_cast<const rt_memref_header *>(value.as.memref.descriptor);
  size_t rank = argument.given.sizes.size();
  void *descriptor = scratch.make<int64_t>(descriptorWords(rank)).data();

  // Unless the code owns the buffer, `allocated` is something that it cannot free.
  void *allocated = descriptor;
  bool consumed = parameter.flags & RT_PARAMETER_CONSUMED;
  if (argument.twin) {
    writeDescriptor(parameter, argument.twin->copy, allocated, 0, descriptor);
  } else if (argument.copied) {
    argument.copy = copyToLayout(operands.argumentPlace(index), argument.given, call.ledger,
                                 descriptor, !argument.copiedOnDevice);
    if (!consumed && !(parameter.flags & RT_PARAMETER_TENSOR))
      static_cast<rt_memref_header *>(descriptor)->allocated = allocated;
  } else {
    if (consumed)
      allocated = static_cast<Block *>(value.owner)->data();
    writeDescriptor(parameter, argument.given, allocated, given.offset, descriptor);
  }
  if (parameter.ranked)
    return descriptor;
  return &(scratch.make<rt_unranked_memref>(1)[0] = {static_cast<int64_t>(rank), descriptor});
}

void *pass(Operands &operands, size_t index, Call &call, Scratch &scratch) {
  const Argument &argument = operands.arguments[index];
  rt_value &value = operands.argumentValues[index];
  if (value.kind != RT_VALUE_MEMREF)
    return passScalar(operands.signature.arguments[index], value, scratch);
  if (argument.exact && !argument.copied)
    return value.as.memref.descriptor;
  return passDescribed(operands, index, call, scratch);
}

/// This changes what is the caller's, so it comes after all that may refuse the call.
void handOver(Operands &operands, size_t index, Call &call) {
  const Argument &argument = operands.arguments[index];
  if (operands.signature.arguments[index].elementType == RT_BOOL && !argument.copied &&
      !argument.resident && operands.hasFlag(index, RT_PARAMETER_WRITTEN) &&
      !holdsCleanBooleans(argument.given))
    cleanBooleans(argument.given);
  if (operands.hasFlag(index, RT_PARAMETER_CONSUMED)) {
    rt_value value = std::exchange(operands.argumentValues[index], rt_value{});
    call.ledger.adopt(BlockPtr(static_cast<Block *>(value.owner)));
  }
}

} // namespace

void checkArguments(Operands &operands) {
  for (size_t i = 0; i < operands.arguments.size(); ++i) {
    Argument &argument = operands.arguments[i];
    const rt_value &value = operands.argumentValues[i];
    const Parameter &parameter = operands.signature.arguments[i];
    Place place = operands.argumentPlace(i);
    bool written = parameter.flags & RT_PARAMETER_WRITTEN;
    bool consumed = parameter.flags & RT_PARAMETER_CONSUMED;
    argument.exact = !consumed && matchesExactly(parameter, value, argument.given);
    if (!argument.exact)
      checkValue(place, value, argument.given);
    if (parameter.kind != RT_VALUE_MEMREF)
      continue;

    if (consumed)
      checkConsumable(place, value);
    if (written)
      checkWritable(place, value, argument.given);
    if (argument.exact)
      continue;
    // Generated code reads only the low bit of a boolean, where C and NumPy test the whole byte.
    argument.copied = !fitsLayout(parameter, argument.given) ||
                      (parameter.elementType == RT_BOOL && !written && !argument.resident &&
                       !holdsCleanBooleans(argument.given));
    argument.copyBack = argument.copied && written && !consumed;
  }
}

void *const *passArguments(Operands &operands, Call &call, Scratch &scratch) {
  std::span<void *> pointers = scratch.make<void *>(operands.arguments.size());
  for (size_t i = 0; i < pointers.size(); ++i)
    pointers[i] = pass(operands, i, call, scratch);
  if (operands.function.changesArguments)
    for (size_t i = 0; i < pointers.size(); ++i)
      if (operands.isBuffer(i) && !operands.arguments[i].exact)
        handOver(operands, i, call);
  return pointers.data();
}

void copyArgumentsBack(const Operands &operands) {
  for (const Argument &argument : operands.arguments)
    if (argument.copyBack)
      copyElements(argument.copy, argument.given);
}

} // namespace rt
