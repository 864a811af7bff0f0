#include "engine/sparse/call.h"

#include "engine/call/call.h"
#include "engine/call/plain_call.h"
#include "engine/call/value_check.h"
#include "engine/device/device_values.h"
#include "engine/sparse/validate.h"
#include "engine/sparse/values.h"
#include "engine/values.h"

#include <algorithm>
#include <deque>

namespace rt {
namespace {

using sparse::OwnedTensor;

bool isSparse(const Parameter &parameter) { return parameter.kind == RT_VALUE_SPARSE; }

rt_element_type elementTypeOf(const Parameter &parameter, SparseField field) {
  if (field.kind == SparseField::Kind::Values)
    return parameter.elementType;
  uint32_t bits = field.kind == SparseField::Kind::Positions ? parameter.encoding.positionBits
                                                             : parameter.encoding.coordinateBits;
  return bits == 8 ? RT_I8 : bits == 16 ? RT_I16 : bits == 32 ? RT_I32 : RT_I64;
}

std::vector<Parameter> flatten(const std::vector<Parameter> &parameters) {
  std::vector<Parameter> flat;
  for (size_t position = 0; position < parameters.size(); ++position) {
    Parameter parameter = parameters[position];
    parameter.shownPosition = static_cast<int64_t>(position);
    if (!isSparse(parameter)) {
      flat.push_back(std::move(parameter));
      continue;
    }
    Parameter part;
    part.text = parameter.text;
    part.shownPosition = parameter.shownPosition;
    part.kind = RT_VALUE_SCALAR;
    part.elementType = RT_INDEX;
    flat.insert(flat.end(), std::ranges::count(parameter.sizes, RT_DYNAMIC), part);
    part.kind = RT_VALUE_MEMREF;
    part.flags = parameter.flags;
    part.sizes = part.strides = {RT_DYNAMIC};
    part.rowMajor = parameter.rowMajor;
    part.offset = RT_DYNAMIC;
    for (SparseField field : fieldsOf(parameter.encoding.levels)) {
      part.elementType = elementTypeOf(parameter, field);
      flat.push_back(part);
    }
  }
  return flat;
}

void checkSparseValue(const Place &place, const rt_value &value) {
  const Parameter &parameter = place.parameter();
  if (View unused{}; value.kind != RT_VALUE_SPARSE)
    checkValue(place, value, unused);
  if (usesReservedBits(value))
    place.refuse("a reserved field or flag of the rt_value is not zero");
  if (!isOnHost(value))
    place.refuse("a sparse tensor must be in the host's memory");
  if (std::string problem = sparse::problemWithDescriptor(value.as.sparse, value.element_type);
      !problem.empty())
    place.refuse(problem);

  Extents sizes(value.as.sparse->sizes, value.as.sparse->rank);
  auto refuse = [&](const std::string &what, const std::string &given, const std::string &wanted) {
    place.refuse("expected " + parameter.text + ", got a sparse " +
                 describeBuffer(parameter, value.element_type, sizes) + " (" + what + " is " +
                 given + ", not " + wanted + ")");
  };
  if (sizes.size() != parameter.sizes.size())
    refuse("the rank", std::to_string(sizes.size()), std::to_string(parameter.sizes.size()));
  if (!acceptsType(parameter, value.element_type))
    refuse("the element type", elementName(value.element_type), elementName(parameter.elementType));
  for (size_t dim = 0; dim < sizes.size(); ++dim)
    if (parameter.sizes[dim] != RT_DYNAMIC && parameter.sizes[dim] != sizes[dim])
      refuse("dimension " + std::to_string(dim), std::to_string(sizes[dim]),
             std::to_string(parameter.sizes[dim]));
}

class SparseCall {
public:
  SparseCall(const Function &function, const Configuration *options)
      : function_(function), signature_(function.info->signature), options_(options),
        flatResults_(function.sparse->flatInfo.signature.results.size()) {}
  SparseCall(const SparseCall &) = delete;
  SparseCall &operator=(const SparseCall &) = delete;

  void run(std::span<rt_value> args, std::span<rt_value> results) {
    for (size_t index = 0; index < args.size(); ++index)
      addArgument(index, args[index]);
    forEachDense(flatSignature().results, signature_.results,
                 [&](size_t flat, size_t index) { flatResults_[flat] = results[index]; });
    for (size_t index = 0; index < results.size(); ++index)
      if (isSparse(signature_.results[index]) && results[index].kind != RT_VALUE_NONE)
        Place{signature_, true, index}.refuse("a sparse result cannot be supplied: leave it empty");

    // An argument that is consumed is emptied, also by a call that fails.
    auto returnArguments = [&] {
      forEachDense(flatSignature().arguments, signature_.arguments,
                   [&](size_t flat, size_t index) { args[index] = flatArguments_[flat]; });
    };
    bool mayConsume = function_.changesArguments;
    try {
      callChecked(function_.sparse->flat, flatArguments_, flatResults_, options_);
    } catch (const std::exception &) {
      if (mayConsume)
        returnArguments();
      throw;
    }
    if (mayConsume)
      returnArguments();
    deliver(results);
  }

private:
  const Signature &flatSignature() const { return function_.sparse->flatInfo.signature; }
  CpuResources &cpu() const { return function_.module->cpu(); }

  template <typename Visit>
  static void forEachDense(const std::vector<Parameter> &flat, const std::vector<Parameter> &whole,
                           Visit visit) {
    for (size_t index = 0; index < flat.size(); ++index)
      if (!isSparse(whole[flat[index].shownPosition]))
        visit(index, flat[index].shownPosition);
  }

  sparse::Workers workers() const {
    CallLimits limits = function_.module->limits();
    if (options_)
      options_->applyTo(limits);
    return {cpu(), limits.threads == 0 ? cpu().defaultThreads : limits.threads};
  }

