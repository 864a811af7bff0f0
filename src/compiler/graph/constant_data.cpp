#include "compiler/graph/constant_data.h"

#include "artifact/abi.h"
#include "support/pages.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Operation.h"

using namespace mlir;

namespace rt::graph {
namespace {

/// Less than this in all is not worth a search of the module.
constexpr size_t kMinReleasedBytes = size_t{1} << 20;

ArrayRef<char> storageOf(Attribute constant) {
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(constant))
    return dense.getRawData();
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant))
    return resource.getData();
  return {};
}

} // namespace

std::optional<ArrayRef<char>> rawDataOf(Attribute constant) {
  auto elements = dyn_cast_if_present<ElementsAttr>(constant);
  if (!elements || !elements.getElementType().isIntOrFloat())
    return std::nullopt;
  unsigned bits = elements.getElementType().getIntOrFloatBitWidth();
  if (!llvm::is_contained({8U, 16U, 32U, 64U}, bits))
    return std::nullopt;
  ArrayRef<char> data = storageOf(constant);
  if (data.size() != static_cast<size_t>(elements.getNumElements()) * (bits / 8))
    return std::nullopt;
  return data;
}

ConstantReleaser::ConstantReleaser(Operation *scope, ArrayRef<Attribute> reads) {
  while (Operation *parent = scope->getParentOp())
    scope = parent;
  size_t bytes = 0;
  for (Attribute constant : reads)
    bytes += storageOf(constant).size();
  if (bytes < kMinReleasedBytes || !scope->hasAttr(kOwnsConstantsAttr))
    return;
  for (Attribute constant : reads)
    ++readsLeft_[storageOf(constant).data()];
  AttrTypeWalker walker;
  walker.addWalk([&](ElementsAttr constant) { readsLeft_.erase(storageOf(constant).data()); });
  scope->walk([&](Operation *op) { walker.walk(op->getAttrDictionary()); });
}

/// A context never frees an attribute, so the pages are taken from under it. It then stands for
/// other values, but the uniquer compares values, and so hands it to nobody who wants the old ones.
void ConstantReleaser::finishRead(Attribute constant) {
  ArrayRef<char> data = storageOf(constant);
  if (auto left = readsLeft_.find(data.data()); left != readsLeft_.end() && --left->second == 0)
    releasePages({data.data(), data.size()});
}

DenseResourceElementsAttr DerivedConstants::make(ShapedType type, ArrayRef<Attribute> sources,
                                                 Fill fill) {
  AsmResourceBlob blob = HeapAsmResourceBlob::allocate(
      type.getNumElements() * llvm::divideCeil(type.getElementTypeBitWidth(), 8), abi::kAlignment);
  jobs_.push_back({blob.getMutableData(), SmallVector<Attribute, 2>(sources), std::move(fill)});
  // Upstream makes a name unique by trying each suffix in turn.
  std::string name = "rt.derived." + std::to_string(jobs_.size());
  return DenseResourceElementsAttr::get(type, name, std::move(blob));
}

void DerivedConstants::finish(Operation *scope) {
  SmallVector<Attribute> reads;
  for (const Job &job : jobs_)
    reads.append(job.sources);
  ConstantReleaser releaser(scope, reads);
  for (const Job &job : jobs_) {
    preferHugePages({job.bytes.data(), job.bytes.size()});
    job.fill(job.bytes);
    for (Attribute source : job.sources)
      releaser.finishRead(source);
  }
  jobs_.clear();
}

} // namespace rt::graph
