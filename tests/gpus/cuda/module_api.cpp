// libcuda's functions for modules and launches.

#include "driver.h"
#include "launch.h"

#include <cstdio>

using namespace rt::ptx;

namespace {

void writeErrorLog(const char *text, std::span<const int> options, void **values) {
  constexpr int kLog = 5, kLogBytes = 6;
  std::map<int, void *> chosen;
  for (size_t i = 0; i < options.size(); ++i)
    chosen[options[i]] = values[i];
  if (chosen[kLog])
    std::snprintf(static_cast<char *>(chosen[kLog]), reinterpret_cast<size_t>(chosen[kLogBytes]),
                  "%s", text);
}

Function &functionOf(const Kernel *kernel) {
  Function &function = lookUp(driver().functions, kernel);
  requireCurrent(function.module->context);
  return function;
}

void checkShape(const Kernel &kernel, Launch::Size count, Launch::Size size) {
  for (int axis = 0; axis < 3; ++axis)
    if (count[axis] - 1 >= kMostBlocks[axis] || size[axis] - 1 >= kMostThreads[axis])
      throw Fault(kernel.name + ": the grid is empty or too large");
  if (uint64_t{size[0]} * size[1] * size[2] > kernel.mostThreads)
    throw Fault(kernel.name + " was not compiled for so many threads");
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int cuModuleLoadDataEx(void **handle, const char *text, unsigned optionCount, const int *options,
                       void **values) {
  return enter(__func__, Needs::Context, [&] {
    Context &context = currentContext();
    try {
      auto code = std::make_shared<Module>(context.memory, text, capability());
      driver().loadedCapability = code->target;
      *handle =
          keep(driver().modules, std::make_unique<LoadedModule>(LoadedModule{&context, code}));
    } catch (const Fault &fault) {
      writeErrorLog(fault.what(), {options, optionCount}, values);
      throw Refusal{InvalidPtx};
    }
  });
}

int cuModuleUnload(void *handle) {
  return enter(__func__, Needs::ContextToFinish, [&] {
    const std::unique_ptr<LoadedModule> module = take(driver().modules, handle);
    for (const auto &entry : module->code->kernels)
      driver().functions.erase(&entry.second);
  });
}

int cuModuleGetFunction(const Kernel **out, void *handle, const char *name) {
  return enter(__func__, Needs::Context, [&] {
    const LoadedModule &module = *lookUp(driver().modules, handle);
    requireCurrent(module.context);
    const auto found = module.code->kernels.find(name);
    if (found == module.code->kernels.end())
      throw Refusal{NotFound};
    *out = &found->second;
    driver().functions.emplace(
        *out, Function{&module, kMostStaticSharedBytes - found->second.staticSharedBytes()});
  });
}

int cuFuncSetAttribute(const Kernel *kernel, int attribute, int value) {
  return enter(__func__, Needs::Context, [&] {
    constexpr int kMostDynamicSharedBytes = 8;
    Function &function = functionOf(kernel);
    if (attribute != kMostDynamicSharedBytes || value < 0 ||
        value + static_cast<int>(kernel->staticSharedBytes()) > mostSharedBytes())
      throw Refusal{InvalidValue};
    function.dynamicSharedBytes = value;
  });
}

int cuLaunchKernel(const Kernel *kernel, unsigned countX, unsigned countY, unsigned countZ,
                   unsigned sizeX, unsigned sizeY, unsigned sizeZ, unsigned sharedBytes,
                   void *stream, void **arguments, void **) {
  return enter(__func__, Needs::Context, [&] {
    const Function &function = functionOf(kernel);
    const Launch::Size count{countX, countY, countZ}, size{sizeX, sizeY, sizeZ};
    checkShape(*kernel, count, size);
    if (sharedBytes > function.dynamicSharedBytes)
      throw Fault(kernel->name + " has not been allowed so much shared memory");
    enqueue(streamOf(stream),
            [launch = Launch(*kernel, count, size, sharedBytes, arguments),
             code = std::weak_ptr(function.module->code), &memory = currentContext().memory] {
              if (code.expired())
                throw Fault("a kernel was unloaded before it ran");
              launch.run(memory, driver().counters);
            });
  });
}
}
#pragma GCC visibility pop
