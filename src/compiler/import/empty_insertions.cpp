#include "compiler/import/empty_insertions.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace rt {

void dropEmptyInsertions(Value tensor) {
  if (auto resized = tensor.getDefiningOp<tensor::CastOp>())
    tensor = resized.getSource();
  while (auto insertion = tensor.getDefiningOp<tensor::InsertSliceOp>()) {
    tensor = insertion.getDest();
    auto startsAtEnd = [](int64_t offset, int64_t size) {
      return ShapedType::isStatic(size) && offset >= size;
    };
    if (llvm::any_of(llvm::zip_equal(insertion.getStaticOffsets(), insertion.getType().getShape()),
                     [&](auto pair) { return std::apply(startsAtEnd, pair); })) {
      insertion.replaceAllUsesWith(tensor);
      insertion.erase();
    }
  }
}

} // namespace rt
