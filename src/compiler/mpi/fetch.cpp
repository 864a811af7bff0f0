// The part of Partitioner that knows where each tensor lies, and gets a rank the box that it needs.
#include "compiler/mpi/partitioner.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"

using namespace mlir;

namespace rt::spmd {

bool Partitioner::isSplit(Value original) {
  const Tensor *tensor = tensors_.lookup(original);
  return tensor && llvm::any_of(tensor->layout, [](const Split &split) { return bool(split); });
}

Partitioner::Tensor &Partitioner::define(Value original, ArrayRef<Index> sizes, Layout layout,
                                         Value local) {
  auto type = cast<RankedTensorType>(original.getType());
  allTensors_.push_back({type, llvm::to_vector(sizes), std::move(layout), local});
  return *(tensors_[original] = &allTensors_.back());
}

void Partitioner::defineWhole(Value original, Value local) {
  if (auto type = dyn_cast<RankedTensorType>(original.getType()))
    define(original, build_.sizesOf(local), Layout(type.getRank()), local);
  else
    values_.map(original, local);
}

void Partitioner::alias(Value original, Value same) {
  if (Tensor *tensor = tensors_.lookup(same))
    tensors_[original] = tensor;
  else
    values_.map(original, values_.lookup(same));
}

Range Partitioner::rangeOf(const Split &split, Index size) {
  if (!split)
    return {build_.index(0), size};
  return spmd::rangeOf(build_, build_.grid(split.grid), split, size, values_);
}

Box Partitioner::boxOf(const Layout &layout, ArrayRef<Index> sizes) {
  Box box;
  for (auto [split, size] : llvm::zip_equal(layout, sizes))
    box.push_back(rangeOf(split, size));
  return box;
}

Value Partitioner::whole(Value original) {
  auto type = dyn_cast<RankedTensorType>(original.getType());
  if (!type)
    return values_.lookup(original);
  return build_.castTo(fetch(original, Layout(type.getRank())), type);
}

Value Partitioner::fetch(Value original, const Layout &layout) {
  Tensor &tensor = tensorOf(original);
  if (tensor.local && tensor.layout == layout)
    return tensor.local;
  for (auto &[known, copy] : tensor.copies)
    if (known == layout && copy.getParentRegion()->isAncestor(build_.getBlock()->getParent()))
      return copy;
  const Value part = fetch(tensor, layout, Windows(layout.size()));
  if (tensor.local)
    tensor.copies.emplace_back(layout, part);
  return part;
}

Value Partitioner::fetch(const Tensor &tensor, const Layout &layout, const Windows &windows,
                         abi::Cover cover) {
  Box wanted = boxOf(layout, tensor.sizes);
  for (auto [range, window, split] : llvm::zip_equal(wanted, windows, layout)) {
    range = window.value_or(range);
    if (!split.halos.empty())
      cover = abi::Cover::Padded;
  }
  if (!tensor.local && (cover != abi::Cover::Padded || !tensor.filler)) {
    const Value part = build_.empty(tensor.type, wanted);
    return tensor.filler ? linalg::FillOp::create(build_, tensor.filler, part).getResult(0) : part;
  }
  if (!tensor.local) {
    Tensor filled = tensor;
    filled.layout =
        llvm::map_to_vector<4>(layout, [](const Split &split) { return split.withoutHalos(); });
    filled.local = fetch(tensor, filled.layout, Windows(layout.size()));
    return fetch(filled, layout, windows, cover);
  }

  // Only the ranks that differ along the axes of a dimension that changes have to meet.
  const Box held = boxOf(tensor.layout, tensor.sizes);
  Box own;
  Split meeting;
  for (auto [from, to, window, size] :
       llvm::zip_equal(tensor.layout, layout, windows, tensor.sizes)) {
    own.push_back(rangeOf(from.withoutHalos(), size));
    if (from && (window || from.withoutHalos() != to)) {
      meeting.grid = from.grid;
      llvm::append_range(meeting.axes, from.axes);
    }
  }
  const auto partOfLocal = [&](Box box) {
    for (auto [range, origin] : llvm::zip_equal(box, held))
      range.offset = range.offset - origin.offset;
    return build_.slice(tensor.local, box);
  };
  if (!meeting && cover != abi::Cover::Padded)
    return partOfLocal(wanted);
  if (sparse_tensor::getSparseTensorEncoding(tensor.type)) {
    emitError(build_.getLoc(), "a sparse tensor cannot move between ranks or have halos: "
                               "annotate it the way that this op needs it");
    hasFailed_ = true;
    return build_.empty(tensor.type, wanted);
  }
  const bool hasHalos =
      llvm::any_of(tensor.layout, [](const Split &split) { return !split.halos.empty(); });
  const Group group = meeting ? build_.group(build_.grid(meeting.grid), meeting.axes)
                              : Group{{}, build_.index(1), build_.index(0)};
  return build_.move(group,
                     {hasHalos ? partOfLocal(own) : tensor.local, offsetsOf(own), wanted, cover});
}

} // namespace rt::spmd
