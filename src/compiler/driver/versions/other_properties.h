#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"

namespace rt {

/// While it lives, the context reads ops from bytecode as another major version of MLIR wrote them.
///
/// Bytecode stores an op's own attributes by position, with no names, so an op that gains one
/// cannot be read by any other version.
class OtherProperties {
public:
  OtherProperties(mlir::MLIRContext &context, unsigned version);
  ~OtherProperties();
  OtherProperties(const OtherProperties &) = delete;
  OtherProperties &operator=(const OtherProperties &) = delete;

private:
  using Table = mlir::BytecodeOpInterface::Concept;
  llvm::SmallVector<std::pair<Table *, decltype(Table::readProperties)>> originals_;
};

} // namespace rt
