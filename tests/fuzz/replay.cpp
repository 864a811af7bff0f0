// Stands in for libFuzzer's main: runs the target once on each file that is named.
#include "fuzzer.h"
#include "support/file.h"

int main(int argc, char **argv) {
  demand(argc > 1, "there is an input to replay");
  for (int i = 1; i < argc; ++i) {
    std::string input = rt::readFile(argv[i]);
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t *>(input.data()), input.size());
  }
}
