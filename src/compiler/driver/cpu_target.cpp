#include "compiler/driver/cpu_target.h"

#include "compiler/driver/session.h"
#include "compiler/per_context.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"

#include <map>
#include <mutex>
#include <unistd.h>

using namespace mlir;

namespace rt {
namespace {

/// Whether the code generator picks this x86 feature's instructions by itself. The rest (xsave,
/// rdseed, sha...) must not keep an artifact from a machine, or a hypervisor, that lacks them.
bool isUsedByX86CodeGenerator(StringRef feature) {
  if (feature.contains('-')) // a matter of tuning, as sse-unaligned-mem
    return false;
  return feature.starts_with("avx") || feature.starts_with("sse") ||
         llvm::is_contained({"ssse3", "fma",       "fma4",   "xop",   "f16c", "bmi",  "bmi2",
                             "tbm",   "lzcnt",     "popcnt", "movbe", "cx16", "gfni", "egpr",
                             "ndd",   "push2pop2", "ppx",    "ccmp",  "cf",   "nf",   "zu"},
                            feature);
}

bool isUsedByAArch64CodeGenerator(StringRef feature) {
  static const llvm::StringSet<> used{
#define RT_FEATURE(name, word, bits) name,
#include "artifact/aarch64_features.def"
#undef RT_FEATURE
  };
  return used.contains(feature);
}

/// Scalable vectors, and what is too new for the engine to ask Linux about.
constexpr StringLiteral kUnusedAArch64Features =
    "-sve,-sme,-cssc,-mops,-lse128,-rcpc3,-faminmax,-cmpbr,-fprcvt,-lsui,-lsfe";

std::vector<std::string> neededFeatures(const llvm::MCSubtargetInfo &subtarget) {
  bool isX86 = subtarget.getTargetTriple().isX86();
  std::vector<std::string> names;
  for (const llvm::SubtargetFeatureKV &feature : subtarget.getEnabledProcessorFeatures())
    if (isX86 ? isUsedByX86CodeGenerator(feature.Key) : isUsedByAArch64CodeGenerator(feature.Key))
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

struct Processor {
  llvm::Triple triple;
  std::string name;
  std::string features;
};

const llvm::Target &backendFor(const llvm::Triple &triple) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeAArch64AsmParser();
  });
  std::string error;
  const llvm::Target *backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (!backend)
    llvm::report_fatal_error(Twine(error));
  return *backend;
}

/// LLVM only warns of a name that it does not know, on stderr, and dies on a 32-bit one.
bool isProcessor(const llvm::Triple &triple, StringRef cpu) {
  auto describe = [&](StringRef name) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        backendFor(triple).createMCSubtargetInfo(triple, name, ""));
  };
  return describe("")->isCPUStringValid(cpu) &&
         (!triple.isX86() || describe(cpu)->checkFeatures("+64bit"));
}

bool namesHost(StringRef name) { return name == "cpu" || name == "cpu:native"; }

std::optional<Processor> findProcessor(StringRef name) {
  const llvm::Triple host(llvm::sys::getProcessTriple());
  if (namesHost(name))
    return Processor{host, llvm::sys::getHostCPUName().str(), hostFeatures()};
  if (!name.consume_front("cpu:"))
    return std::nullopt;
  const llvm::Triple other(host.isX86() ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu");
  if (name == "aarch64" || name == "arm64")
    return Processor{host.isAArch64() ? host : other, "generic", ""};
  for (const llvm::Triple &triple : {host, other})
    if (isProcessor(triple, name))
      return Processor{triple, name.str(), ""};
  return std::nullopt;
}

CpuTarget describeTarget(Processor processor, int64_t optLevel) {
  if (processor.triple.isAArch64())
    processor.features += (processor.features.empty() ? "" : ",") + kUnusedAArch64Features.str();
  llvm::TargetOptions options;
  // Fuses llvm.fmuladd, which vector.fma becomes, and never a separate multiply and add.
  options.AllowFPOpFusion = llvm::FPOpFusion::Standard;
  options.UseInitArray = true;
  std::unique_ptr<llvm::TargetMachine> machine(
      backendFor(processor.triple)
          .createTargetMachine(processor.triple, processor.name, processor.features, options,
                               llvm::Reloc::PIC_, llvm::CodeModel::Small,
                               llvm::CodeGenOpt::getLevel(static_cast<int>(optLevel))
                                   .value_or(llvm::CodeGenOptLevel::Aggressive)));
  CpuTarget target;
  target.features = neededFeatures(*machine->getMCSubtargetInfo());
  target.model = modelOf(processor.triple, target.features);
  target.emitter = std::make_shared<CodeEmitter>(std::move(machine));
  return target;
}

struct KnownTargets {
  explicit KnownTargets(MLIRContext *) {}
  std::map<std::pair<std::string, int64_t>, CpuTarget> byNameAndLevel;
};

} // namespace

FailureOr<CpuTarget> createCpuTarget(Session &session, StringRef name) {
  auto &known = perContext<KnownTargets>(session.context()).byNameAndLevel;
  const std::pair key(name.str(), session.options().optLevel);
  if (auto found = known.find(key); found != known.end())
    return found->second;

  std::optional<Processor> processor = findProcessor(name);
  if (!processor)
    return session.fail(
        "unknown target '" + name +
            "': expected cpu, cpu:aarch64, or cpu: and LLVM's name for a processor, such as "
            "cpu:x86-64-v3, cpu:znver3 or cpu:neoverse-n1",
        RT_ERROR_INVALID_ARGUMENT);
  CpuTarget target = describeTarget(std::move(*processor), session.options().optLevel);
  if (namesHost(name))
    detectCaches(target.model);
  return known[key] = std::move(target);
}

bool isCpuTarget(StringRef name) { return findProcessor(name).has_value(); }

FailureOr<CpuTarget> createBaselineTarget(Session &session) {
  bool isX86 = llvm::Triple(llvm::sys::getProcessTriple()).isX86();
  return createCpuTarget(session, isX86 ? "cpu:x86-64" : "cpu:aarch64");
}

} // namespace rt
