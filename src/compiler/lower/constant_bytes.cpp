#include "compiler/lower/constant_bytes.h"

#include "artifact/abi.h"
#include "compiler/graph/constant_data.h"
#include "compiler/lower/emitter.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/DialectResourceBlobManager.h"

#include <cstring>

using namespace mlir;

namespace rt::lower {
namespace {

char *writeBits(const APInt &bits, int64_t room, char *out) {
  std::memcpy(out, bits.getRawData(), llvm::divideCeil(bits.getBitWidth(), 8));
  return out + room;
}

char *writeElement(Attribute element, int64_t room, char *out) {
  if (auto integer = dyn_cast<IntegerAttr>(element))
    return writeBits(integer.getValue(), room, out);
  if (auto real = dyn_cast<FloatAttr>(element))
    return writeBits(real.getValue().bitcastToAPInt(), room, out);
  for (Attribute part : cast<ArrayAttr>(element))
    out = writeElement(part, room / 2, out);
  return out;
}

/// `out` holds zeros.
void writeConstant(ElementsAttr value, char *out) {
  const int64_t size = constantSize(value);
  const int64_t room = storageSize(value.getElementType());
  if (size == 0)
    return;
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value)) {
    std::memcpy(out, resource.getData().data(), size);
    return;
  }
  // Raw data is laid out like memory but for splats, booleans (bits) and odd widths (no padding).
  auto dense = dyn_cast<DenseIntOrFPElementsAttr>(value);
  if (dense && !dense.getElementType().isInteger(1) && std::ssize(dense.getRawData()) == size) {
    std::memcpy(out, dense.getRawData().data(), size);
    return;
  }
  for (Attribute element : value.getValues<Attribute>())
    out = writeElement(element, room, out);
}

} // namespace

LogicalResult verifyConstant(ElementsAttr value, Location loc) {
  if (isa<DenseIntOrFPElementsAttr, SparseElementsAttr>(value))
    return success();
  auto resource = dyn_cast<DenseResourceElementsAttr>(value);
  if (!resource)
    return emitError(loc) << "this form of constant of type " << value.getType()
                          << " cannot be laid out in memory";
  const StringRef key = resource.getRawHandle().getKey();
  if (!resource.getRawHandle().getBlob())
    return emitError(loc) << "the data of dense_resource<" << key
                          << "> is missing: it was elided, or the file lacks its resources";
  if (std::ssize(resource.getData()) < constantSize(value))
    return emitError(loc) << "dense_resource<" << key << "> holds " << resource.getData().size()
                          << " bytes, but " << value.getType() << " needs " << constantSize(value);
  return success();
}

int64_t constantSize(ElementsAttr value) {
  return value.getNumElements() * storageSize(value.getElementType());
}

std::string constantBytes(ElementsAttr value) {
  std::string bytes(constantSize(value), '\0');
  writeConstant(value, bytes.data());
  return bytes;
}

int64_t packedSize(ElementsAttr value) {
  return llvm::alignToPowerOf2(constantSize(value), abi::kAlignment);
}

ScatteredBytes packConstants(ModuleOp module, ArrayRef<Attribute> values) {
  // Constants of several types may share their data.
  DenseMap<const char *, size_t> lastReads;
  for (auto [index, value] : llvm::enumerate(values))
    if (std::optional<ArrayRef<char>> data = graph::rawDataOf(value))
      lastReads[data->data()] = index;
  const bool isOwner = module->hasAttr(graph::kOwnsConstantsAttr);
  ScatteredBytes pack;
  for (auto [index, value] : llvm::enumerate(values)) {
    auto elements = cast<ElementsAttr>(value);
    std::optional<ArrayRef<char>> data = graph::rawDataOf(value);
    if (!data)
      pack.copy(constantBytes(elements));
    else if (isOwner)
      pack.refer({{data->data(), data->size()}, lastReads.at(data->data()) == index});
    else
      pack.copy({data->data(), data->size()});
    pack.copy(std::string(packedSize(elements) - constantSize(elements), '\0'));
  }
  return pack;
}

} // namespace rt::lower
