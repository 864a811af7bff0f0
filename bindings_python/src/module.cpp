#include "module.h"

#include "arrays.h"
#include "errors.h"
#include "sparse.h"
#include "texts.h"

namespace rt::python {
namespace {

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
    described.append(create(
        toStr(parameter->text), kinds[parameter->kind], dtypeOf(parameter->element_type),
        hasShape ? nb::object(nb::tuple(sizes)) : nb::none(), bool(flags & RT_PARAMETER_WRITTEN),
        bool(flags & RT_PARAMETER_DONATABLE), bool(flags & RT_PARAMETER_CONSUMED),
        *parameter->name ? toStr(parameter->name) : nb::none(),
        describeEncoding(parameter->encoding)));
  }
  return nb::tuple(described);
}

nb::object signatureOf(const Function &function) {
  auto list = [](const std::vector<const rt_parameter *> &parameters) {
    std::string text;
    for (const rt_parameter *parameter : parameters)
      text += (text.empty() ? "" : ", ") +
              (*parameter->name ? parameter->name + std::string(": ") : "") + parameter->text;
    return "(" + text + ")";
  };
  return toStr(std::string("<libruntime.Function @") + rt_function_name(function.handle) +
               list(function.arguments) + " -> " + list(function.results) + ">");
}

} // namespace

void defineModule(nb::module_ &module) {
  nb::class_<ModuleRef>(module, "Module")
      .def("functions", listFunctions)
      .def("find", findFunction)
      .def("take_profile", takeProfile)
      .def("to_bytes", saveToBytes)
      .def("save", saveToFile);

  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void *>(Function::callSlot)}, {}};
  nb::class_<Function>(module, "Function", nb::dynamic_attr(), nb::type_slots(slots),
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

} // namespace rt::python
