#include "engine/call/value_check.h"

#include "engine/device/device.h"
#include "support/element_type.h"
#include "support/error.h"

namespace rt {
namespace {

/// The signed type of the same width, for an integer type.
uint32_t withoutSign(uint32_t type) {
  return type >= RT_U8 && type <= RT_U64 ? type - RT_U8 + RT_I8 : type;
}

std::string describeType(uint32_t type) {
  return isElementType(type) ? elementName(type) : "element type " + std::to_string(type);
}

std::string describeValue(const Parameter &like, const rt_value &value) {
  switch (value.kind) {
  case RT_VALUE_NONE:
    return "an empty value";
  case RT_VALUE_SCALAR:
    return "a scalar " + describeType(value.element_type);
  case RT_VALUE_POINTER:
    return "a pointer";
  case RT_VALUE_SPARSE:
    return "a sparse tensor";
  case RT_VALUE_MEMREF: {
    rt_unranked_memref memref = value.as.memref;
    if (!memref.descriptor || memref.rank < 0)
      return "a buffer of " + describeType(value.element_type);
    return describeBuffer(like, value.element_type,
                          {rt_memref_sizes(memref), static_cast<size_t>(memref.rank)});
  }
  default:
    return "a value of the unknown kind " + std::to_string(value.kind);
  }
}

[[noreturn, gnu::cold]] void refuseMismatch(const Place &place, const rt_value &value,
                                            const std::string &detail = "") {
  const Parameter &parameter = place.parameter();
  place.refuse("expected " + parameter.text + ", got " + describeValue(parameter, value) +
               (detail.empty() ? "" : " (" + detail + ")"));
}

[[noreturn, gnu::cold]] void refuseRank(const Place &place, const rt_value &value) {
  std::string detail = "rank " + std::to_string(value.as.memref.rank) + ", not " +
                       std::to_string(place.parameter().sizes.size());
  if (value.as.memref.rank > static_cast<int64_t>(place.parameter().sizes.size()) + 64)
    place.refuse("expected " + place.parameter().text + ", got " + detail); // its sizes are garbage
  refuseMismatch(place, value, detail);
}

[[noreturn, gnu::cold]] void refuseSize(const Place &place, const rt_value &value, size_t dim) {
  refuseMismatch(place, value,
                 "dimension " + std::to_string(dim) + " is " +
                     std::to_string(rt_memref_sizes(value.as.memref)[dim]) + ", not " +
                     std::to_string(place.parameter().sizes[dim]));
}

[[noreturn, gnu::cold]] void refuseType(const Place &place, const rt_value &value) {
  if (value.kind != RT_VALUE_MEMREF)
    refuseMismatch(place, value);
  refuseMismatch(place, value,
                 "the element type is " + describeType(value.element_type) + ", not " +
                     elementName(place.parameter().elementType));
}

} // namespace

bool acceptsType(const Parameter &parameter, uint32_t type) {
  uint32_t expected = parameter.elementType;
  if (type == expected)
    return true;
  if (expected == RT_INDEX || type == RT_INDEX)
    return withoutSign(expected) == RT_I64 || withoutSign(type) == RT_I64;
  return (parameter.flags & RT_PARAMETER_SIGNLESS) && withoutSign(type) == withoutSign(expected);
}

std::string Place::text() const {
  int64_t shown = parameter().shownPosition;
  return "@" + signature.name + (isResult ? " result " : " argument ") +
         std::to_string(shown < 0 ? index : shown) +
         (parameter().name.empty() ? "" : " (" + parameter().name + ")");
}

void Place::refuse(const std::string &problem) const {
  throw Error(RT_ERROR_INVALID_ARGUMENT, text() + ": " + problem);
}

std::string describeBuffer(const Parameter &like, uint32_t elementType, Extents sizes) {
  std::string text = like.flags & RT_PARAMETER_TENSOR ? "tensor<" : "memref<";
  for (int64_t size : sizes)
    text += std::to_string(size) + "x";
  return text + describeType(elementType) + ">";
}

void checkValue(const Place &place, const rt_value &value, View &view) {
  const Parameter &parameter = place.parameter();
  if (value.kind != parameter.kind)
    refuseMismatch(place, value);
  if (usesReservedBits(value))
    place.refuse("a reserved field or flag of the rt_value is not zero");
  if (!isOnHost(value))
    place.refuse("expected a value on the device cpu, got one on " + describeDevice(value.device));
  if (value.kind == RT_VALUE_POINTER)
    return;
  if (value.kind == RT_VALUE_MEMREF && parameter.ranked &&
      value.as.memref.rank != static_cast<int64_t>(parameter.sizes.size()))
    refuseRank(place, value);
  if (!acceptsType(parameter, value.element_type))
    refuseType(place, value);
  if (value.kind == RT_VALUE_SCALAR)
    return;

  auto size = static_cast<int64_t>(elementSize(parameter.elementType));
  if (const char *problem = readView(value.as.memref, size, view))
    refuseMismatch(place, value, problem);
  for (size_t dim = 0; dim < parameter.sizes.size(); ++dim)
    if (parameter.sizes[dim] != view.sizes[dim] && parameter.sizes[dim] != RT_DYNAMIC)
      refuseSize(place, value, dim);
}

void checkWritable(const Place &place, const rt_value &value, const View &view) {
  if (view.dense && !(value.flags & RT_VALUE_READ_ONLY)) [[likely]]
    return;
  const char *use = place.isResult ? "the result is written to this buffer, but "
                                   : "the function writes to this buffer, but ";
  if (value.flags & RT_VALUE_READ_ONLY)
    place.refuse(std::string(use) + "it is read-only");
  if (overlapsItself(view))
    place.refuse(std::string(use) + "it overlaps itself, as a broadcast view does");
}

} // namespace rt
