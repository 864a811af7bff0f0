#include "context.h"

#include "device_array.h"
#include "errors.h"
#include "interrupts.h"
#include "module.h"
#include "sparse.h"
#include "texts.h"

namespace rt::python {
namespace {

struct Context {
  std::shared_ptr<rt_context> handle;
  HostStream stream;
};

/// An exception, such as the one for Ctrl-C, stays set and stops the compile.
int reportStep(void *report, const char *step) noexcept {
  GilLock lock;
  Py_XDECREF(parkingAtExit(
      [&] { return PyObject_CallMethod(static_cast<PyObject *>(report), "step", "y", step); }));
  return PyErr_Occurred() ? 1 : 0;
}

/// Runs a step of the compiler or loader without the GIL. `report.step` hears of its progress. Even
/// if it fails, its warnings are added to `report.warnings`.
template <typename Step>
void runStep(rt_options *options, nb::handle report, Step step) {
  Texts texts;
  check(rt_options_on_warning(options, Texts::add, &texts));
  check(rt_options_on_progress(options, reportStep, report.ptr()));
  rt_error *error = withoutGil(step);
  if (PyErr_Occurred()) {
    rt_error_destroy(error);
    throw nb::python_error();
  }
  report.attr("warnings").attr("extend")(texts.toList());
  check(error);
}

/// `source` is the bytes themselves, or a path as a str. An import is an address or a callable.
template <auto fromBytes, auto fromFile>
ModuleRef openModule(const Context &context, nb::handle source, const nb::dict &keywords,
                     const nb::dict &imports, nb::handle report) {
  auto module = std::make_shared<Module>(context.handle);
  OptionsPtr options = toOptions(keywords);
  module->stream = context.stream.overlaidWith(keywords);
  for (auto [name, import] : imports) {
    if (PyLong_Check(import.ptr()))
      check(rt_options_bind_symbol(options.get(), toName(name).c_str(),
                                   PyLong_AsVoidPtr(import.ptr())));
    else
      module->host.bind(options.get(), toName(name), import);
  }
  if (PyBytes_Check(source.ptr())) {
    const char *bytes = PyBytes_AS_STRING(source.ptr());
    size_t size = PyBytes_GET_SIZE(source.ptr());
    runStep(options.get(), report, [&] {
      return fromBytes(context.handle.get(), bytes, size, options.get(), &module->handle);
    });
  } else {
    std::string path = toName(source);
    runStep(options.get(), report, [&] {
      return fromFile(context.handle.get(), path.c_str(), options.get(), &module->handle);
    });
  }
  return {module};
}

nb::object dump(const Context &context, const nb::bytes &source, nb::handle stage,
                const nb::dict &keywords, nb::handle report) {
  OptionsPtr options = toOptions(keywords);
  std::string stageName = toName(stage);
  std::string_view bytes(source.c_str(), source.size());
  Texts text;
  runStep(options.get(), report, [&] {
    return rt_dump(context.handle.get(), bytes.data(), bytes.size(), stageName.c_str(),
                   options.get(), Texts::add, &text);
  });
  return text.joined();
}

void createContext(Context *self, const nb::dict &keywords) {
  HostStream stream = HostStream().overlaidWith(keywords);
  rt_context *context = nullptr;
  OptionsPtr options = toOptions(keywords);
  watchSignals(options.get());
  check(rt_context_create(options.get(), &context));
  new (self) Context{{context, rt_context_destroy}, std::move(stream)};
}

nb::list listDevices(const Context &context) {
  nb::list devices;
  while (const rt_device *device = rt_device_at(context.handle.get(), devices.size()))
    devices.append(nb::make_tuple(rt_device_name(device), rt_device_architecture(device),
                                  rt_device_memory(device), toStr(rt_device_description(device))));
  return devices;
}

nb::list listBackendProblems(const Context &context) {
  nb::list problems;
  while (const char *problem = rt_backend_problem_at(context.handle.get(), problems.size()))
    problems.append(toStr(problem));
  return problems;
}

const rt_device *findDevice(const Context &context, nb::handle name) {
  const rt_device *device = nullptr;
  check(rt_device_find(context.handle.get(), toName(name).c_str(), &device));
  return device;
}

DeviceArray toDevice(const Context &context, nb::handle array, nb::handle name) {
  return DeviceArray::copyOf(array, context.handle.get(), findDevice(context, name));
}

nb::object nativeContext(const Context &context, nb::handle name) {
  void *native = nullptr;
  check(rt_device_native_context(findDevice(context, name), &native));
  return native ? checked(PyLong_FromVoidPtr(native)) : nb::none();
}

} // namespace

void defineContext(nb::module_ &module) {
  nb::class_<Context>(module, "Context")
      .def("__init__", createContext)
      .def("compile", openModule<rt_compile, rt_compile_file>)
      .def("load", openModule<rt_load, rt_load_file>)
      .def("dump", dump)
      .def("devices", listDevices)
      .def("backend_problems", listBackendProblems)
      .def("convert_sparse",
           [](const Context &context, nb::handle tensor, nb::handle encoding) {
             return convertSparse(context.handle.get(), tensor, encoding);
           })
      .def("native_context", nativeContext)
      .def("to_device", toDevice);
}

} // namespace rt::python
