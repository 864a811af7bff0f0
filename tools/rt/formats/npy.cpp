#include "formats/npy.h"

#include "failure.h"
#include "values/scanner.h"

#include <algorithm>
#include <optional>

namespace rt::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kDataAlignment = 64;

[[noreturn]] void reject(const std::string &why) { throw Failure(Exit::File, why); }

/// NumPy's name for the type, without the byte order. It has no bf16: ml_dtypes saves two raw
/// bytes.
std::string typeCode(const Element &element) {
  char letter = element.type == RT_BF16 ? 'V' : static_cast<char>(element.kind);
  return letter + std::to_string(element.size);
}

struct Header {
  const Element *element = nullptr;
  bool bigEndian = false;
  std::optional<bool> fortranOrder;
  std::optional<Shape> shape;
};

/// Reads a Python dictionary such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : scanner_(text) {}

  Header parse() {
    expect("{");
    parseItemsUntil("}", [this] { parseEntry(); });
    if (!header_.element || !header_.fortranOrder || !header_.shape)
      reject("the .npy header lacks one of descr, fortran_order and shape");
    return header_;
  }

private:
  [[noreturn]] void damaged() { reject("the .npy header is damaged at " + quote(scanner_.rest())); }

  void expect(std::string_view text) {
    if (!scanner_.take(text))
      damaged();
  }

  template <typename ParseItem>
  void parseItemsUntil(std::string_view close, ParseItem parseItem) {
    while (!scanner_.take(close)) {
      parseItem();
      if (!scanner_.take(",")) {
        expect(close);
        return;
      }
    }
  }

  std::string_view parseString() {
    std::string_view mark = scanner_.rest().starts_with('"') ? "\"" : "'";
    expect(mark);
    std::string_view text = scanner_.takeUntil(mark);
    expect(mark);
    return text;
  }

  void parseEntry() {
    std::string_view key = parseString();
    expect(":");
    if (key == "descr") {
      parseType();
    } else if (key == "shape") {
      header_.shape = parseShape();
    } else if (key == "fortran_order") {
      header_.fortranOrder = scanner_.take("True");
      if (!*header_.fortranOrder)
        expect("False");
    } else {
      reject("the .npy header has the unknown key " + quote(key));
    }
  }

  void parseType() {
    if (scanner_.take("["))
      reject("the array has named fields: save each field as an array of its own");
    std::string_view descr = parseString();
    std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    header_.bigEndian = descr.starts_with('>');
    for (const Element &element : allElements()) {
      if (typeCode(element) == code) {
        header_.element = &element;
        return;
      }
    }
    std::string content = code.starts_with('O')           ? "Python objects"
                          : code.find_first_of("US") == 0 ? "strings"
                          : code.find_first_of("Mm") == 0 ? "dates or durations"
                                                          : "an unsupported type";
    reject(
        "the array holds " + content + " (dtype " + quote(descr) +
        "): convert it with astype() to bool, an integer, a float of at most 64 bits or complex");
  }

  Shape parseShape() {
    Shape shape;
    expect("(");
    parseItemsUntil(")", [&] {
      std::optional<int64_t> size = scanner_.takeSize();
      if (!size)
        damaged();
      scanner_.take("L"); // as Python 2 wrote it
      shape.push_back(*size);
    });
    return shape;
  }

  Scanner scanner_;
  Header header_;
};

std::string_view takeHeaderBytes(std::string_view &bytes, size_t count) {
  if (bytes.size() < count)
    reject("the file is truncated inside its .npy header");
  std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

Header takeHeader(std::string_view &bytes) {
  if (bytes.empty())
    reject("the file is empty");
  if (bytes.starts_with("PK"))
    reject("this is a zip archive, such as .npz or .pt: save each array with numpy.save");
  if (!kMagic.starts_with(bytes.substr(0, kMagic.size())))
    reject("this is not a .npy file: save the array with numpy.save");
  int major = static_cast<unsigned char>(takeHeaderBytes(bytes, kMagic.size() + 2)[kMagic.size()]);
  if (major < 1 || major > 3)
    reject(".npy version " + std::to_string(major) + " is not supported, only 1 to 3");
  const Element &lengthType = elementOf(major == 1 ? RT_U16 : RT_U32);
  std::string_view length = takeHeaderBytes(bytes, lengthType.size);
  size_t size = loadInteger(lengthType, reinterpret_cast<const std::byte *>(length.data()));
  return HeaderParser(takeHeaderBytes(bytes, size)).parse();
}

Shape columnMajorStrides(const Shape &shape) {
  Shape strides = rowMajorStrides({shape.rbegin(), shape.rend()});
  std::ranges::reverse(strides);
  return strides;
}

} // namespace

Array readNpy(std::string_view bytes) {
  Header header = takeHeader(bytes);
  const Shape &shape = *header.shape;
  size_t expected = byteSize(*header.element, shape);
  if (bytes.size() != expected)
    reject(std::string(bytes.size() < expected ? "the file is truncated"
                                               : "the file is damaged, or holds several arrays") +
           ": its header calls for " + counted(expected, "byte") + " of data, and there are " +
           std::to_string(bytes.size()));

  Shape strides = *header.fortranOrder ? columnMajorStrides(shape) : rowMajorStrides(shape);
  Array array = Array::gather(*header.element, shape,
                              reinterpret_cast<const std::byte *>(bytes.data()), strides.data());
  if (header.bigEndian) {
    size_t width = partOf(*array.element).size;
    for (size_t start = 0; start < expected; start += width)
      std::reverse(array.data.data() + start, array.data.data() + start + width);
  }
  // NumPy takes any other byte for true; compiled code looks at the lowest bit only.
  if (array.element->kind == Kind::Bool)
    for (std::byte &flag : array.data)
      flag = std::byte{flag != std::byte{0}};
  return array;
}

std::string writeNpy(const Array &array) {
  std::string header = "{'descr': '" + std::string(array.element->size == 1 ? "|" : "<") +
                       typeCode(*array.element) + "', 'fortran_order': False, 'shape': (";
  for (int64_t size : array.shape)
    header += std::to_string(size) + ", ";
  header += "), }";
  size_t unpadded = kMagic.size() + 4 + header.size() + 1;
  header.append((kDataAlignment - unpadded % kDataAlignment) % kDataAlignment, ' ');
  header += '\n';

  std::string bytes(kMagic);
  bytes += {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  bytes += header;
  return bytes.append(reinterpret_cast<const char *>(array.data.data()), array.data.size());
}

} // namespace rt::cli
