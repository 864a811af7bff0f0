// The commands. Each throws a Failure if it cannot do its work.
#pragma once

#include "failure.h"
#include "invocation.h"

namespace rt::cli {

void runFunction(const Invocation &invocation);
void benchFunction(const Invocation &invocation);
void compileToFile(const Invocation &invocation);
void dumpStage(const Invocation &invocation);
void listFunctions(const Invocation &invocation);
void listDevices(const Invocation &invocation);
void printVersion(const Invocation &invocation);
/// The verdict is printed, and returned.
Exit checkAgainstReference(const Invocation &invocation);

} // namespace rt::cli
