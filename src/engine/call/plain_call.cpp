#include "engine/call/plain_call.h"

#include "engine/call/operands.h"
#include "engine/values.h"

#include <algorithm>

namespace rt {
namespace {

constexpr size_t kMostPlainArguments = 32;
constexpr size_t kMostPlainResults = 8;
constexpr size_t kMostPlainResultRank = 6;

struct AddressRange {
  uintptr_t low, high;

  bool meets(const AddressRange &other) const { return low < other.high && other.low < high; }
};

bool isPlain(const Parameter &parameter) {
  if (parameter.kind != RT_VALUE_MEMREF)
    return parameter.kind == RT_VALUE_SCALAR || parameter.kind == RT_VALUE_POINTER;
  return parameter.ranked && parameter.rowMajor &&
         !(parameter.flags & (RT_PARAMETER_DONATABLE | RT_PARAMETER_CONSUMED));
}

class PlainCall {
public:
  PlainCall(const Function &function, rt_value *args, rt_value *results)
      : function_(function), declaredArguments_(function.info->signature.arguments),
        declaredResults_(function.info->signature.results), args_(args), results_(results) {}

  [[gnu::always_inline]] bool takeArguments() {
    uint32_t allFlags = 0;
    for (size_t i = 0; i < declaredArguments_.size(); ++i) {
      const Parameter &parameter = declaredArguments_[i];
      rt_value &value = args_[i];
      View view;
      view.low = view.high = 0;
      if (!matchesExactly(parameter, value, view) ||
          (parameter.flags & RT_PARAMETER_WRITTEN && value.flags & RT_VALUE_READ_ONLY))
        return false;
      argumentSlots_[i] = value.kind == RT_VALUE_MEMREF ? value.as.memref.descriptor : &value.as;
      argumentRanges_[i] = {view.low, view.high};
      allFlags |= parameter.flags;
    }
    constexpr uint32_t kBoth = RT_PARAMETER_WRITTEN | RT_PARAMETER_TENSOR;
    return (allFlags & kBoth) != kBoth || !writesOverTensor();
  }

  [[gnu::always_inline]] bool takeResults() {
    for (size_t i = 0; i < declaredResults_.size(); ++i) {
      const Parameter &parameter = declaredResults_[i];
      const rt_value &value = results_[i];
      resultSlots_[i] = &returned_[i];
      offers_[i] = {};
      if (value.kind == RT_VALUE_NONE ||
          (value.kind != RT_VALUE_MEMREF && value.kind == parameter.kind))
        continue;
      View view;
      if (value.kind != RT_VALUE_MEMREF || !matchesExactly(parameter, value, view) ||
          value.flags & RT_VALUE_READ_ONLY || meetsOthers({view.low, view.high}, i))
        return false;
      offers_[i] = {view.first, view.bytes(), /*taken=*/false};
    }
    return true;
  }

  [[gnu::always_inline]] void run(const Configuration *options, ThreadState &thread) {
    Call call(function_, options, thread, thread.stackLimit);
    call.offeredBuffers = {offers_.data(), declaredResults_.size()};
    runEntry(call, argumentSlots_.data(), resultSlots_.data());
    if (call.hasFailed())
      call.throwFailure();
    for (size_t i = 0; i < declaredResults_.size(); ++i)
      if (declaredResults_[i].kind == RT_VALUE_MEMREF && !isReturnedPlainly(i, call.ledger))
        return deliverGenerally(call);
    for (size_t i = 0; i < declaredResults_.size(); ++i)
      deliver(i, call.ledger);
  }

private:
  struct Descriptor {
    rt_memref_header header;
    std::array<int64_t, 2 * kMostPlainResultRank> sizesAndStrides;
  };

  bool writesOverTensor() const {
    for (size_t i = 0; i < declaredArguments_.size(); ++i)
      if (declaredArguments_[i].flags & RT_PARAMETER_WRITTEN)
        for (size_t other = 0; other < declaredArguments_.size(); ++other)
          if (declaredArguments_[other].flags & RT_PARAMETER_TENSOR &&
              argumentRanges_[i].meets(argumentRanges_[other]))
            return true;
    return false;
  }

