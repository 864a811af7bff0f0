// rt compile and rt dump
#include "commands.h"
#include "files.h"
#include "program.h"

namespace rt::cli {

void compileToFile(const Invocation &invocation) {
  Program program(invocation);
  program.requireSource(invocation.command);
  // Not loaded, because it may be for another machine, or import what only its user has.
  Handle<rt_module> module = program.build({{"load", "false"}}, printMessage);
  std::string bytes;
  throwIfError(rt_module_save(module.get(), appendText, &bytes));
  writeFile(invocation.outputs.front(), bytes);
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
