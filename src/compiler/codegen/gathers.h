// Vectorizes bodies that load by computed indices, as a lookup of embeddings does, where the lanes
// read one element or neighbouring ones.
#pragma once

#include "compiler/codegen/emitter.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace rt::codegen {

/// How a value differs from one lane to the next.
enum class Spread : uint8_t { Uniform, Consecutive, Varying };

/// Whether `op` does the same to a vector as to each of its lanes, and cannot fail.
bool hasVectorForm(mlir::Operation &op);

class Spreads {
public:
  /// `ofLeaf` gives the spread of the body's arguments and of its `linalg.index` results. Nothing
  /// if an op without a vector form would differ between lanes in another way than a load of
  /// neighbours.
  static std::optional<Spreads> analyze(mlir::linalg::GenericOp op,
                                        llvm::function_ref<Spread(mlir::Value)> ofLeaf);

  Spread of(mlir::Value value) const { return spreads_.lookup(value); }
  bool isUniform(mlir::Operation &op) const;

  /// Checks and loads a run of neighbours. `firstLane` gives the value of each operand there.
  mlir::Value loadRun(Emitter &emit, mlir::memref::LoadOp op, const Lanes &lanes,
                      llvm::function_ref<mlir::Value(mlir::Value)> firstLane) const;

private:
  /// What comes from outside the body is in no entry, and uniform.
  llvm::DenseMap<mlir::Value, Spread> spreads_;
};

} // namespace rt::codegen
