// Kernels that know where each result goes: into a dense tensor, or among the values of an input's
// pattern.
#include "compiler/sparse/point.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace rt::sparse {
namespace {

constexpr int64_t kMostOutputTasks = 1024;

/// The permutation that brings the lanes' dimension last, if a sparse coordinate is last now.
std::optional<SmallVector<int64_t>> lanesLast(const Plan &plan, AffineMap map) {
  if (!plan.laneLoop || !plan.isFree(*plan.laneLoop) || plan.loops[*plan.laneLoop].block != 0 ||
      !map.isProjectedPermutation())
    return std::nullopt;
  std::optional<unsigned> lanes =
      map.getResultPosition(getAffineDimExpr(plan.loops[*plan.laneLoop].source, map.getContext()));
  auto isLast = [&](unsigned loop) {
    return !plan.isFree(loop) &&
           plan.loops[loop].source == map.getDimPosition(map.getNumResults() - 1);
  };
  if (!lanes || llvm::none_of(plan.order, isLast))
    return std::nullopt;
  SmallVector<int64_t> permutation = llvm::to_vector(llvm::seq<int64_t>(map.getNumResults()));
  std::rotate(permutation.begin() + *lanes, permutation.begin() + *lanes + 1, permutation.end());
  return permutation;
}

AffineMap permuted(AffineMap map, ArrayRef<int64_t> permutation) {
  return AffineMap::getPermutationMap(permutation, map.getContext()).compose(map);
}

Value transposed(Builder &builder, Value tensor, ArrayRef<int64_t> permutation) {
  Value empty =
      tensor::EmptyOp::create(builder, applyPermutation(sizesOf(builder, tensor), permutation),
                              getElementTypeOrSelf(tensor));
  return linalg::TransposeOp::create(builder, tensor, empty, permutation)->getResult(0);
}

/// The scalar that every element of a dense output starts as, if there is one.
Value uniformStartOf(Builder &builder, const Plan &plan) {
  linalg::GenericOp op = plan.op;
  Value init = op.getDpsInits().front();
  Type element = getElementTypeOrSelf(init);
  if (op.getRegionOutputArgs().front().use_empty() && !plan.reduces)
    return zeroOf(builder, element);
  if (auto fill = init.getDefiningOp<linalg::FillOp>(); fill && fill.value().getType() == element)
    return fill.value();
  if (!isUnset(init))
    return {};
  Value identity = identityOf(op);
  if (identity && op.getRegion().isAncestor(identity.getParentRegion()))
    return builder.clone(*identity.getDefiningOp())->getResult(0);
  return identity ? identity : zeroOf(builder, element);
}

/// Whether the loops come to every output, and once.
bool coversOutput(const Plan &plan) {
  return llvm::all_of(ArrayRef(plan.order).take_front(plan.settled), [&](unsigned loop) {
    return plan.loops[loop].indexesOutput && llvm::all_of(plan.inputs, [&](const Input &input) {
             const auto *level = llvm::find(input.leading, loop);
             return level == input.leading.end() ||
                    !hasCoordinates(input.tensor->encoding.levels[level - input.leading.begin()]);
           });
  });
}

void computeInto(const Plan &plan, Walker &walker, Evaluator &evaluator, const Access &output,
                 function_ref<Value(const Site &)> startOf) {
  walker.forEachTask(kMostOutputTasks, [&](const Index &, const Index &, const Site &root) {
    walker.walk(0, plan.settled, root, [&](const Site &site) {
      evaluator.write(output, site, evaluator.accumulate(site, startOf(site)).value);
    });
  });
}

} // namespace

void transposeInputs(Builder &builder, Plan &plan) {
  for (Input &input : plan.inputs) {
    if (input.tensor)
      continue;
    if (std::optional<SmallVector<int64_t>> permutation = lanesLast(plan, input.map)) {
      input.value = transposed(builder, input.value, *permutation);
      input.map = permuted(input.map, *permutation);
    }
  }
}

