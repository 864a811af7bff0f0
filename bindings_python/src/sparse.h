// Sparse tensors, to and from rt_value. libruntime/_sparse.py knows the forms that users give.
#pragma once

#include "python.h"

#include <memory_resource>

namespace rt::python {

/// A view of `object` that lasts as long as `arena` and `keeper`. It is never the caller's to
/// release, even if it has an owner. Throws a Mismatch.
rt_value toSparse(nb::handle object, const rt_parameter &parameter,
                  std::pmr::memory_resource &arena, nb::object &keeper);
/// A `libruntime.Sparse` that takes the result over, and leaves `value` empty.
nb::object adoptSparse(rt_value &value);
/// As the package's `Encoding`; None for null.
nb::object describeEncoding(const rt_sparse *encoding);

/// An `OwnedSparse` from another, or from the package's `Parts`.
nb::object convertSparse(rt_context *context, nb::handle tensor, nb::handle encoding);
void defineSparse(nb::module_ &module);

} // namespace rt::python
