#include "compiler/lower/messages.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace rt::lower {

std::string escapePercents(StringRef text) {
  SmallVector<StringRef> pieces;
  text.split(pieces, '%');
  return llvm::join(pieces, "%%");
}

std::string placeOf(Location loc) {
  auto place = loc->findInstanceOf<FileLineColRange>();
  if (!place)
    return "";
  if (place.getStartLine() == 0)
    return place.getFilename().str() + ": ";
  return (place.getFilename().getValue() + ":" + Twine(place.getStartLine()) + ":" +
          Twine(place.getStartColumn()) + ": ")
      .str();
}

} // namespace rt::lower
