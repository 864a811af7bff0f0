#include "compiler/driver/parse.h"

#include "compiler/driver/schedule_syntax.h"
#include "compiler/driver/session.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

namespace rt {

LogicalResult checkSourceSize(Session &session, StringRef name, uint64_t bytes) {
  if (bytes <= session.options().maxSourceSize)
    return success();
  return session.fail(name + " has " + Twine(bytes) + " bytes, more than max_source_size (" +
                          Twine(session.options().maxSourceSize) + ")",
                      RT_ERROR_LIMIT);
}

FailureOr<ParsedFile> parseFile(Session &session, StringRef name, StringRef contents) {
  session.diagnostics().addSource(name, contents);
  ParsedFile file;
  file.payload =
      parseSourceString<ModuleOp>(contents, ParserConfig(session.context(), false), name);
  if (!file.payload)
    return failure();
  file.schedule = splitOffSchedule(*file.payload);
  if (failed(verify(*file.payload)) || (file.schedule && failed(repairSchedule(*file.schedule))))
    return failure();
  return file;
}

} // namespace rt