  bool meetsOthers(AddressRange range, size_t result) const {
    for (size_t i = 0; i < declaredArguments_.size(); ++i)
      if (range.meets(argumentRanges_[i]))
        return true;
    for (size_t i = 0; i < result; ++i) {
      auto low = reinterpret_cast<uintptr_t>(offers_[i].data);
      if (range.meets({low, low + offers_[i].bytes}))
        return true;
    }
    return false;
  }

  rt_unranked_memref returnedBuffer(size_t index) {
    return {static_cast<int64_t>(declaredResults_[index].sizes.size()), &returned_[index]};
  }

  /// In the buffer that was supplied, or else as the whole of a block that no other result has.
  [[gnu::always_inline]] bool isReturnedPlainly(size_t index, const Ledger &ledger) {
    View view;
    if (!readPlainView(returnedBuffer(index), elementSize(declaredResults_[index].elementType),
                       view))
      return false;
    if (const char *supplied = offers_[index].data) {
      const int64_t *sizes = rt_memref_sizes(results_[index].as.memref);
      for (size_t dim = 0; dim < view.sizes.size(); ++dim)
        if (view.sizes[dim] != sizes[dim])
          return false;
      return view.first == supplied;
    }
    for (size_t other = 0; other < index; ++other)
      if (declaredResults_[other].kind == RT_VALUE_MEMREF &&
          returned_[other].header.aligned == view.first)
        return false;
    return ledger.holds(view.first) && Block::of(view.first)->size == view.bytes();
  }

  [[gnu::always_inline]] void deliver(size_t index, Ledger &ledger) {
    const Parameter &parameter = declaredResults_[index];
    Descriptor &returned = returned_[index];
    if (parameter.kind != RT_VALUE_MEMREF) {
      setPlainValue(results_[index], parameter, &returned);
    } else if (!offers_[index].data) {
      BlockPtr block = ledger.take(returned.header.aligned);
      rt_unranked_memref descriptor =
          block->describe(block->data(), {returned.sizesAndStrides.data(), parameter.sizes.size()});
      results_[index] = ownedValue(parameter.elementType, descriptor, std::move(block));
    }
  }

  [[gnu::noinline]] void deliverGenerally(Call &call) {
    Scratch scratch;
    size_t count = declaredResults_.size();
    Operands operands{function_, function_.info->signature,  {}, {results_, count},
                      {},        scratch.make<Result>(count)};
    checkSuppliedResults(operands);
    for (size_t i = 0; i < count; ++i)
      operands.results[i].slot = resultSlots_[i];
    deliverResults(operands, call);
  }

  const Function &function_;
  std::span<const Parameter> declaredArguments_, declaredResults_;
  rt_value *args_, *results_;
  std::array<void *, kMostPlainArguments> argumentSlots_;
  std::array<AddressRange, kMostPlainArguments> argumentRanges_;
  std::array<void *, kMostPlainResults> resultSlots_;
  std::array<OfferedBuffer, kMostPlainResults> offers_;
  std::array<Descriptor, kMostPlainResults> returned_;
};

} // namespace

bool allowsPlainCalls(const Signature &signature) {
  auto isPlainResult = [](const Parameter &result) {
    return isPlain(result) && result.sizes.size() <= kMostPlainResultRank;
  };
  return signature.arguments.size() <= kMostPlainArguments &&
         signature.results.size() <= kMostPlainResults &&
         std::ranges::all_of(signature.arguments, isPlain) &&
         std::ranges::all_of(signature.results, isPlainResult);
}

bool tryPlainCall(const Function &function, rt_value *args, rt_value *results,
                  const Configuration *options, ThreadState &thread) {
  PlainCall call(function, args, results);
  if (!call.takeArguments() || !call.takeResults())
    return false;
  call.run(options, thread);
  return true;
}

} // namespace rt
