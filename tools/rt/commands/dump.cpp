// rt dump
#include "commands/commands.h"
#include "io/console.h"
#include "io/files.h"
#include "io/json.h"
#include "program/program.h"

namespace rt::cli {

void dumpStage(const Invocation &invocation) {
  Program program(invocation);
  program.requireSource(invocation.command);
  std::string text = program.dump(invocation.stage);
  if (!text.ends_with('\n'))
    text += '\n';
  json::Members report{{"after", json::text(invocation.stage)}};
  if (!invocation.outputs.empty()) {
    writeFile(invocation.outputs.front(), text);
    report.emplace_back("file", json::text(invocation.outputs.front()));
  } else if (invocation.json) {
    report.emplace_back("text", json::text(text));
  } else {
    writeFile("-", text);
  }
  if (invocation.json)
    printJson(json::object(report));
}

} // namespace rt::cli
