#pragma once

#include "compiler/codegen/formula.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace rt::codegen::grid {

inline constexpr int64_t kWorkgroupThreads = 256;

/// The sum of the steps for the bits that are set in `number`. Its higher bits do not count.
Index spread(const Index &number, llvm::ArrayRef<int64_t> steps);

/// One workgroup of a launch, as one of its threads sees it.
class Workgroup {
public:
  using Body = llvm::function_ref<void(Workgroup &, const Index &number)>;

  /// Emits a launch that runs `body` for each of `count` workgroups, however many that is.
  /// `threads` is a multiple of the subgroup size.
  static void launch(Emitter &emit, const Index &count, int64_t threads, Body body);
  /// The same, but with as many launches as it takes for no workgroup to do several turns. A loop
  /// around a large body would keep the invariants of all its parts in registers.
  static void launchOnce(Emitter &emit, const Index &count, int64_t threads, Body body);
  /// Emits a launch with one thread for each of `count` items.
  static void launchEach(Emitter &emit, const Index &count, Emitter::Body body);

  const Index &thread() const { return thread_; }
  int64_t threads() const { return threads_; }

  /// Memory that the workgroup's threads share.
  Pointer share(mlir::Type element, int64_t count);
  /// The same, to be divided by `partOf`. It is aligned for any access.
  Pointer shareBytes(int64_t count);
  Pointer partOf(const Pointer &bytes, int64_t first, int64_t count, mlir::Type element);
  void barrier();
  /// The value in the subgroup's lane whose number differs from this one's in these bits.
  mlir::Value exchange(mlir::Value value, int64_t bits);
  mlir::Value readLane(mlir::Value value, const Index &lane);
  /// Merges an accumulator of every thread. Only the first thread gets the total.
  mlir::Value mergeAll(const Combiner &combiner, mlir::Value accumulator);

private:
  Workgroup(Emitter &emit, mlir::gpu::LaunchOp launch, int64_t threads);
  /// `body` gets the workgroup's position in the grid.
  static void launchGrid(Emitter &emit, const Index &count, int64_t threads, Body body);

  Emitter &emit_;
  mlir::gpu::LaunchOp launch_;
  int64_t threads_;
  Index thread_;
  bool synchronizes_ = false;
};

} // namespace rt::codegen::grid
