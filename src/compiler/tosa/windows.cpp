#include "compiler/tosa/windows.h"

using namespace mlir;

namespace rt::from_tosa {

Window::Placed Window::place(Lowering &lowering, Value input, Value border,
                             unsigned firstLoop) const {
  Sizes low(kernel.size() + 2, lowering.getIndexAttr(0)), high = low;
  for (size_t dim = 0; dim < pads.size() / 2; ++dim) {
    low[dim + 1] = lowering.getIndexAttr(pads[2 * dim]);
    high[dim + 1] = lowering.getIndexAttr(pads[2 * dim + 1]);
  }
  Value padded = lowering.padded(input, low, high, border);
  Sizes extents = lowering.sizesOf(padded);
  Placed placed{padded, {extents[0]}, {lowering.loop(0)}};
  for (auto [dim, taps] : llvm::enumerate(kernel)) {
    int64_t stride = strides.empty() ? 1 : strides[dim];
    int64_t dilation = dilations.empty() ? 1 : dilations[dim];
    AffineExpr room = lowering.symbol(0) - 1 - (lowering.symbol(1) - 1) * dilation;
    Size count = lowering.compute(room.floorDiv(stride) + 1, {extents[dim + 1], taps});
    lowering.require(arith::CmpIPredicate::sgt, count, lowering.getIndexAttr(0),
                     "the kernel is larger than the padded input");
    placed.sizes.push_back(count);
    placed.indices.push_back(lowering.loop(dim + 1) * stride +
                             lowering.loop(firstLoop + dim) * dilation);
  }
  return placed;
}

} // namespace rt::from_tosa
