// Checks one backend's table: on a test GPU, or with no library named, on the real driver.
#include "backends/suite.h"
#include "engine/device/built_in_backends.h"

#include <algorithm>
#include <cstring>

namespace {

constexpr const char *kUsage =
    "usage: backend_conformance BACKEND\n"
    "       backend_conformance PLUGIN.so\n"
    "       tests/with-test-gpus backend_conformance BACKEND TEST_GPU_LIBRARY [PLUGIN.so]";

const rt_backend *findTable(std::string_view nameOrPath) {
  for (const rt_backend *table : rt::backends::builtIn())
    if (table->name == nameOrPath)
      return table;
  void *library = dlopen(std::filesystem::absolute(nameOrPath).c_str(), RTLD_NOW);
  void *entry = library ? dlsym(library, "rt_backend_entry") : nullptr;
  return entry ? reinterpret_cast<decltype(&rt_backend_entry)>(entry)() : nullptr;
}

int stop(int status, const char *why) {
  std::puts(why ? why : "the plugin has no table");
  return status;
}

} // namespace

int main(int argc, char **argv) {
  using namespace rt::conformance;
  constexpr int kSkipped = 77;
  testing::InitGoogleTest(&argc, argv);
  const char *present = std::getenv("RT_TEST_GPUS");
  if (argc < 2 || (argc > 2 && !present))
    return stop(2, kUsage);
  if (argc > 2 && !std::strstr(present, argv[1]))
    return kSkipped; // with-test-gpus has said why
  if (argc > 2 && !(testGpu = dlopen(argv[2], RTLD_NOW)))
    return stop(1, dlerror());

  const rt_backend *found = findTable(argv[argc > 3 ? 3 : 1]);
  if (!found)
    return stop(1, dlerror());
  static rt_backend table;
  std::memcpy(&table, found, std::min(found->struct_size, sizeof table));
  backend = &table;
  rt_backend_message why{};
  if (backend->count_devices(&deviceCount, &why) != RT_OK)
    return stop(testGpu ? 1 : kSkipped, why.text);
  return RUN_ALL_TESTS();
}
