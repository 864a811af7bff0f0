#include "boundary.h"
#include "engine/dlpack_values.h"

using namespace rt;

rt_error *rt_value_from_dlpack(rt_context *context, DLManagedTensorVersioned *tensor,
                               rt_value *out) {
  return guarded([&] {
    clearOutput(out);
    require(context && tensor, "context and tensor must not be null");
    *out = importDlpack(unwrap(context)->allocator(), unwrap(context)->devices(), *tensor);
  });
}

rt_error *rt_value_to_dlpack(rt_value *value, const rt_options *options,
                             DLManagedTensorVersioned **out) {
  return guarded([&] {
    clearOutput(out);
    require(value, "value must not be null");
    *out = exportDlpack(*value, unwrap(options));
  });
}
