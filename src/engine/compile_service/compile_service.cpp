#include "engine/compile_service/compile_service.h"

#include "artifact/compile_protocol.h"
#include "artifact/format.h"
#include "engine/compile_service/build_id.h"
#include "engine/compile_service/cache_key.h"
#include "engine/compile_service/disk_cache.h"
#include "engine/compile_service/in_process.h"
#include "engine/compile_service/installation.h"
#include "engine/compile_service/worker_pool.h"
#include "support/error.h"
#include "support/text.h"

namespace rt {
namespace {

void checkSize(const std::string &name, std::string_view text, uint64_t limit) {
  if (text.size() > limit)
    throw Error(RT_ERROR_LIMIT,
                name + " is larger than max_source_size (" + formatSize(limit) + ")");
}

void checkRequest(const CompileRequest &request) {
  const Options &options = request.options;
  checkSize(options.sourceName, request.source, options.maxSourceSize);
  checkSize(options.scheduleName, options.schedule, options.maxSourceSize);
  if (request.source.starts_with(format::kMagic))
    throw Error(RT_ERROR_COMPILE, options.sourceName + " is not MLIR but a .rtm module, which must "
                                                       "be loaded rather than compiled");
  if (request.source.starts_with('\x08'))
    throw Error(RT_ERROR_COMPILE, options.sourceName + " is not MLIR. If it is an ONNX model, make "
                                                       "a .rtm file of it with 'rt compile'");
}

/// Whoever asks for a dump, for times or for a reproducer wants the compiler to run.
bool mayUseCache(const CompileRequest &request) {
  const Options &options = request.options;
  return options.cache && request.dumpAfter.empty() && !options.timePasses &&
         options.reproducer.empty();
}

} // namespace

CompileService::CompileService() : workers_(std::make_unique<WorkerPool>()) {}

CompileService::~CompileService() = default;

CompileReply CompileService::run(const CompileRequest &request) {
  return protocol::replyOrError([&] {
    checkRequest(request);
    CompilerLibrary library = findCompilerLibrary();
    return mayUseCache(request) ? compileThroughCache(library, request) : compile(library, request);
  });
}

CompileReply CompileService::compile(const CompilerLibrary &library,
                                     const CompileRequest &request) {
  return request.options.isolation == "none" ? compileInProcess(library, request)
                                             : workers_->compile(library, request);
}

CompileReply CompileService::compileThroughCache(const CompilerLibrary &library,
                                                 const CompileRequest &request) {
  const DiskCache cache(request.options);
  const std::string key = cacheKey(request, library.buildId);
  if (std::optional<CompileReply> hit = cache.find(key))
    return std::move(*hit);

  CompileReply reply = compile(library, request);
  if (reply.code == RT_OK && reply.cacheable && readBuildId(library.path) == library.buildId)
    cache.store(key, reply.output);
  if (!cache.warning().empty() && !warnedOfCache_.exchange(true))
    reply.warnings.push_back(cache.warning());
  return reply;
}

} // namespace rt
