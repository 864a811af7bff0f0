#include "program/arguments.h"

#include "formats/array_files.h"
#include "io/files.h"
#include "program/program.h"
#include "program/sparse_values.h"
#include "values/entries.h"
#include "values/generator.h"
#include "values/literal.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

namespace rt::cli {
namespace {

ExpectedType expectedType(const rt_parameter &parameter) {
  if (parameter.kind == RT_VALUE_POINTER || parameter.element_type == RT_TYPE_NONE)
    return {};
  return {&elementOf(parameter.element_type), (parameter.flags & RT_PARAMETER_SIGNLESS) != 0};
}

std::optional<Shape> expectedShape(const rt_parameter &parameter,
                                   std::optional<int64_t> dynamicSize) {
  if (parameter.kind == RT_VALUE_SCALAR)
    return Shape{};
  if ((parameter.kind != RT_VALUE_MEMREF && !parameter.encoding) || parameter.rank < 0)
    return std::nullopt;
  Shape shape(parameter.sizes, parameter.sizes + parameter.rank);
  if (dynamicSize)
    std::ranges::replace(shape, RT_DYNAMIC, *dynamicSize);
  return std::ranges::count(shape, RT_DYNAMIC) == 0 ? std::optional(shape) : std::nullopt;
}

/// No literal has a slash or ends in .npy. Any other path is only tried if it is not a literal.
bool isPath(const std::string &text) {
  return text == "-" || text.ends_with(".npy") || text.find('/') != std::string::npos;
}

bool hasExtension(const std::string &text) {
  std::string extension = std::filesystem::path(text).extension();
  return extension.size() > 2 && std::all_of(extension.begin() + 1, extension.end(),
                                             [](unsigned char c) { return std::isalpha(c) != 0; });
}

Array readLiteral(const std::string &text, const rt_parameter &parameter) {
  Array array = parseLiteral(text, expectedType(parameter));
  // "[]" cannot spell the sizes that follow a zero.
  if (std::optional<Shape> expected = expectedShape(parameter, 0); expected && array.data.empty())
    for (size_t axis = array.shape.size(); axis < expected->size(); ++axis)
      array.shape.push_back((*expected)[axis]);
  return array;
}

/// The text of a file that holds a literal, such as JSON's lists or a result that was printed.
std::optional<std::string> literalIn(std::string_view bytes, const rt_parameter &parameter) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (bytes.starts_with(kByteOrderMark))
    bytes.remove_prefix(kByteOrderMark.size());
  bytes = trim(bytes);
  bool isOneWord = !bytes.empty() &&
                   std::ranges::all_of(bytes, [](unsigned char c) { return std::isgraph(c) != 0; });
  if (bytes.starts_with('[') || (isOneWord && expectedShape(parameter, 0) == Shape{}))
    return std::string(bytes);
  return std::nullopt;
}

Array readArray(const std::string &path, const rt_parameter &parameter) {
  std::string bytes = readFile(path);
  try {
    if (std::optional<std::string> literal = literalIn(bytes, parameter))
      return readLiteral(*literal, parameter);
    return readArrayFile(bytes, path,
                         {expectedType(parameter).element, expectedShape(parameter, -1)});
  } catch (const Failure &failure) {
    throw Failure(Exit::File, failure.what()).about(nameOf(path));
  }
}

Array readLiteralOrFile(const std::string &text, const rt_parameter &parameter) {
  if (isPath(text))
    return readArray(text, parameter);
  try {
    return readLiteral(text, parameter);
  } catch (const Failure &failure) {
    std::error_code ignored;
    if (std::filesystem::exists(text, ignored) || hasExtension(text))
      return readArray(text, parameter);
    if (std::isdigit(static_cast<unsigned char>(text[0])) != 0 && !text.starts_with("0x") &&
        text.find('x') != std::string::npos)
      throw Failure(failure.status(),
                    failure.what() + ("; did you mean " + quote("random:" + text) + "?"));
    std::string_view name = std::string_view(text).substr(0, text.find(':'));
    throw Failure(failure.status(), failure.what() + didYouMean(name, {"random", "zeros", "ones"}));
  }
}

} // namespace

std::vector<Array> readArguments(const Invocation &invocation, const rt_function &function,
                                 std::optional<int64_t> dynamicSize) {
  size_t count = rt_function_argument_count(&function);
  if (invocation.arguments.size() != count)
    throw Failure(Exit::Usage, signatureText(function) + ": expected " +
                                   counted(count, "argument") + ", got " +
                                   std::to_string(invocation.arguments.size()));
  std::vector<Array> arrays;
  for (size_t i = 0; i < count; ++i) {
    const std::string &text = invocation.arguments[i];
    const rt_parameter &parameter = *rt_function_argument_at(&function, i);
    try {
      GeneratorDefaults defaults{expectedType(parameter), expectedShape(parameter, dynamicSize)};
      if (std::optional<Shape> shape = expectedShape(parameter, 8); shape && defaults.type.element)
        defaults.example = Array{defaults.type.element, *shape, {}}.typeText();
      const rt_sparse *encoding = parameter.encoding;
      Array array = !isGenerator(text) ? readLiteralOrFile(text, parameter)
                    : encoding ? generateSparse(text, defaults, *encoding, invocation.seed, i)
                               : generate(text, defaults, invocation.seed, i);
      if (array.isSparse() != (encoding != nullptr))
        array = encoding ? toSparse(array) : toDense(array);
      arrays.push_back(std::move(array));
    } catch (const Failure &failure) {
      throw failure.about("@" + std::string(rt_function_name(&function)) + " argument " +
                          std::to_string(i) + " (" + parameter.text + ")");
    }
  }
  return arrays;
}

std::vector<Array> chooseInputs(Invocation invocation, const rt_function &function) {
  if (invocation.arguments.empty())
    invocation.arguments.assign(rt_function_argument_count(&function), "random");
  return readArguments(invocation, function, invocation.dynamicSize);
}

void explainingRandomInputs(const Invocation &invocation, const std::function<void()> &call) {
  try {
    call();
  } catch (const Failure &failure) {
    if (failure.status() != Exit::Run || !invocation.arguments.empty())
      throw;
    throw Failure(Exit::Run, std::string(failure.what()) +
                                 "\nWith no ARG, any arguments are random. For indices, give a "
                                 "range, as in random:1x16xi64:0..99");
  }
}

} // namespace rt::cli
