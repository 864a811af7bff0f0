#include "engine/loader/host_cpu.h"

#include "engine/device/device.h"
#include "support/error.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

#include <optional>
#include <sys/auxv.h>

namespace rt {
namespace {

bool hostHas(const std::string &feature) {
  // Never destroyed, since a thread may load a module while the process exits.
  static const auto *const features = [] {
    auto *found = new llvm::StringMap<bool>(llvm::sys::getHostCPUFeatures());
#if defined(__x86_64__)
    // LLVM has names for these, but does not probe for what every x86-64 has.
    for (const char *universal : {"x87", "nopl", "64bit"})
      (*found)[universal] = true;
#elif defined(__aarch64__)
    // LLVM probes for few of these.
#define RT_FEATURE(name, word, bits) (*found)[name] = (getauxval(word) & (bits)) == (bits);
#include "artifact/aarch64_features.def"
#undef RT_FEATURE
#endif
    return found;
  }();
  return features->lookup(feature);
}

/// Empty if this machine can run it.
std::string obstacleTo(const Variant &variant) {
  llvm::Triple host(llvm::sys::getProcessTriple());
  llvm::Triple target(variant.triple);
  if (target.getArch() != host.getArch() || target.getOS() != host.getOS())
    return "is for " + variant.triple + ", not " + host.str();
  std::string missing;
  for (const std::string &feature : variant.features)
    if (!hostHas(feature))
      missing += (missing.empty() ? "needs " : ", ") + feature;
  return missing;
}

/// As the `target` option names it.
std::string processorOf(const Variant &variant) {
  return variant.cpu == "generic" && llvm::Triple(variant.triple).isAArch64() ? "aarch64"
                                                                              : variant.cpu;
}

/// The smaller, the better the code suits the device. Nothing if it does not run there.
std::optional<size_t> distance(const DeviceCode &code, const Device *device) {
  if (code.imageFormat != (device ? device->info().image_format : ""))
    return std::nullopt;
  if (!device || code.architecture.empty() || code.architecture == device->info().architecture)
    return 0;
  const std::string older = std::string(" ") + device->info().older_architectures + " ";
  const size_t at = older.find(" " + code.architecture + " ");
  return at == std::string::npos ? std::nullopt : std::optional(at + 1);
}

bool isBetter(const Variant &one, const Variant &other, const Device *device) {
  return std::pair(distance(one.device, device), other.features.size()) <
         std::pair(distance(other.device, device), one.features.size());
}

[[noreturn]] void refuseDevice(const std::vector<Variant> &variants, const Device *device) {
  std::string targets;
  for (const Variant &variant : variants) {
    const DeviceCode &code = variant.device;
    targets += targets.empty() ? "" : ", ";
    targets += code.imageFormat.empty() ? "cpu:" + processorOf(variant)
                                        : targetName(code.imageFormat, code.architecture);
  }
  std::string wanted =
      device ? std::string(device->name) + ", whose target is " + device->target() : "the CPU";
  throw Error(RT_ERROR_ARTIFACT,
              "the module has no code for " + wanted + "; it was compiled for " + targets);
}

} // namespace

const std::string &hostCpuName() {
  static const auto *const name = new std::string(llvm::sys::getHostCPUName());
  return *name;
}

size_t chooseVariant(const std::vector<Variant> &variants, const Device *device) {
  std::optional<size_t> best;
  std::string obstacles;
  for (size_t i = 0; i < variants.size(); ++i) {
    if (!distance(variants[i].device, device))
      continue;
    if (std::string obstacle = obstacleTo(variants[i]); !obstacle.empty())
      obstacles += "its code for " + processorOf(variants[i]) + " " + obstacle + "; ";
    else if (!best || isBetter(variants[i], variants[*best], device))
      best = i;
  }
  if (!best && obstacles.empty())
    refuseDevice(variants, device);
  if (!best)
    throw Error(RT_ERROR_ARTIFACT, "this CPU (" + hostCpuName() + ") cannot run the module: " +
                                       obstacles + "compile it for a target that this CPU has");
  return *best;
}

} // namespace rt
