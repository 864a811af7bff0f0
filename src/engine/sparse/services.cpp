// What generated code asks of the engine for sparse tensors; see runtime_symbols.def. Each returns
// a status, having recorded any failure.
#include "engine/call/frame.h"
#include "engine/sparse/convert.h"
#include "engine/sparse/validate.h"

#include <algorithm>

namespace rt::sparse {
namespace {

template <typename Body>
abi::Status inFrame(const char *where, Body body) {
  Frame &frame = *threadState().frame;
  try {
    try {
      body(frame, Workers{frame.call.function.module->cpu(), frame.threadCount});
      return RT_OK;
    } catch (const Error &error) {
      if (error.code() != RT_ERROR_INVALID_ARGUMENT)
        throw;
      throw Error(RT_ERROR_CHECK, error.what());
    }
  } catch (const std::exception &) {
    return frame.failWithCurrentException(where);
  }
}

} // namespace

/// Fills in the arrays of `to` with blocks of the frame's.
extern "C" [[gnu::visibility("default")]] abi::Status
__rt_sparse_convert(const rt_sparse *from, rt_sparse *to, int64_t type, int64_t dropsZeros,
                    const char *where) {
  return inFrame(where, [&](Frame &frame, const Workers &workers) {
    Descriptor result(*to, from->sizes);
    convert(*from, result,
            {.elementType = static_cast<uint32_t>(type),
             .allocate = [&](uint64_t bytes) { return frame.ledger.allocate(bytes); },
             .workers = workers,
             .trusted = true,
             .dropsZeros = dropsZeros != 0});
    std::ranges::copy(result.levels, const_cast<rt_sparse_level *>(to->levels));
    to->values = result.tensor.values;
    to->value_count = result.tensor.value_count;
  });
}

extern "C" [[gnu::visibility("default")]] abi::Status
__rt_sparse_validate(const rt_sparse *tensor, int64_t type, const char *where) {
  return inFrame(where, [&](Frame &, const Workers &workers) {
    std::string problem = problemWithDescriptor(tensor, static_cast<uint32_t>(type));
    if (problem.empty())
      problem = problemWithArrays(*tensor, workers);
    if (!problem.empty())
      throw Error(RT_ERROR_CHECK, "the sparse tensor is not valid: " + problem);
  });
}

} // namespace rt::sparse
