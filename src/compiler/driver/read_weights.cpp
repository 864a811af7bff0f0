#include "compiler/driver/read_weights.h"

#include "compiler/service/hex_weights.h"
#include "support/pages.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Operation.h"
#include "llvm/Support/Endian.h"

using namespace mlir;

namespace rt {
namespace {

std::optional<size_t> weightNamed(StringRef name, size_t count) {
  size_t index = 0;
  if (!name.consume_front(hex_weights::kNamePrefix) || name.getAsInteger(10, index) ||
      index >= count)
    return std::nullopt;
  return index;
}

ArrayRef<char> asArray(std::string_view bytes) { return {bytes.data(), bytes.size()}; }

bool fitsDense(ShapedType type, std::string_view weight) {
  Type element = type.getElementType();
  bool isSplat = false;
  return type.hasStaticShape() && (element.isIntOrIndexOrFloat() || isa<ComplexType>(element)) &&
         DenseElementsAttr::isValidRawBuffer(type, asArray(weight), isSplat);
}

bool hasValidAlignment(std::string_view resource) {
  return llvm::isPowerOf2_32(llvm::support::endian::read32le(resource.data()));
}

using ResourceEntry = DialectResourceBlobManager::BlobEntry;

/// A resource that no op names is dropped with the context, so it need not be found in the IR.
SmallVector<std::pair<ResourceEntry *, size_t>> resourcePlaceholders(MLIRContext *context,
                                                                     size_t count) {
  DialectResourceBlobManager &manager =
      DenseResourceElementsHandle::getManagerInterface(context).getBlobManager();
  SmallVector<std::pair<ResourceEntry *, size_t>> found;
  manager.getBlobMap([&](const llvm::StringMap<ResourceEntry> &entries) {
    for (const auto &entry : entries)
      if (const AsmResourceBlob *blob = entry.second.getBlob())
        if (auto index = weightNamed({blob->getData().data(), blob->getData().size()}, count))
          found.emplace_back(const_cast<ResourceEntry *>(&entry.second), *index);
  });
  return found;
}

} // namespace

LogicalResult fillInWeights(Block &block, Weights weights) {
  if (block.empty())
    return failure();
  MLIRContext *context = block.front().getContext();
  auto weightOf = [&](DenseResourceElementsAttr placeholder) {
    return weightNamed(placeholder.getRawHandle().getKey(), weights.size());
  };

  BitVector fitting(weights.size());
  auto resources = resourcePlaceholders(context, weights.size());
  for (auto [entry, index] : resources)
    fitting[index] = hasValidAlignment(weights[index]);
  AttrTypeWalker walker;
  walker.addWalk([&](DenseResourceElementsAttr placeholder) {
    if (std::optional<size_t> index = weightOf(placeholder))
      fitting[*index] = fitsDense(placeholder.getType(), weights[*index]);
  });
  block.walk([&](Operation *op) { walker.walk(op->getAttrDictionary()); });
  if (!fitting.all())
    return failure();

  for (auto [entry, index] : resources)
    entry->setBlob(UnmanagedAsmResourceBlob::allocateWithAlign(
        asArray(weights[index]).drop_front(sizeof(uint32_t)), alignof(std::max_align_t)));
  if (resources.size() == weights.size())
    return success();
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](DenseResourceElementsAttr placeholder) -> Attribute {
    std::optional<size_t> index = weightOf(placeholder);
    if (!index)
      return placeholder;
    auto dense =
        DenseElementsAttr::getFromRawBuffer(placeholder.getType(), asArray(weights[*index]));
    releasePages(weights[*index]);
    return dense;
  });
  for (Operation &op : block)
    replacer.recursivelyReplaceElementsIn(&op);
  return success();
}

std::string textWithWeights(StringRef text, Weights weights) {
  std::string whole;
  for (auto [index, weight] : llvm::enumerate(weights)) {
    const std::string dense = hex_weights::densePlaceholder(index);
    const std::string resource = hex_weights::resourcePlaceholder(index);
    const size_t atDense = text.find(dense);
    const size_t at = std::min(atDense, text.take_front(atDense).find(resource));
    whole += text.take_front(at);
    if (at == atDense)
      whole += hex_weights::kDenseOpening;
    whole += "\"0x" + llvm::toHex(weight) + "\"";
    text = text.substr(at + (at == atDense ? dense : resource).size());
  }
  return whole += text;
}

} // namespace rt
