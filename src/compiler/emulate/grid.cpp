#include "compiler/emulate/grid.h"

#include "compiler/dialect/rt_dialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using rt::lower::Emitter;

namespace rt::emulate {
namespace {

/// As on every GPU.
constexpr int64_t kMaxThreads = 1024;

Value constant(Emitter &emit, int64_t value) { return arith::ConstantIndexOp::create(emit, value); }

/// Collects ranges that values must lie in, for one check.
class Ranges {
public:
  explicit Ranges(Emitter &emit) : emit_(emit), hold_(arith::ConstantIntOp::create(emit, 1, 1)) {}

  void expect(Value value, int64_t least, int64_t most) {
    Value above = emit_.createOrFold<arith::SubIOp>(value, constant(emit_, least));
    Value within = emit_.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ule, above,
                                                     constant(emit_, most - least));
    hold_ = emit_.createOrFold<arith::AndIOp>(within, hold_);
  }

  void check(const Twine &message, ArrayRef<Value> values) {
    if (!matchPattern(hold_, m_One()))
      ir::CheckOp::create(emit_, hold_, "cannot launch " + message.str(), values);
  }

private:
  Emitter &emit_;
  Value hold_;
};

Triple indicesOf(Emitter &emit, gpu::KernelDim3 values) {
  Triple indices = {values.x, values.y, values.z};
  for (Value &index : indices)
    if (!index.getType().isIndex())
      index = emit.createOrFold<arith::IndexCastOp>(emit.getIndexType(), index);
  return indices;
}

} // namespace

Grid Grid::checked(Emitter &emit, gpu::KernelDim3 counts, gpu::KernelDim3 sizes) {
  Value one = constant(emit, 1);
  Grid grid{indicesOf(emit, counts), indicesOf(emit, sizes), one, {one, one, one}};
  Ranges countRanges(emit);
  for (Value count : grid.counts)
    countRanges.expect(count, 0, INT32_MAX);
  // So that the product of all three cannot wrap.
  countRanges.expect(emit.createOrFold<arith::MulIOp>(grid.counts[1], grid.counts[2]), 0,
                     UINT32_MAX);
  countRanges.check("%d x %d x %d workgroups: a count is negative or too large", grid.counts);

  Ranges sizeRanges(emit);
  for (Value size : grid.sizes) {
    sizeRanges.expect(size, 1, kMaxThreads);
    grid.threads = emit.createOrFold<arith::MulIOp>(size, grid.threads);
  }
  sizeRanges.expect(grid.threads, 1, kMaxThreads);
  sizeRanges.check("workgroups of %d x %d x %d threads: they must have from 1 to " +
                       Twine(kMaxThreads),
                   grid.sizes);
  return grid;
}

void Grid::formClusters(Emitter &emit, gpu::KernelDim3 workgroups) {
  clusterSizes = indicesOf(emit, workgroups);
  Ranges ranges(emit);
  for (auto [count, size] : llvm::zip_equal(counts, clusterSizes)) {
    ranges.expect(size, 1, INT32_MAX);
    Value divisor = emit.createOrFold<arith::MaxSIOp>(size, constant(emit, 1));
    ranges.expect(emit.createOrFold<arith::RemUIOp>(count, divisor), 0, 0);
  }
  ranges.check("clusters of %d x %d x %d workgroups: they must divide the grid", clusterSizes);
}

void Grid::checkKnownSizes(Emitter &emit, gpu::GPUFuncOp kernel) const {
  const auto check = [&](const Triple &values, DenseI32ArrayAttr known, StringRef message) {
    if (!known)
      return;
    Ranges ranges(emit);
    for (auto [value, declared] : llvm::zip(values, known.asArrayRef()))
      ranges.expect(value, declared, declared);
    ranges.check(message, values);
  };
  check(counts, kernel.getKnownGridSizeAttr(),
        "%d x %d x %d workgroups: the kernel has another known_grid_size");
  check(sizes, kernel.getKnownBlockSizeAttr(),
        "workgroups of %d x %d x %d threads: the kernel has another known_block_size");
}

Triple Grid::positionOf(Emitter &emit, Value thread) const {
  if (isOneInteger(sizes[1]) && isOneInteger(sizes[2]))
    return {thread, constant(emit, 0), constant(emit, 0)};
  Value row = emit.createOrFold<arith::DivUIOp>(thread, sizes[0]);
  return {emit.createOrFold<arith::RemUIOp>(thread, sizes[0]),
          emit.createOrFold<arith::RemUIOp>(row, sizes[1]),
          emit.createOrFold<arith::DivUIOp>(row, sizes[1])};
}

void Grid::answerQueries(Operation *kernel, const Triple &workgroup, Value thread,
                         int64_t subgroupSize) const {
  kernel->walk([&](Operation *op) {
    Emitter emit(op);
    const auto along = [](const Triple &values, auto query) {
      return values[llvm::to_underlying(query.getDimension())];
    };
    const auto lanes = [&] { return constant(emit, subgroupSize); };
    Value answer =
        TypeSwitch<Operation *, Value>(op)
            .Case([&](gpu::GridDimOp query) { return along(counts, query); })
            .Case([&](gpu::BlockDimOp query) { return along(sizes, query); })
            .Case([&](gpu::BlockIdOp query) { return along(workgroup, query); })
            .Case([&](gpu::ThreadIdOp query) { return along(positionOf(emit, thread), query); })
            .Case([&](gpu::GlobalIdOp query) {
              Value first =
                  arith::MulIOp::create(emit, along(workgroup, query), along(sizes, query));
              return arith::AddIOp::create(emit, first, along(positionOf(emit, thread), query));
            })
            .Case([&](gpu::ClusterDimBlocksOp query) { return along(clusterSizes, query); })
            .Case([&](gpu::ClusterDimOp query) {
              return arith::DivUIOp::create(emit, along(counts, query), along(clusterSizes, query));
            })
            .Case([&](gpu::ClusterIdOp query) {
              return arith::DivUIOp::create(emit, along(workgroup, query),
                                            along(clusterSizes, query));
            })
            .Case([&](gpu::ClusterBlockIdOp query) {
              return arith::RemUIOp::create(emit, along(workgroup, query),
                                            along(clusterSizes, query));
            })
            .Case([&](gpu::SubgroupSizeOp) { return lanes(); })
            .Case([&](gpu::LaneIdOp) { return arith::RemUIOp::create(emit, thread, lanes()); })
            .Case([&](gpu::SubgroupIdOp) { return arith::DivUIOp::create(emit, thread, lanes()); })
            .Case([&](gpu::NumSubgroupsOp) {
              return arith::CeilDivUIOp::create(emit, threads, lanes());
            })
            .Default([](Operation *) { return Value(); });
    if (answer)
      lower::replace(op, answer);
  });
}

} // namespace rt::emulate
