#include "compiler/driver/source_text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

#include <array>
#include <bit>

using namespace llvm;

namespace rt {
namespace {

struct WideEncoding {
  size_t unitBytes;
  bool bigEndian;
};

/// The first character of a source is a byte order mark or ASCII, so its zero bytes tell.
std::optional<WideEncoding> detectWideEncoding(StringRef bytes) {
  for (WideEncoding encoding : {WideEncoding{4, false}, {4, true}, {2, false}, {2, true}}) {
    if (bytes.size() < 2 * encoding.unitBytes || bytes.size() % encoding.unitBytes != 0)
      continue;
    uint32_t first = 0;
    for (size_t index = 0; index < encoding.unitBytes; ++index)
      first = first << 8 | static_cast<uint8_t>(
                               bytes[encoding.bigEndian ? index : encoding.unitBytes - 1 - index]);
    if (first == UNI_UTF16_BYTE_ORDER_MARK_NATIVE || (first >= '\t' && first <= '~'))
      return encoding;
  }
  return std::nullopt;
}

/// The offset just past the string or comment that starts at `offset`, or `offset` if none does.
size_t skipStringOrComment(StringRef text, size_t offset) {
  if (text[offset] == '/' && text.substr(offset).starts_with("//"))
    return std::min(text.find_first_of("\r\n", offset), text.size());
  if (text[offset] != '"')
    return offset;
  // Weights are strings of many megabytes, so this goes from quote to quote.
  for (size_t quote = offset; (quote = text.find('"', quote + 1)) != StringRef::npos;) {
    size_t backslashes = quote - 1 - text.find_last_not_of('\\', quote);
    if (backslashes % 2 == 0)
      return quote + 1;
  }
  return text.size();
}

/// Calls `visit` with the offset of each byte outside strings and comments, while it returns true.
template <typename Visitor>
void forEachCodeByte(StringRef text, Visitor visit) {
  for (size_t offset = 0; offset < text.size();) {
    size_t next = skipStringOrComment(text, offset);
    if (next == offset && !visit(offset))
      return;
    offset = std::max(next, offset + 1);
  }
}

} // namespace

std::optional<std::string> decodeWideText(StringRef bytes) {
  std::optional<WideEncoding> encoding = detectWideEncoding(bytes);
  if (!encoding)
    return std::nullopt;
  std::string units = bytes.str();
  if (encoding->bigEndian != (std::endian::native == std::endian::big))
    for (char *unit = units.data(); unit != units.data() + units.size();
         unit += encoding->unitBytes)
      std::reverse(unit, unit + encoding->unitBytes);

  std::string text;
  ArrayRef<char> native(units.data(), units.size());
  bool isValid = encoding->unitBytes == 2 ? convertUTF16ToUTF8String(native, text)
                                          : convertUTF32ToUTF8String(native, text);
  return isValid ? std::optional(std::move(text)) : std::nullopt;
}

std::string blankInvisibleCharacters(StringRef text) {
  static constexpr std::array<StringLiteral, 4> kInvisible{"\xC2\xA0", "\xE2\x80\x8B",
                                                           "\xEF\xBB\xBF", "\x1A"};
  std::string blanked = text.str();
  forEachCodeByte(text, [&](size_t offset) {
    if (!isPrint(text[offset]))
      for (StringRef character : kInvisible)
        if (text.substr(offset).starts_with(character))
          std::fill_n(&blanked[offset], character.size(), ' ');
    return true;
  });
  return blanked;
}

std::optional<size_t> findNestingBeyond(StringRef text, int64_t limit) {
  std::string open;
  std::optional<size_t> found;
  forEachCodeByte(text, [&](size_t offset) {
    switch (char byte = text[offset]) {
    case '<':
      if (text.substr(offset).starts_with("<="))
        break;
      [[fallthrough]];
    case '(':
    case '[':
    case '{':
      open.push_back(byte);
      break;
    case '>': // also in `->` and `>=`
      if (open.ends_with('<') && text[offset - 1] != '-')
        open.pop_back();
      break;
    case ')':
    case ']':
    case '}':
      open.resize(StringRef(open).rtrim('<').size());
      if (!open.empty())
        open.pop_back();
      break;
    default:
      break;
    }
    if (std::ssize(open) > limit)
      found = offset;
    return !found;
  });
  return found;
}

bool hasWrittenLocations(StringRef text) {
  bool found = false;
  forEachCodeByte(text, [&](size_t offset) {
    found = text[offset] == '(' && text.take_front(offset).ends_with("loc") &&
            !text.take_front(offset).ends_with("alloc");
    return !found;
  });
  return found;
}

bool hasSplitMarker(StringRef text) {
  return any_of(split(text, '\n'), [](StringRef line) { return line.trim() == "// -----"; });
}

bool looksBinary(StringRef bytes) {
  constexpr size_t kSampleBytes = 256;
  return any_of(bytes.rtrim('\x1A').take_front(kSampleBytes),
                [](char byte) { return isASCII(byte) && !isPrint(byte) && !isSpace(byte); });
}

} // namespace rt
