#include "host_functions.h"

#include "arrays.h"
#include "errors.h"
#include "gil.h"
#include "scalars.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <tuple>
#include <utility>

namespace rt::python {
namespace {

/// A buffer argument as a callable sees it. It gets a copy, since it (or a traceback) may keep the
/// array after the buffer is gone.
class LentBuffer {
public:
  explicit LentBuffer(const rt_value &value)
      : buffer_(borrowArray(value)), copy_(copyOf(arrayIn(buffer_))) {
    if (PyArray_ISWRITEABLE(arrayIn(buffer_)))
      before_ = copyOf(arrayIn(copy_));
    else
      PyArray_CLEARFLAGS(arrayIn(copy_), NPY_ARRAY_WRITEABLE);
  }

  nb::object array() const { return checked(PyArray_View(arrayIn(copy_), nullptr, nullptr)); }

  /// Only what changed: other threads may be writing the other elements.
  void writeBack() const {
    if (!before_.is_valid())
      return;
    const char *now = PyArray_BYTES(arrayIn(copy_));
    const char *before = PyArray_BYTES(arrayIn(before_));
    size_t bytes = PyArray_NBYTES(arrayIn(copy_)), size = PyArray_ITEMSIZE(arrayIn(copy_));
    if (std::memcmp(now, before, bytes) == 0)
      return;
    nb::object owner = checked(PyArray_IterNew(buffer_.ptr()));
    auto *element = reinterpret_cast<PyArrayIterObject *>(owner.ptr());
    for (size_t at = 0; at < bytes; at += size) {
      if (std::memcmp(now + at, before + at, size) != 0)
        std::memcpy(PyArray_ITER_DATA(element), now + at, size);
      PyArray_ITER_NEXT(element);
    }
  }

private:
  nb::object buffer_, copy_, before_;
};

/// `result` comes with the kind and element type that are expected.
void storeResult(nb::handle object, rt_value &result, size_t index, rt_context *context) {
  auto type = rt_element_type(result.element_type);
  rt_parameter expected{};
  expected.element_type = type;
  expected.flags = RT_PARAMETER_SIGNLESS;
  try {
    if (result.kind == RT_VALUE_MEMREF)
      result = copyToOwnedValue(arrayIn(toArray(object, expected, false)), context);
    else
      result = result.kind == RT_VALUE_POINTER ? toPointer(object) : toScalar(object, expected);
  } catch (const Mismatch &mismatch) {
    std::string name = result.kind == RT_VALUE_POINTER ? "a pointer" : rt_element_name(type);
    if (result.kind == RT_VALUE_MEMREF)
      name = "an array of " + name;
    raise(RT_ERROR_HOST, mismatch.message("result " + std::to_string(index), name));
  }
}

void callPython(nb::handle callable, std::span<const rt_value> args, std::span<rt_value> results,
                rt_context *context) {
  std::vector<LentBuffer> buffers;
  nb::list objects;
  for (const rt_value &arg : args)
    objects.append(arg.kind == RT_VALUE_MEMREF ? buffers.emplace_back(arg).array()
                                               : fromScalar(arg));
  nb::tuple arguments(objects);
  nb::object returned =
      checked(parkingAtExit([&] { return PyObject_CallObject(callable.ptr(), arguments.ptr()); }));
  for (const LentBuffer &buffer : buffers)
    buffer.writeBack();

  if (results.size() <= 1)
    returned = nb::make_tuple(returned);
  else if (!PyTuple_Check(returned.ptr()) || nb::len(returned) != results.size())
    raise(RT_ERROR_HOST, "expected a tuple of " + std::to_string(results.size()) +
                             " results, got " +
                             (PyTuple_Check(returned.ptr()) ? std::to_string(nb::len(returned))
                                                            : aValueOfItsType(returned)));
  for (size_t i = 0; i < results.size(); ++i)
    storeResult(returned[i], results[i], i, context);
}

} // namespace

void HostFunctions::bind(rt_options *options, const std::string &name, nb::handle callable) {
  bindings_.push_back({this, callable});
  check(rt_options_bind_callback(options, name.c_str(), callback, &bindings_.back(), nullptr));
}

rt_error *HostFunctions::callback(void *data, const rt_value *args, size_t argCount,
                                  rt_value *results, size_t resultCount) {
  if (!Py_IsInitialized())
    return rt_error_create(RT_ERROR_HOST, "the Python interpreter is exiting");
  auto [owner, callable] = *static_cast<Binding *>(data);
  GilLock lock;
  try {
    callPython(callable, {args, argCount}, {results, resultCount}, owner->context());
    return nullptr;
  } catch (nb::python_error &error) {
    std::ranges::for_each(results, results + resultCount, [](auto &r) { rt_value_release(&r); });
    return owner->recordFailure(error.value());
  } catch (const std::exception &error) {
    return rt_error_create(RT_ERROR_HOST, error.what());
  } catch (...) {
    parkThread(); // see parkingAtExit
  }
}

rt_error *HostFunctions::recordFailure(nb::handle exception) {
  std::string message = Py_TYPE(exception.ptr())->tp_name;
  try {
    if (std::string text = textOf(exception); !text.empty())
      message += ": " + text;
  } catch (nb::python_error &) {
    message += ", whose __str__ failed";
  }
  failures_.push_back({message, std::this_thread::get_id(), nb::borrow(exception)});
  return rt_error_create(RT_ERROR_HOST, message.c_str());
}

nb::object HostFunctions::leaveCall(const rt_error *error) {
  --callsInFlight_;
  if (failures_.empty())
    return {};
  nb::object cause;
  if (error) {
    std::string_view message = rt_error_message(error);
    auto fit = [&](const Failure &failure) {
      bool quoted = message.find(failure.message) != std::string_view::npos;
      return std::tuple(quoted, failure.message.size(),
                        failure.thread == std::this_thread::get_id());
    };
    auto best = std::ranges::max_element(failures_, {}, fit);
    if (std::get<0>(fit(*best))) {
      cause = std::move(best->exception);
      failures_.erase(best);
    }
  }
  // The rest lost the race to be a call's error. Dropping them may run Python code, so detach
  // first.
  if (callsInFlight_ == 0)
    std::exchange(failures_, {});
  return cause;
}

} // namespace rt::python
