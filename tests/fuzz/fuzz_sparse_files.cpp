#include "failure.h"
#include "formats/array_files.h"
#include "fuzzer.h"

using namespace rt::cli;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Array array;
  try {
    // Any text with no banner is then FROSTT.
    array = readArrayFile({reinterpret_cast<const char *>(data), size}, "x.tns", {});
  } catch (const Failure &) {
    return 0;
  }
  if (!array.isSparse())
    return 0;
  demand(array.coordinates.size() == array.shape.size(), "each dimension has coordinates");
  for (size_t axis = 0; axis < array.shape.size(); ++axis) {
    demand(array.coordinates[axis].size() == array.count(), "each entry has a value");
    for (int64_t coordinate : array.coordinates[axis])
      demand(coordinate >= 0 && coordinate < array.shape[axis], "each entry is within the shape");
  }
  if (array.element->kind != Kind::Float)
    return 0;
  Array again = readFrostt(writeFrostt(array), {array.element});
  demand(again.shape == array.shape && again.coordinates == array.coordinates,
         "the entries read back as written");
  return 0;
}
