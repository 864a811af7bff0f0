#include "engine/compile_service/compile_service.h"

#include "artifact/compile_protocol.h"
#include "artifact/format.h"
#include "engine/compile_service/in_process.h"
#include "engine/compile_service/installation.h"
#include "engine/compile_service/worker_pool.h"
#include "support/error.h"
#include "support/text.h"

namespace rt {
namespace {

void checkSize(const std::string &name, const std::string &text, uint64_t limit) {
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
}

} // namespace

CompileService::CompileService() : workers_(std::make_unique<WorkerPool>()) {}

CompileService::~CompileService() = default;

CompileReply CompileService::run(const CompileRequest &request) {
  return protocol::replyOrError([&] {
    checkRequest(request);
    std::filesystem::path library = findCompilerLibrary();
    return request.options.isolation == "none" ? compileInProcess(library, request)
                                               : workers_->compile(library, request);
  });
}

} // namespace rt
