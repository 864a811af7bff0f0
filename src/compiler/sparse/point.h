// What a kernel does at each site: it reads its inputs, and runs the body.
#pragma once

#include "compiler/sparse/walker.h"

namespace rt::sparse {

/// Where a tensor's element is at a site.
struct Access {
  Pointer start;
  /// The pattern whose position counts, or -1.
  int pattern = -1;
  Index positionStride = 0;
  /// One for each loop.
  llvm::SmallVector<Index> strides{};
};

class Evaluator {
public:
  Evaluator(const Plan &plan, Callee &kernel, Walker &walker);

  Access denseAccess(const Pointer &start, mlir::AffineMap map, const Sizes &sizes);
  /// Of values that have the dense levels `trailing` under each of the pattern's entries.
  Access levelAccess(const Pointer &start, int pattern, llvm::ArrayRef<unsigned> trailing);
  mlir::Value read(const Access &access, const Site &site);
  void write(const Access &access, const Site &site, mlir::Value value);

  /// What a sparse output's element starts as.
  mlir::Value firstValue(const Site &site);
  /// Runs the loops that remain once the output's element is known, from `start`. Only for
  /// a list does it tell whether any of them gave a value.
  Outcome accumulate(const Site &site, mlir::Value start);

private:
  Pointer placeOf(const Access &access, const Site &site);
  void prefetchRows(unsigned loop, const Site &site);
  Index laneStrideOf(const Access &access, const Site &site) const;
  mlir::Value laneOffsets(const Site &site, const Index &stride);
  mlir::Value indexAt(unsigned source, const Site &site);
  std::optional<Outcome> evaluate(const Site &site, mlir::Value running);
  std::optional<Outcome> evaluateEither(Site site, unsigned pattern, mlir::Value running);

  const Plan &plan_;
  Callee &kernel_;
  Emitter &emit_;
  Walker &walker_;
  llvm::DenseMap<mlir::Value, Access> inputs_;
};

// Each emits the kernel, and gives the op's result.
mlir::Value computeDense(Builder &builder, Plan &plan);
Tensor computeShared(Builder &builder, const Plan &plan);
Tensor computeListed(Builder &builder, const Plan &plan);

/// Gives the dense inputs their lanes' dimension last, where it saves a cache miss for each lane.
void transposeInputs(Builder &builder, Plan &plan);

} // namespace rt::sparse
