#include "compiler/codegen/generator.h"

using namespace mlir;

namespace rt::codegen {

Index KernelBody::rowSizeOf(Value temporary) const {
  for (auto [number, part] : llvm::enumerate(parts))
    for (unsigned access = 0; access < part.nest().accesses.size(); ++access)
      if (part.bufferOf(access) == temporary)
        return part.nest().stride(access, rowLoops(number).back());
  llvm_unreachable("a part writes each temporary");
}

Index KernelBody::rowLength() const {
  Index longest = 1;
  for (auto [number, part] : llvm::enumerate(parts)) {
    LoopNest row = part.nest().at(rowLoops(number), 0);
    longest = max(longest, row.volume(row.parallelLoops()) * row.volume(row.reductionLoops()));
  }
  return longest;
}

} // namespace rt::codegen
