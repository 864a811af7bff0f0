#include "engine/module.h"

#include "engine/call/plain_call.h"
#include "engine/loader/host_cpu.h"
#include "engine/sparse/call.h"
#include "support/error.h"
#include "support/text.h"

#include <algorithm>

namespace rt {
namespace {

std::vector<rt_parameter> publicForms(const std::vector<Parameter> &parameters) {
  std::vector<rt_parameter> forms;
  forms.reserve(parameters.size());
  for (const Parameter &parameter : parameters)
    forms.push_back({parameter.text.c_str(), parameter.kind, parameter.elementType, parameter.flags,
                     parameter.ranked ? static_cast<int64_t>(parameter.sizes.size()) : -1,
                     parameter.sizes.data(), nullptr, parameter.name.c_str()});
  return forms;
}

bool mayChange(const Parameter &argument) {
  return argument.flags & (RT_PARAMETER_WRITTEN | RT_PARAMETER_DONATABLE | RT_PARAMETER_CONSUMED);
}

} // namespace

void Function::refuseCall() const {
  std::string reason = info->notCallable.empty() ? "its module was made with the load option off"
                                                 : info->notCallable;
  if (sparse && sparse->flat.entry)
    reason = "a function with sparse arguments or results has only checked calls";
  throw Error(RT_ERROR_INVALID_ARGUMENT,
              "@" + info->signature.name + " cannot be called: " + reason);
}

Module::Module(Bytes bytes, const Configuration &configuration, std::shared_ptr<CpuResources> cpu,
               std::shared_ptr<Device> device)
    : cpu_(std::move(cpu)), earlierOptions_(configuration.earlierOptions()),
      bindings_(configuration.bindings) {
  Options options = configuration.options();
  limits_.threads = options.threads;
  limits_.memory = options.maxCallMemory;
  configuration.applyTo(limits_);
  mpiLibrary_ = options.mpiLibrary;
  communicator_ = options.communicator;
  ArtifactView view = viewArtifact(bytes.view);
  artifact_ = std::move(view.artifact);
  if (options.load)
    loadedVariant_ = chooseVariant(artifact_.variants, device.get());
  for (size_t i = 0; i < artifact_.variants.size(); ++i) {
    const Bytes constants{view.constants[i], bytes.disposable};
    if (i == loadedVariant_) {
      link(constants, options);
    } else {
      reserveLarge(artifact_.variants[i].constants, constants.view.size());
      constants.appendTo(artifact_.variants[i].constants);
    }
  }
  if (loadedVariant_ && device)
    deviceProgram_ = std::make_unique<DeviceProgram>(
        std::move(device), artifact_.variants[*loadedVariant_].device, image_->constants());
  listFunctions();
}

void Module::requireOwnOptions(const OptionTexts &options) const {
  for (const auto &[key, value] : options) {
    const rt_option_info &info = infoOf(key);
    auto own = earlierOptions_.find(key);
    if (value != (own == earlierOptions_.end() ? info.default_value : own->second))
      throw Error(RT_ERROR_INVALID_ARGUMENT, "a call cannot change the option " + quote(key) +
                                                 ": give it when you " + info.phase +
                                                 " the module");
  }
}

void Module::link(Bytes constants, const Options &options) {
  imports_ = std::make_unique<BoundImports>(artifact_.imports, bindings_, options.libraries);
  image_ = std::make_unique<Image>(LinkInput{
      .objects = artifact_.variants[loadedVariant_.value_or(0)].objects,
      .constants = constants,
      .imports = imports_->addresses(),
      .currentFrame = reinterpret_cast<void *>(&currentAbiFrame),
      .unwindable = reachesHost(),
  });
}

/// A pointer may be that of a host function.
bool Module::reachesHost() const {
  auto takesPointer = [](const FunctionInfo &function) {
    return std::ranges::count(function.signature.arguments, RT_VALUE_POINTER, &Parameter::kind) > 0;
  };
  return !artifact_.imports.empty() || std::ranges::any_of(artifact_.functions, takesPointer);
}

void Module::listFunctions() {
  bool anyWriter = std::ranges::any_of(artifact_.functions, &FunctionInfo::writesGlobals);
  bool callsHost = reachesHost();
  // A reader that the host re-enters with a writer could not trade a shared lock for a sole one.
  GlobalsAccess reading = callsHost ? GlobalsAccess::Sole : GlobalsAccess::Shared;

  functions_.reserve(artifact_.functions.size());
  for (const FunctionInfo &info : artifact_.functions) {
    Function &function = functions_.emplace_back();
    function.module = this;
    function.info = &info;
    function.arguments = publicForms(info.signature.arguments);
    function.results = publicForms(info.signature.results);
    function.changesArguments = std::ranges::any_of(info.signature.arguments, mayChange);
    function.onDevice = deviceProgram_ != nullptr;
    function.runsHostCode = function.onDevice || callsHost || cpu_->host;
    function.allowsPlainCalls = !function.onDevice && allowsPlainCalls(info.signature);
    if (info.writesGlobals)
      function.globals = GlobalsAccess::Sole;
    else if (info.readsGlobals && anyWriter)
      function.globals = reading;
    functionsByName_.emplace(info.signature.name, &function);
    if (!image_ || !info.notCallable.empty())
      continue;
    function.entry = reinterpret_cast<abi::Entry>(image_->find(info.symbol));
    if (!function.entry)
      throw Error(RT_ERROR_ARTIFACT,
                  "the module is damaged: it has no code for @" + info.signature.name);
  }
  std::ranges::for_each(functions_, prepareSparseCalls);
}

std::string Module::save() const {
  if (!loadedVariant_)
    return writeArtifact(artifact_);
  return writeArtifact(artifact_, *loadedVariant_, image_->constants());
}

const Function &Module::function(std::string_view name) const {
  if (auto found = functionsByName_.find(name); found != functionsByName_.end())
    return *found->second;

  constexpr size_t kMostListed = 12;
  std::vector<std::string_view> names;
  std::string listed;
  for (const FunctionInfo &info : artifact_.functions) {
    names.push_back(info.signature.name);
    if (names.size() <= kMostListed)
      listed += (listed.empty() ? "@" : ", @") + info.signature.name;
  }
  if (names.size() > kMostListed)
    listed += ", ...";
  throw Error(RT_ERROR_NOT_FOUND, "the module has no public function " + quote(name) + " (it has " +
                                      (listed.empty() ? "none" : listed) + ")" +
                                      didYouMean(name, names));
}

} // namespace rt
