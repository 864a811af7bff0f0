// `libruntime._core`: the C ABI's handles as Python objects. The package's Python half is the
// interface that users see; only Function is theirs directly, so that a call runs no Python code.
#define RT_DEFINE_NUMPY_API
#include "context.h"
#include "device_array.h"
#include "dlpack.h"
#include "module.h"
#include "options.h"
#include "pending.h"
#include "sparse.h"

NB_MODULE(_core, m) {
  using namespace rt::python;
  if (_import_array() < 0)
    throw nb::python_error();
  // A module that is still referenced at exit is no reason to print.
  nb::set_leak_warnings(false);

  m.attr("version") = rt_version();
  m.def("mlir_version", rt_mlir_version);
  m.def("options", listOptions);
  m.def("mark_bfloat16", markBfloat16);

  defineContext(m);
  defineModule(m);
  DeviceArray::define(m);
  Pending::define(m);
  defineSparse(m);
}
