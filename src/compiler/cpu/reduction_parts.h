// What the ways of running a reduction share, and the ways themselves.
#pragma once

#include "compiler/cpu/pointwise.h"

namespace rt::codegen::cpu {

/// Independent accumulators that hide the latency of a short body.
inline constexpr int64_t kChains = 4;

/// A reduction, or a share of its steps, with its loops in the order that they run in.
struct Reduction {
  Reduction(Emitter &emit, const Formula &formula, LoopNest nest, Threading threading);

  Values start(const Point &point) const;
  void finish(const Point &point, const Values &accumulators) const;
  /// The same for accumulators that began at the combiners' identities.
  void mergeAndFinish(const Point &point, const Values &accumulators) const;

  double cyclesPerStep() const { return formula.cyclesPerStep() / static_cast<double>(width); }
  Index outputsPerTask() const { return pointsPerTask(nest.volume(steps) + 1, cyclesPerStep()); }
  /// Shares the outputs among threads, about `count` at a time.
  void forEachPart(const Index &count, int64_t granule,
                   llvm::function_ref<void(const LoopNest &)> body) const;

  Emitter &emit;
  const Formula &formula;
  LoopNest nest;
  Threading threading;
  /// The access that should be walked in memory order.
  unsigned input;
  int64_t width;
  bool shortBody;
  Loops outputs;
  Loops steps;
  /// For a share of the steps: the accesses that take its accumulators.
  llvm::SmallVector<unsigned> partials;
};

/// Each lane has an output of its own. It takes any body.
void reduceAcrossOutputs(const Reduction &reduction);
/// Each lane has a partial result, and they are merged at the end. It needs combiners.
void reduceAlongSteps(const Reduction &reduction);

/// Whether most steps are likely to change no accumulator, as in an argmax.
bool isSearch(const Reduction &reduction);
/// Tries a vector of steps at once, and runs them in order only if one changes something.
void reduceAsSearch(const Reduction &reduction);

} // namespace rt::codegen::cpu