  void addArgument(size_t index, const rt_value &value) {
    const Parameter &parameter = signature_.arguments[index];
    if (!isSparse(parameter))
      return flatArguments_.push_back(value);
    Place place{signature_, false, index};
    checkSparseValue(place, value);
    try {
      converted_.push_back(sparse::converted(value, function_.sparse->encodings[index], workers(),
                                             /*borrows=*/true));
    } catch (const Error &error) {
      throw Error(error.code(), place.text() + ": " + error.what());
    }

    const rt_sparse &tensor = converted_.back()->descriptor.tensor;
    for (size_t dim = 0; dim < parameter.sizes.size(); ++dim)
      if (parameter.sizes[dim] == RT_DYNAMIC)
        flatArguments_.push_back(
            plainValue(flatSignature().arguments[flatArguments_.size()], tensor.sizes + dim));
    for (SparseField field : fieldsOf(parameter.encoding.levels)) {
      auto [first, count] = sparse::arrayOf(tensor, field);
      void *data = const_cast<void *>(first);
      rt_value array =
          ownedValue(elementTypeOf(parameter, field),
                     {1, &vectors_.emplace_back(Vector{{data, data, 0}, count, 1})}, nullptr);
      array.flags = RT_VALUE_READ_ONLY;
      flatArguments_.push_back(array);
    }
  }

  void moveToHost(rt_value &array) const {
    rt_value copy =
        allocateValue(*cpu().allocator, array.element_type, {rt_memref_sizes(array.as.memref), 1});
    BlockPtr owner(static_cast<Block *>(copy.owner));
    copyValue(array, copy);
    releaseValue(array);
    array = ownedValue(copy.element_type, copy.as.memref, std::move(owner));
  }

  /// Takes the result's parts out of `flatResults_`, from `next` on.
  rt_value assemble(size_t index, size_t &next) {
    const Parameter &parameter = signature_.results[index];
    std::vector<int64_t> sizes = parameter.sizes;
    for (int64_t &size : sizes)
      if (size == RT_DYNAMIC)
        size = flatResults_[next++].as.i64;
    auto tensor = std::make_unique<OwnedTensor>(
        function_.sparse->encodings[signature_.arguments.size() + index], sizes.data());
    for (SparseField field : fieldsOf(parameter.encoding.levels)) {
      rt_value &array = flatResults_[next++];
      if (!isOnHost(array))
        moveToHost(array);
      const auto &vector = *static_cast<const Vector *>(array.as.memref.descriptor);
      tensor->descriptor.setField(field, vector.header.aligned, vector.size);
      tensor->arrays.emplace_back(static_cast<Block *>(array.owner));
      array = {};
    }
    return sparse::valueOf(std::move(tensor), parameter.elementType, *cpu().allocator);
  }

  void deliver(std::span<rt_value> results) {
    std::vector<bool> supplied;
    try {
      for (const rt_value &result : results)
        supplied.push_back(result.kind == RT_VALUE_MEMREF);
      for (size_t index = 0, next = 0; index < results.size(); ++index)
        results[index] = isSparse(signature_.results[index])
                             ? assemble(index, next)
                             : std::exchange(flatResults_[next++], {});
    } catch (const std::exception &) {
      for (size_t flat = 0; flat < flatResults_.size(); ++flat) {
        auto index = static_cast<size_t>(flatSignature().results[flat].shownPosition);
        if (index < supplied.size() && !supplied[index]) {
          releaseValue(flatResults_[flat]);
          releaseValue(results[index]);
        }
      }
      throw;
    }
  }

  /// The descriptor of a memref of rank 1.
  struct Vector {
    rt_memref_header header;
    int64_t size;
    int64_t stride;
  };

  const Function &function_;
  const Signature &signature_;
  const Configuration *options_;
  std::vector<std::unique_ptr<OwnedTensor>> converted_;
  std::deque<Vector> vectors_;
  std::vector<rt_value> flatArguments_;
  std::vector<rt_value> flatResults_;
};

} // namespace

void prepareSparseCalls(Function &function) {
  const Signature &signature = function.info->signature;
  if (std::ranges::none_of(signature.arguments, isSparse) &&
      std::ranges::none_of(signature.results, isSparse))
    return;
  auto sparse = std::make_shared<SparseFunction>();
  sparse->flatInfo = *function.info;
  sparse->flatInfo.signature.arguments = flatten(signature.arguments);
  sparse->flatInfo.signature.results = flatten(signature.results);
  sparse->flat = function;
  sparse->flat.info = &sparse->flatInfo;
  sparse->flat.allowsPlainCalls =
      !function.onDevice && allowsPlainCalls(sparse->flatInfo.signature);
  // The whole call runs under MPI, so that all ranks learn of a tensor that is not valid.
  sparse->flatInfo.mpiUse = MpiUse::None;

  sparse->encodings.reserve(signature.arguments.size() + signature.results.size());
  auto showEncodings = [&](const std::vector<Parameter> &all, std::vector<rt_parameter> &shown) {
    for (size_t index = 0; index < all.size(); ++index) {
      sparse->encodings.push_back(descriptorOf(all[index].encoding, all[index].sizes.size()));
      if (isSparse(all[index]))
        shown[index].encoding = &sparse->encodings.back();
    }
  };
  showEncodings(signature.arguments, function.arguments);
  showEncodings(signature.results, function.results);
  function.entry = nullptr;
  function.sparse = std::move(sparse);
}

void callSparse(const Function &function, std::span<rt_value> args, std::span<rt_value> results,
                const Configuration *options) {
  SparseCall(function, options).run(args, results);
}

} // namespace rt
