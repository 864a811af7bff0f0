// Calling a function: Python objects in, Python objects out. With NumPy arrays and numbers, nothing
// here allocates but the results.
#include "arrays.h"
#include "device_array.h"
#include "dlpack.h"
#include "gil.h"
#include "interrupts.h"
#include "module.h"
#include "options.h"
#include "pending.h"
#include "scalars.h"
#include "sparse.h"

#include <algorithm>
#include <array>

namespace rt::python {
namespace {

/// Conservative: a view whose dimensions interleave counts too.
bool mayOverlapItself(PyArrayObject *array) {
  std::vector<std::pair<npy_intp, npy_intp>> stridesAndSizes;
  for (int i = 0; i < PyArray_NDIM(array); ++i)
    if (PyArray_DIM(array, i) > 1)
      stridesAndSizes.emplace_back(std::abs(PyArray_STRIDE(array, i)), PyArray_DIM(array, i));
  std::ranges::sort(stridesAndSizes);
  npy_intp extent = PyArray_ITEMSIZE(array);
  for (auto [stride, size] : stridesAndSizes) {
    if (stride < extent)
      return PyArray_SIZE(array) > 0;
    extent += stride * (size - 1);
  }
  return false;
}

/// One call's values: the arguments, then the results. A position counts through both.
class Call {
public:
  Call(const Function &function, size_t argumentCount, std::optional<uintptr_t> stream)
      : function_(function), stream_(stream), argumentCount_(argumentCount),
        values_(argumentCount + function.results.size(), &arena_),
        buffers_(values_.size(), &arena_) {}
  Call(const Call &) = delete;
  Call &operator=(const Call &) = delete;
  ~Call() {
    for (rt_value &value : values_)
      if (value.owner && (value.kind != RT_VALUE_SPARSE || isResult(&value - values_.data())))
        rt_value_release(&value);
  }

  void setArguments(nb::handle args) {
    // The engine words the error for a wrong count.
    if (argumentCount_ == function_.arguments.size())
      for (size_t i = 0; i < argumentCount_; ++i)
        set(i, PyTuple_GET_ITEM(args.ptr(), i));
  }

  void supplyResults(nb::handle out) {
    nb::tuple buffers = PyTuple_Check(out.ptr()) ? nb::borrow<nb::tuple>(out) : nb::make_tuple(out);
    if (buffers.size() != function_.results.size())
      raise(RT_ERROR_INVALID_ARGUMENT,
            name() + ": `out` must have one entry for each result: expected " +
                std::to_string(function_.results.size()) + ", got " +
                std::to_string(buffers.size()));
    for (size_t i = 0; i < buffers.size(); ++i) {
      nb::handle buffer = buffers[i];
      if (buffer.is_none())
        continue;
      if (function_.results[i]->kind != RT_VALUE_MEMREF)
        reject(argumentCount_ + i, "not a buffer, so its entry in `out` must be None");
      set(argumentCount_ + i, buffer);
    }
  }

  nb::object run(const rt_options *options, bool enqueued) {
    if (anyStaged_)
      checkStagedOverlaps();
    HostFunctions &host = function_.module->host;
    host.enterCall();
    function_.module->hasEnqueued |= enqueued;
    rt_pending *handle = nullptr;
    rt_error *error = withoutGil([&] {
      if (enqueued)
        return rt_enqueue(function_.handle, values_.data(), argumentCount_,
                          values_.data() + argumentCount_, function_.results.size(), options,
                          &handle);
      return rt_call(function_.handle, values_.data(), argumentCount_,
                     values_.data() + argumentCount_, function_.results.size(), options);
    });
    std::unique_ptr<rt_pending, void (*)(rt_pending *)> pending(handle, rt_pending_destroy);
    std::optional<nb::python_error> interrupt;
    if (PyErr_Occurred())
      interrupt.emplace();
    nb::object cause = host.leaveCall(error);
    if (anyStaged_)
      copyStagedBack();
    if (interrupt) {
      rt_error_destroy(error);
      throw std::move(*interrupt);
    }
    if (error)
      raiseCallError(error, cause);
    return enqueued ? nb::cast(Pending{function_.module, std::move(pending), takeResults()})
                    : takeResults();
  }

private:
  struct Buffer {
    nb::handle given;
    nb::object array;
    nb::object staged; // a copy that stands in for an array that no descriptor can express
    nb::object keeper; // of a sparse tensor's arrays
    bool written = false;
    bool isValue = false; // a tensor argument: only its contents on entry matter
  };

