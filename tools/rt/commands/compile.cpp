// rt compile and rt dump
#include "commands/commands.h"
#include "io/files.h"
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
    std::exception_ptr failure;
  } output{invocation.outputs.front(), nullptr};
  // Written from within the callback, which saves a copy of the weights.
  auto write = [](void *userData, const char *bytes, size_t size) {
    auto &[path, failure] = *static_cast<Output *>(userData);
    try {
      writeFile(path, {bytes, size});
    } catch (...) {
      failure = std::current_exception();
    }
  };
  throwIfError(rt_module_save(module.get(), write, &output));
  if (output.failure)
    std::rethrow_exception(output.failure);
}

void dumpStage(const Invocation &invocation) {
  Program program(invocation);
  program.requireSource(invocation.command);
  std::string text = program.dump(invocation.stage);
  if (!text.ends_with('\n'))
    text += '\n';
  writeFile(invocation.outputs.empty() ? "-" : invocation.outputs.front(), text);
}

} // namespace rt::cli
