#include "options.h"

namespace rt::python {
namespace {

/// The text that the option table takes for a Python value.
std::string optionText(nb::handle value) {
  if (PyBool_Check(value.ptr()) || PyArray_IsScalar(value.ptr(), Bool))
    return PyObject_IsTrue(value.ptr()) ? "true" : "false";
  if (PyBytes_Check(value.ptr()))
    return {PyBytes_AS_STRING(value.ptr()), size_t(PyBytes_GET_SIZE(value.ptr()))};
  if (PyUnicode_Check(value.ptr()))
    return optionText(checked(PyUnicode_AsEncodedString(value.ptr(), "utf-8", "surrogateescape")));
  if (PyList_Check(value.ptr()) || PyTuple_Check(value.ptr())) {
    std::string list;
    for (nb::handle item : value) {
      std::string text = optionText(item);
      if (text.find(',') != std::string::npos)
        raise(RT_ERROR_INVALID_ARGUMENT, "an item of a list option cannot hold a comma: " + text);
      list += (list.empty() ? "" : ",") + text;
    }
    return list;
  }
  if (!PyLong_Check(value.ptr()) && nb::hasattr(value, "__fspath__"))
    return optionText(checked(PyOS_FSPath(value.ptr())));
  if (!PyLong_Check(value.ptr()) && nb::hasattr(value, "py2f")) // a communicator of mpi4py's
    return textOf(value.attr("py2f")());
  return textOf(value);
}

/// The same for a stream, which other libraries' objects give in several ways.
std::string streamText(nb::handle stream) {
  if (nb::hasattr(stream, "__cuda_stream__"))
    return optionText(stream.attr("__cuda_stream__")()[1]);
  for (const char *member : {"cuda_stream", "ptr", "value"}) // PyTorch, CuPy, ctypes
    if (nb::hasattr(stream, member))
      return stream.attr(member).is_none() ? "0" : optionText(stream.attr(member));
  return optionText(stream);
}

} // namespace

HostStream HostStream::overlaidWith(const nb::dict &keywords) const {
  nb::handle given = PyDict_GetItemString(keywords.ptr(), "stream");
  if (!given.is_valid() || given.is_none())
    return *this;
  std::string text = streamText(given);
  if (text.empty())
    return {};
  const int base = text.find_first_of("xX") == 1 ? 16 : 10;
  return {std::strtoull(text.c_str(), nullptr, base), nb::borrow(given)};
}

OptionsPtr toOptions(const nb::dict &keywords) {
  rt_options *created = nullptr;
  check(rt_options_create(&created));
  OptionsPtr options(created, rt_options_destroy);
  for (auto [key, value] : keywords) {
    if (value.is_none())
      continue;
    std::string name = toName(key);
    std::string text = name == "stream" ? streamText(value) : optionText(value);
    check(rt_options_set_bytes(created, name.c_str(), text.data(), text.size()));
  }
  return options;
}

nb::list listOptions() {
  nb::list options;
  while (const rt_option_info *row = rt_option_at(options.size()))
    options.append(nb::make_tuple(row->key, row->phase, row->type, row->default_value, row->help));
  return options;
}

std::string toName(nb::handle name) {
  std::string text = optionText(name);
  if (text.find('\0') != std::string::npos)
    raise(RT_ERROR_INVALID_ARGUMENT, textOf(nb::repr(name)) + " holds a zero byte");
  return text;
}

} // namespace rt::python
