#pragma once

#include "engine/compile_service/compile_service.h"
#include "engine/configuration.h"
#include "engine/device/registry.h"
#include "engine/module.h"

#include <memory>
#include <string>

namespace rt {

/// Makes modules. In each method `over`, if not null, overrides the context's own options.
class Context {
public:
  explicit Context(const Configuration *defaults);

  std::unique_ptr<Module> compile(std::string_view source, const Configuration *over);
  std::unique_ptr<Module> compileFile(const std::string &path, const Configuration *over);
  std::string dump(std::string_view source, std::string_view stage, const Configuration *over);
  std::unique_ptr<Module> load(std::string_view bytes, const Configuration *over);
  std::unique_ptr<Module> loadFile(const std::string &path, const Configuration *over);

  Allocator &allocator() { return *cpu_->allocator; }
  CpuResources &cpu() { return *cpu_; }
  /// For the context's own work.
  int64_t threads() const;
  DeviceRegistry &devices() { return devices_; }

private:
  /// The device that a module would be loaded on; null for the CPU, or with `load` off.
  std::shared_ptr<Device> deviceToLoadOn(const Options &options);
  std::unique_ptr<Module> makeModule(Bytes artifact, const Configuration &configuration);
  std::string runCompiler(Bytes source, std::string_view stage, const Configuration &configuration);

  Configuration defaults_;
  std::shared_ptr<CpuResources> cpu_ = std::make_shared<CpuResources>();
  DeviceRegistry devices_;
  CompileService compiler_;
};

} // namespace rt
