#include "engine/compile_service/cache_key.h"

#include "support/byte_codec.h"
#include "support/option_table.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/TargetParser/Host.h"

#include <algorithm>
#include <unistd.h>

namespace rt {
namespace {

/// All that the compiler asks of the machine. A home folder may be shared between unlike ones.
std::string describeHostCpu() {
  std::vector<std::string> features;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    if (feature.second)
      features.emplace_back(feature.first());
  std::ranges::sort(features);

  ByteWriter out;
  out.write(llvm::sys::getProcessTriple());
  out.write(llvm::sys::getHostCPUName().str());
  out.write(features);
  for (int cache : {_SC_LEVEL1_DCACHE_SIZE, _SC_LEVEL2_CACHE_SIZE})
    out.write(sysconf(cache));
  return out.take();
}

} // namespace

std::string cacheKey(const CompileRequest &request, std::string_view compilerBuildId) {
  static const std::string *const hostCpu = new std::string(describeHostCpu());
  ByteWriter settings;
  settings.write(compilerBuildId);
  settings.write(*hostCpu);
  for (const OptionRow &row : optionTable())
    if (row.shapesOutput)
      std::visit([&](auto member) { settings.write(request.options.*member); }, row.member);

  llvm::BLAKE3 hash;
  hash.update(settings.take());
  hash.update(llvm::StringRef(request.source));
  return llvm::toHex(hash.final<kCacheKeyLength / 2>(), /*LowerCase=*/true);
}

} // namespace rt
