// An output is reduced by a whole workgroup if its steps are contiguous in memory, and otherwise by
// one thread. Few long reductions are first split into parts, which a second launch merges.

#include "compiler/codegen/memory_ops.h"
#include "compiler/gpu/kernels.h"
#include "compiler/gpu/workgroup.h"

using namespace mlir;

namespace rt::codegen::grid {
namespace {

/// The widest subgroup of any GPU.
constexpr int64_t kSmallestWorkgroup = 64;
/// About what keeps a large GPU busy.
constexpr int64_t kThreadsWanted = int64_t{1} << 17;
constexpr int64_t kStepsPerThread = 32;
constexpr int64_t kMaxSharedRowBytes = int64_t{32} << 10;

int64_t threadsFor(const Index &steps) {
  auto quarter = static_cast<uint64_t>(std::min(steps.estimate(), 1e6) / 4);
  return std::clamp(static_cast<int64_t>(llvm::bit_ceil(quarter)), kSmallestWorkgroup,
                    kWorkgroupThreads);
}

/// Steps from `begin` to `end` of the flattened reduction loops, from the identities.
Values reduceRange(Emitter &emit, const Formula &formula, const LoopNest &output,
                   ArrayRef<unsigned> steps, const Index &begin, const Index &end, int64_t stride) {
  return emit.loop(
      begin, end, stride, formula.identities(1),
      [&](const Index &i, const Values &sums) { return formula.step(output.at(steps, i), sums); });
}

/// Calls `finish` on the first thread with the totals of all.
void mergeThreads(Emitter &emit, const Formula &formula, Workgroup &workgroup, Values sums,
                  function_ref<void(const Values &)> finish) {
  for (auto [combiner, sum] : llvm::zip_equal(formula.combiners(), sums))
    sum = workgroup.mergeAll(combiner, sum);
  emit.ifLess(workgroup.thread(), 1, [&] { finish(sums); });
}

void reduceInOrder(Emitter &emit, const Formula &formula, const LoopNest &output,
                   ArrayRef<unsigned> steps) {
  formula.finish(output, forEachPoint(emit, output, steps, formula.start(output),
                                      [&](const LoopNest &at, const Values &sums) {
                                        return formula.step(at, sums);
                                      }));
}

class ReductionEmitter {
public:
  ReductionEmitter(Emitter &emit, const Formula &formula)
      : emit_(emit), formula_(formula), nest_(formula.nest()) {
    std::tie(outputs_, steps_) = formula.arrangeReduction(nest_);
    outputCount_ = nest_.volume(outputs_);
    stepCount_ = nest_.volume(steps_);
    threads_ = isWorthAWorkgroup() ? threadsFor(stepCount_) : 1;
  }

  void emit() {
    Index parts = 1;
    if (formula_.combiners().size() == 1)
      parts = max(min(stepCount_ / (threads_ * kStepsPerThread),
                      min(kThreadsWanted / threads_ / outputCount_, kWorkgroupThreads * 2)),
                  1);
    if (parts.is(1) && threads_ == 1)
      return Workgroup::launchEach(emit_, outputCount_, [&](const Index &output) {
        reduceInOrder(emit_, formula_, nest_.at(outputs_, output), steps_);
      });
    if (parts.is(1))
      return emitParts(parts, {});
    emit_.withScratch(formula_.accumulatorTypes()[0], parts * outputCount_,
                      [&](const Pointer &partials) {
                        emitParts(parts, partials);
                        emit_.ifLess(1, parts, [&] { emitMerge(parts, partials); });
                      });
  }

private:
  bool isWorthAWorkgroup() const {
    if (formula_.combiners().empty() || steps_.empty() || stepCount_.estimate() < kStepsPerThread)
      return false;
    if (outputs_.empty())
      return true;
    unsigned input = formula_.largestInput(formula_.nest());
    double acrossOutputs = nest_.distance(input, outputs_.back());
    return acrossOutputs > 2 && nest_.distance(input, steps_.back()) < acrossOutputs;
  }

  /// Reduces each of `count` items with `threads_` threads, which `reduce` tells apart by number.
  void forEachItem(const Index &count, function_ref<Values(const Index &, const Index &)> reduce,
                   function_ref<void(const Index &, const Values &)> finish) {
    if (threads_ == 1)
      return Workgroup::launchEach(emit_, count,
                                   [&](const Index &item) { finish(item, reduce(item, 0)); });
    Workgroup::launch(emit_, count, threads_, [&](Workgroup &workgroup, const Index &item) {
      mergeThreads(emit_, formula_, workgroup, reduce(item, workgroup.thread()),
                   [&](const Values &totals) { finish(item, totals); });
    });
  }

