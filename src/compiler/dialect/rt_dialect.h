#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace rt::ir {

struct FailureResource : mlir::SideEffects::Resource::Base<FailureResource> {
  llvm::StringRef getName() final { return "rt.failure"; }
};

} // namespace rt::ir

#include "rt_dialect.h.inc"
#define GET_OP_CLASSES
#include "rt_ops.h.inc"
