#include "engine/host/callback.h"

#include "engine/call/layout.h"
#include "engine/host/exceptions.h"
#include "engine/memory/scratch.h"
#include "engine/threads/float_mode.h"
#include "engine/values.h"

namespace rt {
namespace {

rt_value borrowedValue(const Parameter &parameter, void *slot, const Image &image) {
  if (parameter.kind != RT_VALUE_MEMREF)
    return plainValue(parameter, slot);
  rt_value value = ownedValue(parameter.elementType, descriptorIn(slot, parameter), nullptr);
  if ((parameter.flags & RT_PARAMETER_TENSOR) ||
      image.protects(static_cast<rt_memref_header *>(value.as.memref.descriptor)->aligned))
    value.flags = RT_VALUE_READ_ONLY;
  return value;
}

void storeResult(const Place &place, const rt_value &value, Ledger &ledger, void *slot) {
  const Parameter &parameter = place.parameter();
  View view{};
  checkValue(place, value, view);
  if (parameter.kind == RT_VALUE_POINTER) {
    *static_cast<void **>(slot) = value.as.pointer;
  } else if (parameter.kind == RT_VALUE_SCALAR) {
    copyScalar(slot, &value.as, parameter.elementType);
    if (parameter.elementType == RT_BOOL)
      *static_cast<uint8_t *>(slot) = value.as.u8 != 0;
  } else if (parameter.ranked) {
    copyToLayout(place, view, ledger, slot);
  } else {
    void *descriptor = ledger.allocate(descriptorWords(view.sizes.size()) * sizeof(int64_t));
    copyToLayout(place, view, ledger, descriptor);
    *static_cast<rt_unranked_memref *>(slot) = {value.as.memref.rank, descriptor};
  }
}

/// Releases what a callback returned, however the call ends. One buffer may be there twice.
struct ReturnedValues {
  std::span<rt_value> values;

  ~ReturnedValues() {
    for (rt_value &value : values) {
      void *owner = value.owner;
      releaseValue(value);
      for (rt_value &other : values)
        if (other.owner == owner)
          other.owner = nullptr;
    }
  }
};

} // namespace

void runCallback(const Module &module, size_t import, Ledger &ledger, void *const *args,
                 void *const *results) {
  const Signature &signature = module.imports().signature(import);
  const Binding &binding = module.imports().callback(import);
  Scratch scratch;
  std::span<rt_value> arguments = scratch.make<rt_value>(signature.arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i)
    arguments[i] = borrowedValue(signature.arguments[i], args[i], module.image());
  ReturnedValues returned{scratch.make<rt_value>(signature.results.size())};
  for (size_t i = 0; i < returned.values.size(); ++i) {
    returned.values[i] = {};
    returned.values[i].kind = signature.results[i].kind;
    returned.values[i].element_type = signature.results[i].elementType;
  }

  ErrorPtr error;
  try {
    DefaultFloatMode restoredIfChanged;
    error.reset(binding.callback(binding.userData.get(), arguments.data(), arguments.size(),
                                 returned.values.data(), returned.values.size()));
  } catch (...) {
    throw describeCurrentException(RT_ERROR_HOST,
                                   "the host function @" + signature.name + " threw an exception");
  }
  if (error)
    throw Error(error->code, "the host function @" + signature.name + " failed: " + error->message);

  try {
    for (size_t i = 0; i < returned.values.size(); ++i)
      storeResult({signature, true, i}, returned.values[i], ledger, results[i]);
  } catch (const Error &wrong) {
    throw Error(wrong.code() == RT_ERROR_INVALID_ARGUMENT ? RT_ERROR_HOST : wrong.code(),
                std::string("the host function ") + wrong.what());
  }
}

} // namespace rt