  void finishOutput(const Index &output, const Values &totals) {
    formula_.mergeAndFinish(nest_.at(outputs_, output), totals);
  }

  void emitParts(const Index &parts, const Pointer &partials) {
    Index length = parts.is(1) ? stepCount_ : roundUp(ceilDiv(stepCount_, parts), threads_);
    forEachItem(
        parts * outputCount_,
        [&](const Index &item, const Index &thread) {
          Index part = parts.is(1) ? 0 : item / outputCount_;
          return reduceRange(emit_, formula_, nest_.at(outputs_, item - part * outputCount_),
                             steps_, part * length + thread, min((part + 1) * length, stepCount_),
                             threads_);
        },
        [&](const Index &item, const Values &totals) {
          emit_.ifLess(1, parts, [&] { store(emit_, totals[0], partials + item); });
          emit_.ifLess(parts, 2, [&] { finishOutput(item, totals); });
        });
  }

  void emitMerge(const Index &parts, const Pointer &partials) {
    forEachItem(
        outputCount_,
        [&](const Index &output, const Index &thread) {
          return emit_.loop(thread, parts, threads_, formula_.identities(1),
                            [&](const Index &part, const Values &sum) {
                              return formula_.merge(
                                  sum, load(emit_, partials + (part * outputCount_ + output)));
                            });
        },
        [&](const Index &output, const Values &totals) { finishOutput(output, totals); });
  }

  Emitter &emit_;
  const Formula &formula_;
  LoopNest nest_;
  Loops outputs_, steps_;
  Index outputCount_, stepCount_;
  int64_t threads_;
};

/// One part of a kernel, on one row.
void emitRowPart(Emitter &emit, const Formula &formula, Workgroup &workgroup, LoopNest row) {
  auto [outputs, steps] = formula.arrangeReduction(row);
  if (outputs.empty() && !formula.combiners().empty()) {
    Values sums = reduceRange(emit, formula, row, steps, workgroup.thread(), row.volume(steps),
                              workgroup.threads());
    return mergeThreads(emit, formula, workgroup, sums,
                        [&](const Values &totals) { formula.mergeAndFinish(row, totals); });
  }
  emit.loop(workgroup.thread(), row.volume(outputs), workgroup.threads(), [&](const Index &output) {
    if (llvm::is_contained(row.reduces, true))
      return reduceInOrder(emit, formula, row.at(outputs, output), steps);
    formula.map(row.at(outputs, output));
  });
}

/// `spilled` has room in device memory for the temporaries that are not to be in the workgroup's.
void launchRows(const KernelBody &body, const DenseMap<Value, Pointer> &spilled) {
  Emitter &emit = body.emit;
  const LoopNest &first = body.parts.front().nest();
  Workgroup::launch(emit, first.volume(body.rowLoops(0)), threadsFor(body.rowLength()),
                    [&](Workgroup &workgroup, const Index &row) {
                      DenseMap<Value, Pointer> rooms;
                      for (Value temporary : body.temporaries) {
                        Index size = body.rowSizeOf(temporary);
                        rooms[temporary] =
                            spilled.contains(temporary)
                                ? spilled.at(temporary) + row * size
                                : workgroup.share(getElementTypeOrSelf(temporary), *size.known());
                      }
                      for (auto [number, part] : llvm::enumerate(body.parts)) {
                        LoopNest nest = part.nest().at(body.rowLoops(number), row);
                        part.placeTemporaries(nest, rooms);
                        if (number > 0)
                          workgroup.barrier();
                        emitRowPart(emit, part, workgroup, nest);
                      }
                    });
}

void placeTemporaries(const KernelBody &body, ArrayRef<Value> rest, int64_t freeBytes,
                      DenseMap<Value, Pointer> &spilled) {
  if (rest.empty())
    return launchRows(body, spilled);
  Type element = getElementTypeOrSelf(rest.front());
  Index size = body.rowSizeOf(rest.front());
  if (size.known() > 0 && size.known() <= freeBytes / bytesOf(element))
    return placeTemporaries(body, rest.drop_front(), freeBytes - *size.known() * bytesOf(element),
                            spilled);
  Index rows = body.parts.front().nest().volume(body.rowLoops(0));
  body.emit.withScratch(element, rows * size, [&](const Pointer &room) {
    spilled[rest.front()] = room;
    placeTemporaries(body, rest.drop_front(), freeBytes, spilled);
  });
}

} // namespace

void emitReduction(Emitter &emit, const Formula &formula) {
  ReductionEmitter(emit, formula).emit();
}

void emitRows(const KernelBody &body) {
  DenseMap<Value, Pointer> spilled;
  placeTemporaries(body, body.temporaries, kMaxSharedRowBytes, spilled);
}

} // namespace rt::codegen::grid
