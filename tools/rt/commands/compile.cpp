// rt compile
#include "commands/commands.h"
#include "io/console.h"
#include "io/files.h"
#include "io/json.h"
#include "program/program.h"

#include <exception>

namespace rt::cli {

void compileToFile(const Invocation &invocation) {
  Program program(invocation);
  program.requireSource(invocation.command);
  // Not loaded, because it may be for another machine, or import what only its user has.
  Handle<rt_module> module = program.build({{"load", "false"}}, printMessage);
  program.dropFile();

  struct Output {
    const std::string &path;
    size_t size;
    std::exception_ptr failure;
  } output{invocation.outputs.front(), 0, nullptr};
  // Written from within the callback, which saves a copy of the weights.
  auto write = [](void *userData, const char *bytes, size_t size) {
    auto &[path, written, failure] = *static_cast<Output *>(userData);
    written = size;
    try {
      writeFile(path, {bytes, size});
    } catch (...) {
      failure = std::current_exception();
    }
  };
  throwIfError(rt_module_save(module.get(), write, &output));
  if (output.failure)
    std::rethrow_exception(output.failure);
  if (invocation.json)
    printJson(
        json::object({{"file", json::text(output.path)}, {"bytes", std::to_string(output.size)}}));
}

} // namespace rt::cli