Value computeDense(Builder &builder, Plan &plan) {
  Value init = plan.op.getDpsInits().front();
  Type type = init.getType();
  Sizes sizes = sizesOf(builder, init);
  AffineMap map = plan.outputMap;
  Value start = uniformStartOf(builder, plan);
  std::optional<SmallVector<int64_t>> permutation = lanesLast(plan, map);
  if (permutation) {
    sizes = applyPermutation(sizes, *permutation);
    map = permuted(map, *permutation);
  }
  bool startsInKernel = start && coversOutput(plan);
  if (startsInKernel)
    init = tensor::EmptyOp::create(builder, sizes, start.getType());
  else if (start)
    init = filled(builder, sizes, start);
  else if (permutation)
    init = transposed(builder, init, *permutation);

  Callee kernel(builder, plan.reduces ? "reduction" : "map", Callee::Role::Kernel);
  Walker walker(plan, kernel);
  Evaluator evaluator(plan, kernel, walker);
  Access output = evaluator.denseAccess(kernel.pointerToWrite(init), map, sizes);
  computeInto(plan, walker, evaluator, output, [&](const Site &site) {
    return startsInKernel ? kernel.emit.splat(kernel.take(start), site.lanes.width)
                          : evaluator.read(output, site);
  });
  Value result = kernel.call().front();
  if (permutation)
    result = transposed(builder, result, invertPermutationVector(*permutation));
  return castTo(builder, result, type);
}

Tensor computeShared(Builder &builder, const Plan &plan) {
  linalg::GenericOp op = plan.op;
  const Input &source = plan.inputOf(plan.sharedPattern);
  Tensor result = *source.tensor;
  result.sizes = sizesOf(builder, op.getDpsInits().front());
  std::vector<rt_sparse_level> &levels = result.encoding.levels;
  levels.resize(source.leading.size());
  for (auto [level, loop] : llvm::zip_equal(levels, source.leading))
    level.dimension = plan.levelFor(loop, plan.outputMap, RT_LEVEL_DENSE).dimension;

  // The other loops become dense levels, in the order that the result's type has them.
  std::vector<rt_sparse_level> wanted = encodingOf(op->getResult(0).getType())->levels;
  auto rankOf = [&](unsigned loop) {
    rt_sparse_level own = plan.levelFor(loop, plan.outputMap, RT_LEVEL_DENSE);
    return llvm::find_if(wanted, [&](const rt_sparse_level &level) {
      return level.dimension == own.dimension && isInBlock(level) == isInBlock(own);
    });
  };
  LoopList trailing =
      llvm::filter_to_vector(plan.outputLoops(), [&](unsigned loop) { return plan.isFree(loop); });
  std::ranges::sort(trailing, {}, [&](unsigned loop) { return std::pair(rankOf(loop), loop); });

  auto valueOf = [&](OpFoldResult size) {
    return getValueOrCreateConstantIndexOp(builder, builder.getLoc(), size);
  };
  Value count = builder.createOrFold<arith::DivUIOp>(
      lengthOf(builder, result.coordinates(levels.size() - 1).first),
      valueOf(builder.getIndexAttr(strideOf(levels.back()))));
  for (unsigned loop : trailing) {
    levels.push_back(plan.levelFor(loop, plan.outputMap, RT_LEVEL_DENSE));
    count = builder.createOrFold<arith::MulIOp>(
        count, valueOf(result.levelSize(builder, levels.size() - 1)));
  }
  Type element = getElementTypeOrSelf(op->getResult(0));
  bool hasGaps = std::ranges::count(levels, RT_LEVEL_LOOSE_COMPRESSED, &rt_sparse_level::format);
  Value values = hasGaps ? filled(builder, {count}, zeroOf(builder, element))
                         : tensor::EmptyOp::create(builder, Sizes{count}, element);

  Callee kernel(builder, "values", Callee::Role::Kernel);
  Walker walker(plan, kernel);
  Evaluator evaluator(plan, kernel, walker);
  Access output = evaluator.levelAccess(kernel.pointerToWrite(values),
                                        static_cast<int>(plan.sharedPattern), trailing);
  computeInto(plan, walker, evaluator, output,
              [&](const Site &site) { return evaluator.firstValue(site); });
  result.fields.back() = flatten(builder, kernel.call().front());
  return result;
}

} // namespace rt::sparse
