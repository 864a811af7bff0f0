#pragma once

#include "artifact/artifact.h"

#include <string>
#include <vector>

namespace rt {

class Device;

/// By LLVM's name: "znver3".
const std::string &hostCpuName();

/// The position of the most capable variant that this machine can run on `device`, which is null
/// for the CPU. If there is none, throws an Error that says what each lacks.
size_t chooseVariant(const std::vector<Variant> &variants, const Device *device = nullptr);

} // namespace rt
