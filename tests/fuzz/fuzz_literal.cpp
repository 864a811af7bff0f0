// The input's first byte picks the type that the signature expects, and the rest is the literal.
#include "failure.h"
#include "fuzzer.h"
#include "values/literal.h"

using namespace rt::cli;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0)
    return 0;
  size_t choice = data[0] / 2 % (allElements().size() + 1);
  ExpectedType expected{choice < allElements().size() ? &allElements()[choice] : nullptr,
                        data[0] % 2 == 1};
  try {
    Array array = parseLiteral({reinterpret_cast<const char *>(data) + 1, size - 1}, expected);
    demand(array.shape.size() <= kMaxRank, "the rank is bounded");
    demand(array.data.size() == byteSize(*array.element, array.shape), "the data fits the shape");
  } catch (const Failure &) {
    return 0;
  }
  return 0;
}
