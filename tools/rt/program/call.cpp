#include "program/call.h"

#include "program/library.h"
#include "program/sparse_values.h"

#include <algorithm>

namespace rt::cli {
namespace {

Array toArray(const rt_value &value) {
  const auto *scalar = reinterpret_cast<const std::byte *>(&value.as);
  if (value.kind == RT_VALUE_POINTER)
    return Array::gather(elementOf(RT_U64), {}, scalar, nullptr);
  const Element &element = elementOf(static_cast<rt_element_type>(value.element_type));
  if (value.kind == RT_VALUE_SCALAR)
    return Array::gather(element, {}, scalar, nullptr);
  const int64_t *sizes = rt_memref_sizes(value.as.memref);
  return Array::gather(element, {sizes, sizes + value.as.memref.rank},
                       static_cast<const std::byte *>(rt_value_data(&value)),
                       rt_memref_strides(value.as.memref));
}

} // namespace

void Values::release() {
  for (rt_value &value : items) {
    rt_value_release(&value);
    value = {};
  }
}

Call::Call(rt_context *context, const rt_function &function, const std::vector<Array> &inputs)
    : context_(context), function_(function), inputs_(inputs), arguments_(inputs.size()),
      pointees_(inputs.size()), results_(rt_function_result_count(&function)) {}

void Call::prepareArgument(size_t index) {
  const Array &input = inputs_[index];
  const rt_parameter &parameter = *rt_function_argument_at(&function_, index);
  rt_value &argument = arguments_.items[index];
  if (parameter.kind == RT_VALUE_SCALAR && input.shape.empty()) {
    argument = rt_scalar_value(input.element->type, input.at(0));
    return;
  }

  if (input.isSparse()) {
    if (argument.kind == RT_VALUE_NONE)
      argument = toSparseValue(context_, input, parameter);
    return;
  }

  // The library allocates, because a function that frees its argument takes no other memory.
  bool isPointer = parameter.kind == RT_VALUE_POINTER;
  rt_value &buffer = isPointer ? pointees_.items[index] : argument;
  bool isNew = buffer.kind == RT_VALUE_NONE;
  if (isNew)
    throwIfError(rt_value_allocate(context_, nullptr, input.element->type, std::ssize(input.shape),
                                   input.shape.data(), &buffer));
  if (isNew || isPointer || (parameter.flags & RT_PARAMETER_WRITTEN) != 0)
    std::ranges::copy(input.data, static_cast<std::byte *>(rt_value_data(&buffer)));
  if (isPointer)
    argument = rt_pointer_value(rt_value_data(&buffer));
}

std::chrono::duration<double> Call::run() {
  results_.release();
  for (size_t index = 0; index < inputs_.size(); ++index)
    prepareArgument(index);
  auto start = std::chrono::steady_clock::now();
  throwIfError(rt_call(&function_, arguments_.items.data(), arguments_.items.size(),
                       results_.items.data(), results_.items.size(), nullptr));
  return std::chrono::steady_clock::now() - start;
}

Array Call::result(size_t index) const {
  const rt_value &value = results_.items[index];
  return value.kind == RT_VALUE_SPARSE ? fromSparseValue(context_, value) : toArray(value);
}

Array Call::argument(size_t index) const { return toArray(arguments_.items[index]); }

std::vector<size_t> writtenArguments(const rt_function &function) {
  constexpr uint32_t kTelling = RT_PARAMETER_WRITTEN | RT_PARAMETER_CONSUMED | RT_PARAMETER_TENSOR;
  std::vector<size_t> positions;
  for (size_t i = 0; const rt_parameter *parameter = rt_function_argument_at(&function, i); ++i)
    if (parameter->kind == RT_VALUE_MEMREF && (parameter->flags & kTelling) == RT_PARAMETER_WRITTEN)
      positions.push_back(i);
  return positions;
}

} // namespace rt::cli
