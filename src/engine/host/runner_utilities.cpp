#include "engine/host/builtin_table.h"
#include "engine/host/number_text.h"
#include "engine/host/output.h"
#include "engine/memory/view.h"
#include "support/error.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <random>

namespace rt {
namespace {

using Generator = std::mt19937;

template <typename T>
void printNumber(T value) {
  printText(textOf(value));
}

template <typename T>
void addNarrowFloatPrinter(BuiltinTable &table, const char *name) {
  table.add(name, +[](uint16_t bits) { printNumber(T{bits}); });
  // Declared with the float type itself, it arrives in the low bits of a float's register.
  auto fromRegister =
      +[](float bits) { printNumber(static_cast<T>(std::bit_cast<uint32_t>(bits) & 0xffff)); };
  table.add(name, fromRegister).arguments = {kBuiltinType<T>};
}

template <typename Duration>
auto timeSinceEpoch() {
  return std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}

void copyMemref(int64_t elementSize, rt_unranked_memref *from, rt_unranked_memref *to) {
  View source = viewOf(*from, elementSize);
  View target = viewOf(*to, elementSize);
  if (!haveSameSizes(source, target))
    throw Error(RT_ERROR_CHECK, "memrefCopy: the source and the target differ in shape");
  if (!overlap(source, target))
    return copyElements(source, target);
  std::vector<char> bytes(source.bytes());
  std::vector<int64_t> strides(source.sizes.size());
  setRowMajor(source.sizes, strides.data());
  View between = source;
  between.first = bytes.data();
  between.strides = strides.data();
  measure(between);
  copyElements(source, between);
  copyElements(between, target);
}

/// Lets `change` work on the first `count` elements as an array, whatever their stride.
template <typename T, typename Change>
void changeElements(const View &view, size_t count, Change change) {
  auto *first = reinterpret_cast<T *>(view.first);
  std::vector<T> elements(count);
  for (size_t i = 0; i < count; ++i)
    elements[i] = first[static_cast<int64_t>(i) * view.strides[0]];
  change(elements);
  for (size_t i = 0; i < count; ++i)
    first[static_cast<int64_t>(i) * view.strides[0]] = elements[i];
}

void fillWithPermutation(Memref<uint64_t, 1> memref, Generator *generator) {
  View view = viewOf(memref.descriptor(), sizeof(uint64_t));
  changeElements<uint64_t>(view, view.count, [&](std::vector<uint64_t> &elements) {
    std::iota(elements.begin(), elements.end(), 0);
    std::shuffle(elements.begin(), elements.end(), *generator);
  });
}

template <typename T>
void sortFirst(uint64_t count, Memref<T, 1> memref) {
  View view = viewOf(memref.descriptor(), sizeof(T));
  if (count > static_cast<uint64_t>(view.count))
    throw Error(RT_ERROR_CHECK, "cannot sort " + std::to_string(count) + " of " +
                                    std::to_string(view.count) + " elements");
  changeElements<T>(view, count, [](std::vector<T> &elements) {
    // NaNs go last, since sorting them may run out of bounds.
    auto nans = std::ranges::partition(elements, [](T value) { return !std::isnan(value); });
    std::sort(elements.begin(), nans.begin());
  });
}

} // namespace

void addRunnerUtilities(BuiltinTable &table) {
  table.add("printI64", printNumber<int64_t>);
  table.add("printU64", printNumber<uint64_t>);
  table.add("printF32", printNumber<float>);
  table.add("printF64", printNumber<double>);
  addNarrowFloatPrinter<Half>(table, "printF16");
  addNarrowFloatPrinter<Bfloat>(table, "printBF16");
  table.add("printString", +[](const char *text) { printText(text); });
  table.add("printOpen", +[] { printText("( "); });
  table.add("printClose", +[] { printText(" )"); });
  table.add("printComma", +[] { printText(", "); });
  table.add("printNewline", +[] { printText("\n"); });
  table.add(
      "printFlops", +[](double flops) {
        printText(std::to_string(flops / 1e9) + " GFLOPS\n", RT_LOG_ERROR_OUTPUT);
      });

  table.add("rtclock", timeSinceEpoch<std::chrono::duration<double>>);
  table.add("nanoTime", timeSinceEpoch<std::chrono::nanoseconds>);

  table.add("rtsrand", +[](uint64_t seed) { return new Generator(seed); });
  table.add(
      "rtrand", +[](Generator *generator, uint64_t most) {
        return std::uniform_int_distribution<uint64_t>(0, most)(*generator);
      });
  table.add("rtdrand", +[](Generator *generator) { delete generator; });
  table.addBothForms<fillWithPermutation>("shuffle");

  table.add("memrefCopy", copyMemref);
  table.addBothForms<sortFirst<int64_t>>("stdSortI64");
  table.addBothForms<sortFirst<float>>("stdSortF32");
  table.addBothForms<sortFirst<double>>("stdSortF64");
}

} // namespace rt
