#include "compiler/driver/cpu_target.h"

#include "compiler/driver/session.h"

#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"

#include <mutex>
#include <unistd.h>

using namespace mlir;

namespace rt {
namespace {

/// Whether the code generator picks this x86 feature's instructions by itself. The rest (xsave,
/// rdseed, sha...) must not keep an artifact from a machine, or a hypervisor, that lacks them.
bool isUsedByX86CodeGenerator(StringRef feature) {
  return feature.starts_with("avx") || feature.starts_with("sse") ||
         llvm::is_contained({"ssse3", "fma",       "fma4",   "xop",   "f16c", "bmi",  "bmi2",
                             "tbm",   "lzcnt",     "popcnt", "movbe", "cx16", "gfni", "egpr",
                             "ndd",   "push2pop2", "ppx",    "ccmp",  "cf",   "nf",   "zu"},
                            feature);
}

std::vector<std::string> neededFeatures(const llvm::MCSubtargetInfo &subtarget) {
  static const llvm::StringMap<bool> detectable = llvm::sys::getHostCPUFeatures();
  bool isX86 = subtarget.getTargetTriple().isX86();
  std::vector<std::string> names;
  for (const llvm::SubtargetFeatureKV &feature : subtarget.getEnabledProcessorFeatures())
    if (detectable.contains(feature.Key) && (!isX86 || isUsedByX86CodeGenerator(feature.Key)))
      names.emplace_back(feature.Key);
  return names;
}

std::string hostFeatures() {
  std::vector<std::string> flags;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    flags.push_back((feature.getValue() ? "+" : "-") + feature.getKey().str());
  llvm::sort(flags);
  return llvm::join(flags, ",");
}

CpuModel modelOf(const llvm::Triple &triple, ArrayRef<std::string> features) {
  auto has = [&](StringRef feature) { return llvm::is_contained(features, feature); };
  CpuModel model;
  model.hasFma = has("fma") || triple.isAArch64();
  model.hasMasks = has("avx512bw");
  model.hasWordDot = has("avx512f") ? has("avx512bw") : has("avx") ? has("avx2") : triple.isX86();
  model.hasByteDot = has("avx512f") ? has("avx512vnni") : has("avxvnni");
  model.hasBf16Dot = has("avx512bf16");
  if (has("avx512f")) {
    model.vectorBytes = 64;
    model.l2Bytes = int64_t{1} << 20;
  } else if (has("avx")) {
    model.vectorBytes = 32;
  }
  if (has("avx512f") || triple.isAArch64())
    model.vectorRegisters = 32;
  return model;
}

void detectCaches(CpuModel &model) {
#ifdef _SC_LEVEL1_DCACHE_SIZE
  if (long bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0)
    model.l1Bytes = bytes;
  if (long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0)
    model.l2Bytes = bytes;
#endif
}

/// LLVM only warns of a name that it does not know, on stderr, and dies on a 32-bit one.
bool isProcessor(const llvm::Target &backend, const llvm::Triple &triple, StringRef cpu) {
  auto describe = [&](StringRef name) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(backend.createMCSubtargetInfo(triple, name, ""));
  };
  return describe("")->isCPUStringValid(cpu) &&
         (!triple.isX86() || describe(cpu)->checkFeatures("+64bit"));
}

llvm::CodeGenOptLevel codeGenLevel(int64_t optLevel) {
  return llvm::CodeGenOpt::getLevel(static_cast<int>(optLevel))
      .value_or(llvm::CodeGenOptLevel::Aggressive);
}

} // namespace

FailureOr<CpuTarget> createCpuTarget(Session &session, StringRef name) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    llvm::InitializeNativeTargetAsmParser();
  });

  llvm::Triple triple(llvm::sys::getProcessTriple());
  std::string error;
  const llvm::Target *backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (!backend)
    return session.fail(error, RT_ERROR_UNAVAILABLE);

  bool isHost = name == "cpu" || name == "cpu:native";
  auto [kind, cpu] = name.split(':');
  if (!isHost && (kind != "cpu" || !isProcessor(*backend, triple, cpu)))
    return session.fail("unknown target '" + name +
                            "': expected cpu, or cpu: and LLVM's name for a processor, such as "
                            "cpu:x86-64-v3, cpu:x86-64-v4 or cpu:znver3",
                        RT_ERROR_INVALID_ARGUMENT);

  llvm::TargetOptions options;
  // Fuses llvm.fmuladd, which vector.fma becomes, and never a separate multiply and add.
  options.AllowFPOpFusion = llvm::FPOpFusion::Standard;
  options.UseInitArray = true;
  CpuTarget target;
  target.machine.reset(backend->createTargetMachine(
      triple, isHost ? llvm::sys::getHostCPUName() : cpu, isHost ? hostFeatures() : "", options,
      llvm::Reloc::PIC_, llvm::CodeModel::Small, codeGenLevel(session.options().optLevel)));
  target.features = neededFeatures(*target.machine->getMCSubtargetInfo());
  target.model = modelOf(triple, target.features);
  if (isHost)
    detectCaches(target.model);
  return target;
}

FailureOr<CpuTarget> createBaselineTarget(Session &session) {
  bool isX86 = llvm::Triple(llvm::sys::getProcessTriple()).isX86();
  return createCpuTarget(session, isX86 ? "cpu:x86-64" : "cpu:generic");
}

} // namespace rt
