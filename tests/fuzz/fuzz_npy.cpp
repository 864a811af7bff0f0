#include "failure.h"
#include "formats/npy.h"
#include "fuzzer.h"

using namespace rt::cli;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Array array;
  try {
    array = readNpy({reinterpret_cast<const char *>(data), size});
  } catch (const Failure &) {
    return 0;
  }
  demand(array.data.size() == byteSize(*array.element, array.shape), "the data fits the shape");
  Array again = readNpy(writeNpy(array));
  demand(again.element == array.element && again.shape == array.shape && again.data == array.data,
         "an array reads back as written");
  return 0;
}
