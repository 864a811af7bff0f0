// A context serves many small compiles, so what is slow to set up is kept with it.
#pragma once

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectInterface.h"

namespace rt {

/// A dialect's interfaces are the one place in a context that takes objects of ours.
template <typename T>
struct ContextSlot : mlir::DialectInterface::Base<ContextSlot<T>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ContextSlot)
  explicit ContextSlot(mlir::Dialect *dialect)
      : mlir::DialectInterface::Base<ContextSlot>(dialect), value(dialect->getContext()) {}
  T value;
};

/// The context's one `T`, made from the context on first use. It must hold nothing of any compile.
template <typename T>
T &perContext(mlir::MLIRContext *context) {
  auto *dialect = context->getLoadedDialect<mlir::BuiltinDialect>();
  if (auto *slot = dialect->getRegisteredInterface<ContextSlot<T>>())
    return slot->value;
  return dialect->addInterface<ContextSlot<T>>().value;
}

} // namespace rt
