// Each emits the launches for one kind of kernel. Neighbouring threads touch neighbouring elements.
#pragma once

#include "compiler/codegen/generator.h"

namespace rt::codegen::grid {

void emitMap(Emitter &emit, const Formula &formula);
void emitReduction(Emitter &emit, const Formula &formula);
/// A kernel of several parts, such as a softmax: one workgroup for each row, in one launch.
void emitRows(const KernelBody &body);
/// Emits nothing, and says so, if a kernel of one part is no matrix product in disguise.
bool emitContraction(const KernelBody &body);
/// Emits nothing, and says so, if the kernel is no attention whose softmax may be online.
bool emitAttention(const KernelBody &body);

} // namespace rt::codegen::grid
