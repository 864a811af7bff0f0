#include "program/program.h"

#include "io/console.h"
#include "io/files.h"
#include "io/progress.h"
#include "program/importer.h"
#include "program/ranks.h"

namespace rt::cli {
namespace {

constexpr std::string_view kModuleMagic = "\x89RTM";

bool isMlir(std::string_view bytes) {
  return bytes.starts_with("ML\xefR") || (bytes.find('\0') == std::string_view::npos &&
                                          bytes.find("func") != std::string_view::npos);
}

std::string valueOf(const std::string &key, const OptionValues &options) {
  for (size_t i = 0; const rt_option_info *row = rt_option_at(i); ++i)
    if (row->key == key && !options.contains(key))
      return row->default_value;
  return options.at(key);
}

/// The library has the same limit, but cannot apply it before a file is in memory.
std::string readSource(const std::string &path, const OptionValues &options) {
  const std::string key = "max_source_size";
  try {
    return readFile(path, parseSize(valueOf(key, options)).value_or(UINT64_MAX));
  } catch (const Failure &failure) {
    if (failure.status() != Exit::Limit)
      throw;
    throw Failure(Exit::Limit, std::string(failure.what()) + ", the limit that " + key + " sets");
  }
}

void warnOfCompileOptions(const OptionValues &options) {
  for (size_t i = 0; const rt_option_info *row = rt_option_at(i); ++i)
    if (options.contains(row->key) && std::string_view(row->phase) == "compile")
      printMessage("rt: warning: the option " + quote(row->key) +
                   " has no effect on a module that is already compiled");
}

/// Where a compile's warnings and progress go.
struct Listener {
  WarningHandler onWarning;
  Progress progress;
};

Handle<rt_options> makeListeningOptions(const OptionValues &values, Listener &listener) {
  Handle<rt_options> options = makeOptions(values);
  auto warn = [](void *self, const char *text, size_t size) {
    static_cast<Listener *>(self)->progress.clear();
    static_cast<Listener *>(self)->onWarning({text, size});
  };
  auto advance = [](void *self, const char *step) {
    static_cast<Listener *>(self)->progress.show(step);
    return 0;
  };
  throwIfError(rt_options_on_warning(options.get(), warn, &listener));
  throwIfError(rt_options_on_progress(options.get(), advance, &listener));
  return options;
}

std::string typeList(const rt_function &function, decltype(rt_function_argument_at) parameterAt) {
  std::string text;
  for (size_t i = 0; const rt_parameter *parameter = parameterAt(&function, i); ++i)
    text += (i == 0 ? "" : ", ") + (*parameter->name ? parameter->name + std::string(": ") : "") +
            parameter->text;
  return text;
}

const rt_function &findFunction(const rt_module &module, const std::string &name) {
  const rt_function *function = nullptr;
  if (!name.empty()) {
    throwIfError(
        rt_module_find(&module, name.c_str() + (name.starts_with('@') ? 1 : 0), &function));
    return *function;
  }
  std::string choices;
  size_t count = 0;
  for (size_t i = 0; (function = rt_module_function_at(&module, i)); ++i) {
    if (i > 0 && std::string_view(rt_function_name(function)).ends_with(kWholeSuffix))
      continue;
    ++count;
    if (std::string_view(rt_function_name(function)) == "main")
      return *function;
    choices += "\n  " + signatureText(*function);
  }
  if (count == 0)
    throw Failure(Exit::Usage, "the module has no public function");
  if (count > 1)
    throw Failure(Exit::Usage, "the module has no @main, so choose a function with -f:" + choices);
  return *rt_module_function_at(&module, 0);
}

} // namespace

Program::Program(const Invocation &invocation) : name_(nameOf(invocation.file)) {
  OptionValues options = invocation.options;
  bytes_ = readSource(invocation.file, options);
  if (invocation.fileIsImplied && bytes_.empty())
    throw Failure(Exit::Usage, "FILE is required, or its content on standard input\nSee 'rt " +
                                   invocation.command + " --help'.");
  if (isCompiled())
    warnOfCompileOptions(options);
  options.emplace("source_name", name_);
  // The reference runs on the CPU, and must see the subgroups that the tested code sees.
  if (invocation.command == "check" && options.contains("device") && !isCompiled())
    options.emplace("emulate", options.at("device"));
  if (auto schedule = options.find("schedule"); schedule != options.end()) {
    options.emplace("schedule_name", nameOf(schedule->second));
    schedule->second = readSource(schedule->second, options);
  }
  context_ = makeContext(options);
  if (!isCompiled() && needsImport(name_, bytes_))
    bytes_ = importSource(invocation.file, name_, std::move(bytes_),
                          valueOf("max_compile_seconds", options));
}

bool Program::isCompiled() const {
  // The loader explains a .rtm file that has lost its start better than the parser would.
  return bytes_.starts_with(kModuleMagic) || (name_.ends_with(".rtm") && !isMlir(bytes_));
}

void Program::requireSource(const std::string &command) const {
  if (isCompiled())
    throw Failure(Exit::Usage, "'" + name_ + "' is a compiled module, and 'rt " + command +
                                   "' needs the MLIR that it came from");
}

Handle<rt_module> Program::build(const OptionValues &overrides, WarningHandler onWarning) const {
  Listener listener{std::move(onWarning), {}};
  Handle<rt_options> options = makeListeningOptions(overrides, listener);
  rt_module *module = nullptr;
  try {
    auto make = isCompiled() ? rt_load : rt_compile;
    throwIfError(make(context(), bytes_.data(), bytes_.size(), options.get(), &module));
  } catch (const Failure &failure) {
    throw isCompiled() ? failure.about(name_) : failure;
  }
  return Handle<rt_module>(module);
}

std::string Program::dump(const std::string &stage) const {
  Listener listener{printMessage, {}};
  Handle<rt_options> options = makeListeningOptions({}, listener);
  std::string text;
  throwIfError(rt_dump(context(), bytes_.data(), bytes_.size(), stage.c_str(), options.get(),
                       appendText, &text));
  return text;
}

const rt_function &chooseFunction(const rt_module &module, const std::string &name, bool hasParts) {
  const rt_function &function = findFunction(module, name);
  std::string twinName = rt_function_name(&function) + std::string(kWholeSuffix);
  for (size_t i = 0; const rt_function *twin = rt_module_function_at(&module, i); ++i)
    if (!hasParts && rt_function_name(twin) == twinName)
      return *twin;
  return function;
}

std::string signatureText(const rt_function &function) {
  std::string text = "@" + std::string(rt_function_name(&function)) + "(" +
                     typeList(function, rt_function_argument_at) + ")";
  std::string results = typeList(function, rt_function_result_at);
  const rt_parameter *first = rt_function_result_at(&function, 0);
  if (rt_function_result_count(&function) > 1 || (first && *first->name))
    results = "(" + results + ")";
  return results.empty() ? text : text + " -> " + results;
}

} // namespace rt::cli