  std::string name() const { return std::string("@") + rt_function_name(function_.handle); }
  bool isResult(size_t position) const { return position >= argumentCount_; }
  std::string placeOf(size_t position) const {
    return isResult(position) ? "result " + std::to_string(position - argumentCount_)
                              : "argument " + std::to_string(position);
  }
  [[noreturn]] void reject(size_t position, const std::string &why) const {
    raise(RT_ERROR_INVALID_ARGUMENT, name() + " " + placeOf(position) + ": " + why);
  }

  void set(size_t position, nb::handle object) {
    const rt_parameter &parameter = isResult(position)
                                        ? *function_.results[position - argumentCount_]
                                        : *function_.arguments[position];
    try {
      if (parameter.kind == RT_VALUE_MEMREF)
        values_[position] = toBuffer(position, object, parameter);
      else if (parameter.kind == RT_VALUE_SCALAR)
        values_[position] = toScalar(object, parameter);
      else if (parameter.kind == RT_VALUE_POINTER)
        values_[position] = toPointer(object);
      else if (parameter.kind == RT_VALUE_SPARSE)
        values_[position] = toSparse(object, parameter, arena_, buffers_[position].keeper);
    } catch (const Mismatch &mismatch) {
      raise(RT_ERROR_INVALID_ARGUMENT,
            mismatch.message(name() + " " + placeOf(position), parameter.text));
    }
  }

  rt_value toBuffer(size_t position, nb::handle object, const rt_parameter &parameter) {
    Buffer &buffer = buffers_[position];
    buffer.given = object;
    buffer.written = isResult(position) || parameter.flags & RT_PARAMETER_WRITTEN;
    buffer.isValue = !isResult(position) && parameter.flags & RT_PARAMETER_TENSOR;
    bool isNumpy = PyArray_Check(object.ptr());
    if (rt_value value; !isNumpy && borrowQuickly(object, arena_, value))
      return value;
    if (!isNumpy && nb::isinstance<DeviceArray>(object)) {
      rt_value value = nb::cast<const DeviceArray &>(object).borrow();
      if (isResult(position) || !(parameter.flags & RT_PARAMETER_CONSUMED))
        return value;
      return DeviceArray::copyOf(object, function_.module->host.context(), value.device).release();
    }
    if (rt_value value;
        !isNumpy && importFromDevice(object, function_.module->host.context(), stream_, value))
      return value;
    buffer.array = toArray(object, parameter, buffer.written);
    PyArrayObject *array = arrayIn(buffer.array);
    // The function frees a copy: the array and its views cannot be taken from those who hold them.
    if (!isResult(position) && parameter.flags & RT_PARAMETER_CONSUMED && isAdoptedResult(array))
      return copyToOwnedValue(array, function_.module->host.context());
    if (isDescribable(array))
      return describe(array, arena_);

    if (buffer.written && mayOverlapItself(array))
      reject(position, "it is written, but the view overlaps itself");
    buffer.staged = copyOf(array);
    anyStaged_ = true;
    if (!PyArray_ISWRITEABLE(array))
      PyArray_CLEARFLAGS(arrayIn(buffer.staged), NPY_ARRAY_WRITEABLE);
    return describe(arrayIn(buffer.staged), arena_);
  }

  /// The engine cannot see what a staged copy's original overlaps.
  void checkStagedOverlaps() {
    for (size_t i = 0; i < buffers_.size(); ++i)
      if (values_[i].kind == RT_VALUE_MEMREF && !values_[i].device && !buffers_[i].array.is_valid())
        buffers_[i].array = borrowArray(values_[i]);
    nb::object sharesMemory = fromPackage("numpy", "shares_memory");
    for (size_t i = 0; i < buffers_.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        const Buffer &a = buffers_[i], &b = buffers_[j];
        if (a.array.is_valid() && b.array.is_valid() && !a.isValue && !b.isValue &&
            (a.staged.is_valid() || b.staged.is_valid()) && (a.written || b.written) &&
            nb::cast<bool>(sharesMemory(a.array, b.array)))
          reject(i, "it overlaps " + placeOf(j) +
                        ", and a copy for its byte order or strides would change the meaning");
      }
    }
  }

  void copyStagedBack() const {
    for (const Buffer &buffer : buffers_)
      if (buffer.staged.is_valid() && buffer.written && PyArray_ISWRITEABLE(arrayIn(buffer.array)))
        copyInto(arrayIn(buffer.array), arrayIn(buffer.staged));
  }

  [[noreturn]] static void raiseCallError(rt_error *error, nb::handle cause) {
    if (!cause.is_valid() || PyErr_GivenExceptionMatches(cause.ptr(), PyExc_Exception))
      raise(error, cause);
    // KeyboardInterrupt and SystemExit must not be caught as a failed call.
    rt_error_destroy(error);
    PyErr_SetObject(cause.type().ptr(), cause.ptr());
    throw nb::python_error();
  }

