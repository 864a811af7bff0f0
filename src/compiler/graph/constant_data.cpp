#include "compiler/graph/constant_data.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace rt::graph {

std::optional<ArrayRef<char>> rawDataOf(Attribute constant) {
  auto elements = dyn_cast_if_present<ElementsAttr>(constant);
  if (!elements || !elements.getElementType().isIntOrFloat())
    return std::nullopt;
  unsigned bits = elements.getElementType().getIntOrFloatBitWidth();
  if (!llvm::is_contained({8U, 16U, 32U, 64U}, bits))
    return std::nullopt;
  ArrayRef<char> data;
  if (auto dense = dyn_cast<DenseElementsAttr>(constant))
    data = dense.getRawData();
  else if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant))
    data = resource.getData();
  if (data.size() != static_cast<size_t>(elements.getNumElements()) * (bits / 8))
    return std::nullopt;
  return data;
}

} // namespace rt::graph
