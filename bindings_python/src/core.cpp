// `libruntime._core`: the C ABI's handles as Python objects. The package's Python half is the
// interface that users see; only Function is theirs directly, so that a call runs no Python code.
#define RT_DEFINE_NUMPY_API
#include "arrays.h"
#include "device_array.h"
#include "dlpack.h"
#include "gil.h"
#include "interrupts.h"
#include "module.h"
#include "options.h"
#include "pending.h"
#include "sparse.h"

namespace rt::python {
namespace {

struct Context {
  std::shared_ptr<rt_context> handle;
  HostStream stream;
};

struct ModuleRef {
  std::shared_ptr<Module> module;
};

/// Gathers what the C ABI hands to a text callback while the GIL is released.
struct Texts {
  static void add(void *self, const char *text, size_t size) noexcept {
    auto &texts = *static_cast<Texts *>(self);
    try {
      texts.pieces.emplace_back(text, size);
    } catch (const std::bad_alloc &) {
      texts.exhausted = true;
    }
  }

  nb::list toList() const {
    if (exhausted)
      throw std::bad_alloc();
    nb::list list;
    for (const std::string &piece : pieces)
      list.append(nb::bytes(piece.data(), piece.size()));
    return list;
  }
  nb::object joined() const { return nb::bytes("").attr("join")(toList()); }

  std::vector<std::string> pieces;
  bool exhausted = false;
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
    return rt_dump(context.handle.get(), bytes.data(), bytes.size(), options.get(),
                   stageName.c_str(), Texts::add, &text);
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

DeviceArray toDevice(const Context &context, nb::handle array, nb::handle name) {
  const rt_device *device = nullptr;
  check(rt_device_find(context.handle.get(), toName(name).c_str(), &device));
  return DeviceArray::copyOf(array, context.handle.get(), device);
}

nb::list listOptions() {
  nb::list options;
  while (const rt_option_info *row = rt_option_at(options.size()))
    options.append(nb::make_tuple(row->key, row->phase, row->type, row->default_value, row->help));
  return options;
}

nb::list listFunctions(const ModuleRef &self) {
  nb::list functions;
  while (const rt_function *function = rt_module_function_at(self.module->handle, functions.size()))
    functions.append(Function(self.module, function));
  return functions;
}

Function findFunction(const ModuleRef &self, nb::handle name) {
  const rt_function *function = nullptr;
  check(rt_module_find(self.module->handle, toName(name).c_str(), &function));
  return {self.module, function};
}

nb::object saveToBytes(const ModuleRef &self) {
  Texts bytes;
  check(withoutGil([&] { return rt_module_save(self.module->handle, Texts::add, &bytes); }));
  return bytes.joined();
}

void saveToFile(const ModuleRef &self, nb::handle path) {
  std::string name = toName(path);
  check(withoutGil([&] { return rt_module_save_file(self.module->handle, name.c_str()); }));
}

nb::list takeProfile(const ModuleRef &self) {
  std::vector<rt_profile_entry> entries;
  auto keep = [](void *kept, const rt_profile_entry *entry) {
    static_cast<std::vector<rt_profile_entry> *>(kept)->push_back(*entry);
  };
  check(rt_module_take_profile(self.module->handle, keep, &entries));
  nb::list rows;
  for (const rt_profile_entry &entry : entries)
    rows.append(nb::make_tuple(toStr(entry.name), toStr(entry.location), entry.calls, entry.seconds,
                               entry.flops, entry.bytes));
  return rows;
}

nb::tuple describeParameters(const std::vector<const rt_parameter *> &parameters) {
  nb::object create = fromPackage("libruntime._parameter", "Parameter");
  nb::list described;
  for (const rt_parameter *parameter : parameters) {
    uint32_t flags = parameter->flags;
    nb::list sizes;
    for (int64_t i = 0; i < parameter->rank; ++i)
      sizes.append(parameter->sizes[i] == RT_DYNAMIC ? nb::none() : nb::cast(parameter->sizes[i]));
    bool hasShape = parameter->kind >= RT_VALUE_MEMREF && parameter->rank >= 0;
    const char *kinds[] = {"unsupported", "scalar", "pointer",
                           flags & RT_PARAMETER_TENSOR ? "tensor" : "memref", "sparse"};
    described.append(
        create(toStr(parameter->text), kinds[parameter->kind], dtypeOf(parameter->element_type),
               hasShape ? nb::object(nb::tuple(sizes)) : nb::none(),
               bool(flags & RT_PARAMETER_WRITTEN), bool(flags & RT_PARAMETER_DONATABLE),
               bool(flags & RT_PARAMETER_CONSUMED), describeEncoding(parameter->encoding)));
  }
  return nb::tuple(described);
}

nb::object signatureOf(const Function &function) {
  auto list = [](const std::vector<const rt_parameter *> &parameters) {
    std::string text;
    for (const rt_parameter *parameter : parameters)
      text += (text.empty() ? "" : ", ") + std::string(parameter->text);
    return "(" + text + ")";
  };
  return toStr(std::string("<libruntime.Function @") + rt_function_name(function.handle) +
               list(function.arguments) + " -> " + list(function.results) + ">");
}

} // namespace
} // namespace rt::python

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

  nb::class_<Context>(m, "Context")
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
      .def("to_device", toDevice);

  DeviceArray::define(m);
  Pending::define(m);
  defineSparse(m);

  nb::class_<ModuleRef>(m, "Module")
      .def("functions", listFunctions)
      .def("find", findFunction)
      .def("take_profile", takeProfile)
      .def("to_bytes", saveToBytes)
      .def("save", saveToFile);

  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void *>(Function::callSlot)}, {}};
  nb::class_<Function>(m, "Function", nb::dynamic_attr(), nb::type_slots(slots),
                       "A compiled function. It keeps its module alive.")
      .def("__repr__", signatureOf)
      .def(
          "enqueue",
          [](const Function &f, const nb::args &args, const nb::kwargs &keywords) {
            return f.call(args, keywords, /*enqueued=*/true);
          },
          "As a call, but it does not wait for the device, and returns a Pending.")
      .def_prop_ro("name", [](const Function &f) { return toStr(rt_function_name(f.handle)); })
      .def_prop_ro("arguments", [](const Function &f) { return describeParameters(f.arguments); })
      .def_prop_ro("results", [](const Function &f) { return describeParameters(f.results); });
}
