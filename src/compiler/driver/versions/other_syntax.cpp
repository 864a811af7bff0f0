#include "compiler/driver/versions/other_syntax.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Regex.h"

#include <array>

using namespace llvm;

namespace rt {
namespace {

/// Replaces each match of `pattern` that starts at `keyword`. The pattern sees only the next few
/// lines' worth of text: a regular expression is too slow for a file of weights.
std::string replaceAfter(StringRef text, StringRef keyword, StringRef pattern,
                         function_ref<std::string(ArrayRef<StringRef>)> replacement) {
  constexpr size_t kWindowBytes = 1000;
  Regex regex(("^" + pattern).str());
  std::string result;
  for (size_t start = 0; (start = text.find(keyword)) != StringRef::npos;) {
    result += text.take_front(start + keyword.size());
    text = text.drop_front(start + keyword.size());
    SmallVector<StringRef> groups;
    if (regex.match(text.take_front(kWindowBytes), &groups)) {
      result += replacement(groups);
      text = text.drop_front(groups[0].size());
    }
  }
  return result += text;
}

struct Respelling {
  StringLiteral keyword;
  /// What follows the keyword. All of it is replaced by the first group and `suffix`.
  StringLiteral pattern;
  StringLiteral suffix;
};

constexpr std::array kRespellings{
    // Up to MLIR 21.
    Respelling{"transform.structured.fuse ", R"(([^:=]*)apply_cleanup *= *true)",
               "{apply_cleanup}"},
    Respelling{"transform.structured.fuse ", R"(([^:=]*)apply_cleanup *= *false)", ""},
    Respelling{"transform.structured.fuse ", R"(( *%[^[ ]+[[:space:]]*)\[)", "tile_sizes ["},
    // From MLIR 23: hints that we can do without.
    Respelling{"arith.extui ", "( *%[^ ]+ )nneg", ""},
    Respelling{"arith.uitofp ", "( *%[^ ]+ )nneg", ""},
    Respelling{"arith.index_castui ", "( *%[^ ]+ )(exact )?nneg", ""},
};

/// Up to MLIR 20: `"pass" to %op {options = "a=1 b"}`.
std::string moveOptionsBeforeTarget(ArrayRef<StringRef> groups) {
  SmallVector<StringRef> options;
  SplitString(groups[3], options);
  SmallVector<std::string> entries;
  for (StringRef option : options) {
    auto [key, value] = option.split('=');
    entries.push_back(
        ("\"" + key + "\" = \"" + (option.contains('=') ? value : "true") + "\"").str());
  }
  std::string lineBreaks(groups[0].count('\n') - groups[1].count('\n') - groups[2].count('\n'),
                         '\n');
  return (groups[1] + " with options = {" + join(entries, ", ") + "}" + groups[2] + lineBreaks)
      .str();
}

/// The number of elements of `tensor<2x3xi1>`, at the start of `type`. Zero for any other type.
uint64_t booleanCount(StringRef type) {
  if (!type.consume_front("tensor<") && !type.consume_front("vector<"))
    return 0;
  uint64_t count = 1;
  for (uint64_t size = 0; !type.consumeInteger(10, size) && type.consume_front("x");)
    count *= size;
  return type.starts_with("i1>") ? count : 0;
}

/// From MLIR 23 the hex form of `dense` has a byte for each i1, and in ours a bit.
std::string packBooleans(StringRef text) {
  constexpr StringLiteral kStart = "dense<\"0x";
  std::string result;
  for (size_t start = 0; (start = text.find(kStart)) != StringRef::npos;) {
    result += text.take_front(start + kStart.size());
    StringRef hex = text.drop_front(start + kStart.size()).split('"').first;
    text = text.drop_front(start + kStart.size() + hex.size());
    uint64_t count = booleanCount(text.ltrim("\">: "));
    if (hex.size() != 2 * count) {
      result += hex;
      continue;
    }
    SmallVector<uint8_t> bits(divideCeil(count, 8));
    for (uint64_t index = 0; index < count; ++index)
      bits[index / 8] |= (hex[2 * index + 1] != '0' ? 1 : 0) << index % 8;
    result += toHex(bits);
  }
  return result += text;
}

} // namespace

std::string translateOtherSyntax(StringRef text) {
  std::string result = packBooleans(text);
  for (const Respelling &respelling : kRespellings)
    result = replaceAfter(
        result, respelling.keyword, respelling.pattern,
        [&](ArrayRef<StringRef> groups) { return (groups[1] + respelling.suffix).str(); });
  return replaceAfter(
      result, "transform.apply_registered_pass",
      R"(([[:space:]]*"[^"]*")([[:space:]]+to[[:space:]]+%[^[:space:]{]+)[[:space:]]*)"
      R"(\{[[:space:]]*options *= *"([^"]*)\"[[:space:]]*})",
      moveOptionsBeforeTarget);
}

} // namespace rt
