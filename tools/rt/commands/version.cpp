// rt --version
#include "commands/commands.h"
#include "io/console.h"
#include "io/json.h"
#include "runtime/runtime.h"

namespace rt::cli {

void printVersion(const Invocation &invocation) {
  if (invocation.json)
    printJson(json::object(
        {{"version", json::text(rt_version())}, {"mlir_version", json::text(rt_mlir_version())}}));
  else
    printLine(std::string("rt ") + rt_version() + " (MLIR " + rt_mlir_version() + ")");
}

} // namespace rt::cli
