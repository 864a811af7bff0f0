#include "runtime/sparse.h"
#include "boundary.h"
#include "engine/sparse/values.h"
#include "runtime/runtime.h"

using namespace rt;

static_assert(sizeof(rt_sparse_level) == 72 && sizeof(rt_sparse) == 72,
              "they are part of the ABI, and stored artifacts fill them in");

rt_value rt_sparse_value(rt_element_type type, const rt_sparse *tensor) {
  rt_value value{};
  value.kind = RT_VALUE_SPARSE;
  value.element_type = type;
  value.as.sparse = tensor;
  return value;
}

rt_error *rt_sparse_convert(rt_context *context, const rt_value *tensor, const rt_sparse *encoding,
                            rt_value *out) {
  return guarded([&] {
    require(tensor != out, "out must not be the tensor itself");
    clearOutput(out);
    require(context && tensor, "context and tensor must not be null");
    CpuResources &cpu = unwrap(context)->cpu();
    *out = sparse::convertValue(*tensor, encoding, {cpu, unwrap(context)->threads()});
  });
}