  nb::object takeResult(size_t position) {
    if (nb::handle supplied = buffers_[position].given; supplied.is_valid())
      return nb::borrow(supplied);
    rt_value &value = values_[position];
    if (value.device)
      return nb::cast(DeviceArray(value));
    if (value.kind == RT_VALUE_MEMREF)
      return adoptResult(value);
    return value.kind == RT_VALUE_SPARSE ? adoptSparse(value) : fromScalar(value);
  }

  nb::object takeResults() {
    size_t count = function_.results.size();
    if (count <= 1)
      return count == 0 ? nb::none() : takeResult(argumentCount_);
    nb::object results = checked(PyTuple_New(Py_ssize_t(count)));
    for (size_t i = 0; i < count; ++i)
      PyTuple_SET_ITEM(results.ptr(), i, takeResult(argumentCount_ + i).release().ptr());
    return results;
  }

  const Function &function_;
  std::optional<uintptr_t> stream_;
  size_t argumentCount_;
  bool anyStaged_ = false;
  std::array<std::byte, 2048> storage_;
  std::pmr::monotonic_buffer_resource arena_{storage_.data(), storage_.size()};
  std::pmr::vector<rt_value> values_;
  std::pmr::vector<Buffer> buffers_;
};

/// `args`, and then the keywords that name the arguments after them, which leave `keywords`.
nb::tuple withNamedArguments(const Function &function, nb::handle args, nb::dict &keywords) {
  nb::list all(args);
  for (size_t position = 0; position < function.arguments.size(); ++position) {
    const char *name = function.arguments[position]->name;
    nb::object key = *name ? toStr(name) : nb::object();
    if (!key.is_valid() || !keywords.contains(key))
      continue;
    if (position != all.size())
      raise(RT_ERROR_INVALID_ARGUMENT,
            std::string("@") + rt_function_name(function.handle) + ": " +
                (position < all.size() ? "argument '" + std::string(name) + "' is given twice"
                                       : "argument " + std::to_string(all.size()) + " is missing"));
    all.append(keywords.attr("pop")(key));
  }
  return nb::tuple(all);
}

} // namespace

Function::Function(std::shared_ptr<Module> module, const rt_function *handle)
    : module(std::move(module)), handle(handle) {
  while (const rt_parameter *parameter = rt_function_argument_at(handle, arguments.size()))
    arguments.push_back(parameter);
  while (const rt_parameter *parameter = rt_function_result_at(handle, results.size()))
    results.push_back(parameter);
}

nb::object Function::call(nb::handle args, nb::handle givenKeywords, bool enqueued) const {
  static PyObject *const outKey = PyUnicode_InternFromString("out");
  nb::object ownArgs, ownKeywords;
  if (givenKeywords.is_valid() && size_t(PyTuple_GET_SIZE(args.ptr())) < arguments.size()) {
    auto rest = nb::borrow<nb::dict>(checked(PyDict_Copy(givenKeywords.ptr())));
    args = ownArgs = withNamedArguments(*this, args, rest);
    givenKeywords = ownKeywords = rest;
  }
  nb::handle out = givenKeywords.is_valid() ? PyDict_GetItem(givenKeywords.ptr(), outKey) : nullptr;
  OptionsPtr options(nullptr, rt_options_destroy);
  std::optional<uintptr_t> stream = module->stream.address;
  if (givenKeywords.is_valid() && PyDict_GET_SIZE(givenKeywords.ptr()) > (out.is_valid() ? 1 : 0)) {
    auto keywords = nb::borrow<nb::dict>(checked(PyDict_Copy(givenKeywords.ptr())));
    if (out.is_valid())
      nb::del(keywords[outKey]);
    options = toCallOptions(keywords);
    stream = module->stream.overlaidWith(keywords).address;
  }

  Call call(*this, PyTuple_GET_SIZE(args.ptr()), stream);
  call.setArguments(args);
  if (out.is_valid() && !out.is_none())
    call.supplyResults(out);
  return call.run(options.get(), enqueued);
}

PyObject *Function::callSlot(PyObject *self, PyObject *args, PyObject *keywords) {
  try {
    if (!nb::inst_ready(self))
      raise(RT_ERROR_INVALID_ARGUMENT, "this Function did not come from a module");
    return nb::inst_ptr<Function>(self)->call(args, keywords).release().ptr();
  } catch (nb::python_error &error) {
    error.restore();
  } catch (const std::bad_alloc &) {
    PyErr_NoMemory();
  } catch (const std::exception &error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  }
  return nullptr;
}

} // namespace rt::python
