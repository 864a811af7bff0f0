#include "engine/context.h"

#include "engine/threads/float_mode.h"
#include "support/error.h"
#include "support/file.h"
#include "support/text.h"

#include <filesystem>

namespace rt {
namespace {

/// "rocm:0", unlike the target "rocm:gfx942".
bool isDeviceName(std::string_view name) {
  const size_t last = name.find_last_not_of("0123456789");
  return last != std::string_view::npos && name[last] == ':' && last + 1 < name.size();
}

/// The compile service checks this too, but only once the source has been read.
void checkSourceSize(uint64_t size, const Options &options) {
  if (size > options.maxSourceSize)
    throw Error(RT_ERROR_LIMIT, options.sourceName + ": the source has " + std::to_string(size) +
                                    " bytes, more than max_source_size (" +
                                    formatSize(options.maxSourceSize) + ")");
}

void refuseFileName(std::string_view source) {
  const bool hasSuffix =
      source.ends_with(".mlir") || source.ends_with(".mlirbc") || source.ends_with(".onnx");
  if (hasSuffix && source.find('\n') == source.npos && source.find("//") == source.npos)
    throw Error(RT_ERROR_COMPILE, "the source is the name " + quote(source) +
                                      ", not MLIR: for a file, use rt_compile_file");
}

void warnOfCompileOptions(const Configuration &all, const Configuration *own) {
  if (!own || !all.onWarning)
    return;
  for (const auto &[key, value] : own->earlierOptions()) {
    if (std::string_view(infoOf(key).phase) != "compile" || value == infoOf(key).default_value)
      continue;
    const std::string text =
        "warning: the option " + quote(key) + " has no effect on a module that is already compiled";
    all.onWarning(all.warningUserData, text.c_str(), text.size());
  }
}

/// Asks the host's callbacks whether a compile should stop.
int reportProgress(void *configuration, const char *step) {
  const auto &self = *static_cast<const Configuration *>(configuration);
  return (self.onProgress && self.onProgress(self.progressUserData, step)) ||
         (self.cancel.callback && self.cancel.callback(self.cancel.userData));
}

} // namespace

Context::Context(const Configuration *defaults)
    : defaults_(defaults ? *defaults : Configuration()) {
  deviceToLoadOn(defaults_.options()); // for its errors
}

int64_t Context::threads() const {
  CallLimits limits;
  defaults_.applyTo(limits);
  return limits.threads == 0 ? cpu_->defaultThreads : limits.threads;
}

std::shared_ptr<Device> Context::deviceToLoadOn(const Options &options) {
  devices_.addPlugins(options.backends);
  return options.load ? devices_.find(options.device) : nullptr;
}

std::unique_ptr<Module> Context::makeModule(Bytes artifact, const Configuration &configuration) {
  return std::make_unique<Module>(artifact, configuration, cpu_,
                                  deviceToLoadOn(configuration.options()));
}

std::string Context::runCompiler(Bytes source, std::string_view stage,
                                 const Configuration &configuration) {
  CompileRequest request{source.view, configuration.options(), std::string(stage)};
  request.isSourceDisposable = source.disposable;
  if (configuration.onProgress || configuration.cancel.callback) {
    request.onProgress = reportProgress;
    request.progressUserData = const_cast<Configuration *>(&configuration);
  }
  deviceToLoadOn(request.options); // for its errors, which should not wait for the compiler
  if (request.options.targets.empty())
    if (std::shared_ptr<Device> device = devices_.find(request.options.device))
      request.options.targets = {device->target()};
  if (isDeviceName(request.options.emulate))
    request.options.emulate = devices_.find(request.options.emulate)->target();
  CompileReply reply;
  {
    DefaultFloatMode mode; // a compiler in this process folds constants with libm
    reply = compiler_.run(request);
  }
  if (configuration.onWarning)
    for (const std::string &warning : reply.warnings)
      configuration.onWarning(configuration.warningUserData, warning.c_str(), warning.size());
  if (reply.code != RT_OK)
    throw Error(reply.code, reply.error);
  return std::move(reply.output);
}

std::unique_ptr<Module> Context::compile(std::string_view source, const Configuration *over) {
  Configuration configuration = defaults_.overlaidWith(over);
  checkSourceSize(source.size(), configuration.options());
  refuseFileName(source);
  std::string artifact = runCompiler({source}, "", configuration);
  return makeModule({artifact, /*disposable=*/true}, configuration);
}

std::unique_ptr<Module> Context::compileFile(const std::string &path, const Configuration *over) {
  Configuration configuration = defaults_.overlaidWith(over);
  if (!configuration.isSet("source_name"))
    configuration.set("source_name", path);
  std::error_code unknown;
  if (uint64_t size = std::filesystem::file_size(path, unknown); !unknown)
    checkSourceSize(size, configuration.options());
  std::string artifact =
      runCompiler({readFile(path, configuration.options().maxSourceSize), /*disposable=*/true}, "",
                  configuration);
  return makeModule({artifact, /*disposable=*/true}, configuration);
}

std::string Context::dump(std::string_view source, std::string_view stage,
                          const Configuration *over) {
  if (stage.empty())
    throw Error(RT_ERROR_INVALID_ARGUMENT, "the stage to dump must have a name");
  return runCompiler({source}, stage, defaults_.overlaidWith(over));
}

std::unique_ptr<Module> Context::load(std::string_view bytes, const Configuration *over) {
  const Configuration configuration = defaults_.overlaidWith(over);
  warnOfCompileOptions(configuration, over);
  return makeModule({bytes}, configuration);
}

std::unique_ptr<Module> Context::loadFile(const std::string &path, const Configuration *over) {
  std::string bytes = readFile(path);
  const Configuration configuration = defaults_.overlaidWith(over);
  warnOfCompileOptions(configuration, over);
  try {
    return makeModule({bytes, /*disposable=*/true}, configuration);
  } catch (const Error &error) {
    throw Error(error.code(), path + ": " + error.what());
  }
}

} // namespace rt
