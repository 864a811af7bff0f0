// Reductions whose lanes lie along the steps: row sums and matrix-vector products.

#include "compiler/codegen/memory_ops.h"
#include "compiler/cpu/reduction_parts.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace rt::codegen::cpu {
namespace {

class RowReducer : Reduction {
public:
  explicit RowReducer(const Reduction &reduction) : Reduction(reduction) {}

  void run() {
    if (outputs.empty())
      mergeAndFinish(nest, reduceRows(nest, 1).front());
    else
      emitRows();
  }

private:
  /// Steps one of the chains that lie side by side in `all`.
  void stepChain(Values &all, int64_t chain, const Point &point) {
    size_t results = formula.combiners().size();
    MutableArrayRef<Value> current = MutableArrayRef(all).slice(chain * results, results);
    Values next = formula.step(point, Values(ArrayRef<Value>(current)));
    for (auto [accumulator, value] : llvm::zip_equal(current, next))
      accumulator = point.lanes.full() ? value
                                       : arith::SelectOp::create(emit, maskOf(emit, point.lanes),
                                                                 value, accumulator);
  }

  /// Steps through one run of the innermost loop, for `rows` outputs with `chains` chains each.
  Values stepRun(const LoopNest &run, int64_t rows, int64_t chains, const Values &carried) {
    unsigned along = steps.back();
    auto stepRows = [&](Values &all, int64_t chain, const Index &i, const Lanes &lanes) {
      LoopNest at = run.at(along, i);
      for (int64_t row = 0; row < rows; ++row)
        stepChain(all, row * chains + chain,
                  {rows == 1 ? at : at.at(outputs.back(), row), along, lanes});
    };
    int64_t wide = width * chains;
    Index wideEnd = chains == 1 ? 0 : run.extents[along] / wide * wide;
    Values values = emit.loop(0, wideEnd, wide, carried, [&](const Index &i, Values all) {
      for (int64_t chain = 0; chain < chains; ++chain)
        stepRows(all, chain, i + chain * width, width);
      return all;
    });
    return emit.vectorLoop(wideEnd, run.extents[along], width, values,
                           [&](const Index &i, const Lanes &lanes, Values all) {
                             stepRows(all, 0, i, lanes);
                             return all;
                           });
  }

  /// The scalar totals of `rows` neighbouring outputs.
  SmallVector<Values> reduceRows(const LoopNest &box, int64_t rows) {
    double vectors = box.extents[steps.back()].estimate() / static_cast<double>(width);
    int64_t chains = vectors < 4 ? 1 : vectors < 16 || rows > 1 || !shortBody ? 2 : kChains;
    Values all;
    for (int64_t chain = 0; chain < rows * chains; ++chain)
      llvm::append_range(all, formula.identities(width));
    all = forEachPoint(emit, box, ArrayRef(steps).drop_back(), all,
                       [&](const LoopNest &run, const Values &current) {
                         return stepRun(run, rows, chains, current);
                       });

    size_t results = formula.combiners().size();
    SmallVector<Values> totals;
    for (int64_t row = 0; row < rows; ++row) {
      ArrayRef<Value> own = ArrayRef(all).drop_front(row * chains * results);
      Values total(own.take_front(results));
      for (int64_t chain = 1; chain < chains; ++chain)
        total = formula.merge(total, own.slice(chain * results, results));
      for (auto [combiner, value] : llvm::zip_equal(formula.combiners(), total))
        value = combiner.mergeLanes(emit, value);
      totals.push_back(total);
    }
    return totals;
  }

  void emitRows() {
    unsigned across = outputs.back();
    // Rows that share an input, like the vector of a matrix-vector product, load it once.
    bool share =
        shortBody && llvm::any_of(formula.inputs(), [&](unsigned access) {
          return nest.stride(access, across).is(0) && !nest.stride(access, steps.back()).is(0);
        });
    int64_t together = share ? kChains : 1;
    forEachPart(outputsPerTask(), together, [&](const LoopNest &part) {
      forEachPoint(emit, part, ArrayRef(outputs).drop_back(), [&](const LoopNest &line) {
        auto emitFrom = [&](const Index &first, int64_t rows) {
          LoopNest at = line.at(across, first);
          for (auto [row, totals] : llvm::enumerate(reduceRows(at, rows)))
            mergeAndFinish(at.at(across, static_cast<int64_t>(row)), totals);
        };
        const Index &count = line.extents[across];
        Index whole = count / together * together;
        emit.loop(0, whole, together, [&](const Index &i) { emitFrom(i, together); });
        if (std::optional<int64_t> rest = (count - whole).known(); rest > 0)
          emitFrom(whole, *rest);
        else
          emit.loop(whole, count, 1, [&](const Index &i) { emitFrom(i, 1); });
      });
    });
  }
};

} // namespace

void reduceAlongSteps(const Reduction &reduction) { RowReducer(reduction).run(); }

} // namespace rt::codegen::cpu
