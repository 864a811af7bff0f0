#pragma once

#include "artifact/abi.h"
#include "artifact/artifact.h"
#include "engine/call/globals_lock.h"
#include "engine/configuration.h"
#include "engine/device/program.h"
#include "engine/host/imports.h"
#include "engine/loader/linker.h"
#include "engine/profile/profile.h"

#include <memory>
#include <optional>
#include <unordered_map>

namespace rt {

class Module;
struct SparseFunction;

struct Function {
  const Module *module = nullptr;
  const FunctionInfo *info = nullptr;
  /// Null if the module is not loaded, or the function cannot be called.
  abi::Entry entry = nullptr;
  GlobalsAccess globals = GlobalsAccess::None;
  /// Some argument may be written or freed, so it matters whether arguments overlap.
  bool changesArguments = false;
  bool onDevice = false;
  /// It may call a host function or a driver.
  bool runsHostCode = true;
  /// See plain_call.h.
  bool allowsPlainCalls = false;
  /// The signature as the C ABI shows it.
  std::vector<rt_parameter> arguments;
  std::vector<rt_parameter> results;
  /// Of a function with sparse arguments or results, which has no entry of its own.
  std::shared_ptr<const SparseFunction> sparse;

  /// Throws an Error that says why there is no entry.
  [[noreturn]] void refuseCall() const;
};

/// An artifact, and unless the `load` option is off, its code in memory. It does not change once
/// made, but for its mutable globals.
class Module {
public:
  /// `device` is null for the CPU.
  Module(Bytes bytes, const Configuration &configuration, std::shared_ptr<CpuResources> cpu,
         std::shared_ptr<Device> device);
  Module(const Module &) = delete;
  Module &operator=(const Module &) = delete;

  /// The artifact as it was compiled: mutable globals have their first values.
  std::string save() const;

  const std::vector<Function> &functions() const { return functions_; }
  /// Throws an Error if there is none.
  const Function &function(std::string_view name) const;

  CpuResources &cpu() const { return *cpu_; }
  const CallLimits &limits() const { return limits_; }
  /// Throws an Error if a call's options ask for what only compiling or loading could have given.
  void checkCallOptions(const Configuration *options) const {
    if (options && !options->earlierOptions().empty())
      requireOwnOptions(options->earlierOptions());
  }
  const std::string &mpiLibrary() const { return mpiLibrary_; }
  const std::string &communicator() const { return communicator_; }
  /// Only of a loaded module.
  const BoundImports &imports() const { return *imports_; }
  const Image &image() const { return *image_; }
  /// Null on the CPU.
  const DeviceProgram *deviceProgram() const { return deviceProgram_.get(); }
  GlobalsLock &globalsLock() const { return globalsLock_.get(); }
  Profile &profile() const { return profile_.get(); }

private:
  void link(Bytes constants, const Options &options);
  void requireOwnOptions(const OptionTexts &options) const;
  void listFunctions();
  bool reachesHost() const;

  std::shared_ptr<CpuResources> cpu_;
  CallLimits limits_;
  OptionTexts earlierOptions_;
  std::string mpiLibrary_;
  std::string communicator_;
  /// Without the constants of the loaded variant, whose one copy is in the image.
  Artifact artifact_;
  std::optional<size_t> loadedVariant_;
  Bindings bindings_;
  std::unique_ptr<BoundImports> imports_;
  std::unique_ptr<Image> image_;
  std::unique_ptr<DeviceProgram> deviceProgram_;
  std::vector<Function> functions_;
  std::unordered_map<std::string_view, const Function *> functionsByName_;
  mutable PerProcess<GlobalsLock> globalsLock_;
  mutable PerProcess<Profile> profile_;
};

} // namespace rt
