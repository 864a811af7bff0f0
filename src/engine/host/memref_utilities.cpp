// Tests written for mlir-runner match this output, so it is the same to the last space.
#include "engine/host/builtin_table.h"
#include "engine/host/number_text.h"
#include "engine/host/output.h"
#include "engine/memory/view.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

namespace rt {
namespace {

using ElementText = std::string (*)(const char *element);
using Matrix4x4 = std::array<std::array<float, 4>, 4>;

template <typename T>
T elementAt(const char *element) {
  T value;
  std::memcpy(static_cast<void *>(&value), element, sizeof value);
  return value;
}

template <typename T>
std::string elementText(const char *element) {
  return textOf(elementAt<T>(element));
}

template <>
std::string elementText<Matrix4x4>(const char *element) {
  auto matrix = elementAt<Matrix4x4>(element);
  constexpr std::array<const char *, 4> kBeforeRow{"((", ",   (", ",   (", ",  ("};
  std::string text;
  for (size_t row = 0; row < matrix.size(); ++row) {
    for (size_t column = 0; column < matrix[row].size(); ++column)
      text += (column == 0 ? kBeforeRow[row] : ", ") + textOf(matrix[row][column]);
    text += ")";
  }
  return text + ")";
}

std::string listOf(Extents numbers) {
  std::string text;
  for (int64_t number : numbers)
    text += (text.empty() ? "" : ", ") + std::to_string(number);
  return "[" + text + "]";
}

const rt_memref_header &headerOf(rt_unranked_memref memref) {
  return *static_cast<const rt_memref_header *>(memref.descriptor);
}

std::string metadataText(rt_unranked_memref memref) {
  std::array<char, 24> address{"0"};
  if (headerOf(memref).aligned)
    std::snprintf(address.data(), address.size(), "%p", headerOf(memref).aligned);
  auto rank = static_cast<size_t>(memref.rank);
  return std::string("base@ = ") + address.data() + " rank = " + std::to_string(rank) +
         " offset = " + std::to_string(headerOf(memref).offset) +
         " sizes = " + listOf({rt_memref_sizes(memref), rank}) +
         " strides = " + listOf({rt_memref_strides(memref), rank});
}

// NOLINTNEXTLINE(misc-no-recursion): one level a dimension
void printElements(const View &view, size_t dim, int64_t offset, ElementText text) {
  if (dim == view.sizes.size())
    return printText(text(view.first + offset * view.elementSize));
  std::string separator = (dim + 1 < view.sizes.size() ? ", \n" : ", ") + std::string(dim + 1, ' ');
  printText("[");
  for (int64_t i = 0; i < view.sizes[dim]; ++i) {
    if (i != 0)
      printText(separator);
    printElements(view, dim + 1, offset + i * view.strides[dim], text);
  }
  printText("]");
}

void printWhole(const char *title, rt_unranked_memref memref, int64_t size, ElementText text) {
  printText(title + metadataText(memref) + " data = \n" + (memref.rank == 0 ? "[" : ""));
  printElements(viewOf(memref, size), 0, 0, text);
  printText(memref.rank == 0 ? "]\n" : "\n");
}

template <typename T, int64_t Rank>
void printMemref(Memref<T, Rank> memref) {
  printWhole(Rank == kUnranked ? "Unranked Memref " : "Memref ", memref.descriptor(), sizeof(T),
             elementText<T>);
}

template <typename T>
void printShape(Memref<T, kUnranked> memref) {
  printText("Unranked Memref " + metadataText(memref.descriptor()) + "\n");
}

template <typename T>
bool agree(const char *actualElement, const char *expectedElement) {
  auto actual = elementAt<T>(actualElement);
  auto expected = elementAt<T>(expectedElement);
  if constexpr (std::is_floating_point_v<T>) {
    constexpr auto kTolerance = static_cast<T>(sizeof(T) == 4 ? 1e-6 : 1e-12);
    return std::isfinite(actual) && std::isfinite(expected) &&
           std::abs(actual - expected) <= kTolerance * std::abs(expected);
  } else {
    return actual == expected;
  }
}

/// How many elements differ, or -1 if the layouts do.
int64_t countDifferences(rt_unranked_memref actual, rt_unranked_memref expected, int64_t size,
                         bool (*same)(const char *, const char *), ElementText text) {
  constexpr int64_t kMostPrinted = 10;
  const int64_t *shape = rt_memref_sizes(actual); // the strides follow the sizes
  if (actual.rank != expected.rank ||
      (actual.rank != 0 && headerOf(actual).offset != headerOf(expected).offset) ||
      !std::equal(shape, shape + 2 * actual.rank, rt_memref_sizes(expected))) {
    printText(metadataText(actual) + metadataText(expected), RT_LOG_ERROR_OUTPUT);
    return -1;
  }
  View view = viewOf(actual, size);
  const char *expectedFirst = viewOf(expected, size).first;
  int64_t differences = 0;
  for (int64_t position = 0; position < view.count; ++position) {
    int64_t offset = 0;
    int64_t rest = position;
    for (size_t dim = view.sizes.size(); dim-- > 0; rest /= view.sizes[dim])
      offset += rest % view.sizes[dim] * view.strides[dim];
    const char *got = view.first + offset * size;
    const char *wanted = expectedFirst + offset * size;
    if (!same(got, wanted) && ++differences <= kMostPrinted)
      printText(text(got) + " != " + text(wanted) +
                    " offset = " + std::to_string(headerOf(actual).offset + offset) + "\n",
                RT_LOG_ERROR_OUTPUT);
  }
  return differences;
}

template <typename T>
int64_t verifyMemref(Memref<T, kUnranked> actual, Memref<T, kUnranked> expected) {
  return countDifferences(actual.descriptor(), expected.descriptor(), sizeof(T), agree<T>,
                          elementText<T>);
}

/// Upstream's plain form is not MLIR's convention: the two descriptors share one rank.
template <typename T>
int64_t verifyWithOneRank(int64_t rank, void *actual, void *expected) {
  return countDifferences({rank, actual}, {rank, expected}, sizeof(T), agree<T>, elementText<T>);
}

template <typename T>
void addFamily(BuiltinTable &table, const std::string &suffix) {
  table.addBothForms<printMemref<T, kUnranked>>("printMemref" + suffix);
  table.addBothForms<printMemref<T, 1>>("printMemref1d" + suffix);
  table.addBothForms<printShape<T>>("printMemrefShape" + suffix);
  table.addBothForms<verifyMemref<T>>("verifyMemRef" + suffix);
  table.add("verifyMemRef" + suffix, verifyWithOneRank<T>);
}

} // namespace

void addMemrefUtilities(BuiltinTable &table) {
  addFamily<int8_t>(table, "I8");
  addFamily<int16_t>(table, "I16");
  addFamily<int32_t>(table, "I32");
  addFamily<int64_t>(table, "I64");
  addFamily<uint64_t>(table, "Ind");
  addFamily<Half>(table, "F16");
  addFamily<Bfloat>(table, "BF16");
  addFamily<float>(table, "F32");
  addFamily<double>(table, "F64");
  addFamily<std::complex<float>>(table, "C32");
  addFamily<std::complex<double>>(table, "C64");
  table.addBothForms<printMemref<float, 0>>("printMemref0dF32");
  table.addBothForms<printMemref<float, 2>>("printMemref2dF32");
  table.addBothForms<printMemref<float, 3>>("printMemref3dF32");
  table.addBothForms<printMemref<float, 4>>("printMemref4dF32");
  table.addBothForms<printMemref<Matrix4x4, 2>>("printMemrefVector4x4xf32");
}

} // namespace rt
