#include "engine/host/host.h"

#include "support/error.h"

#include <algorithm>
#include <cstring>
#include <string>

namespace rt {
namespace {

/// As for the `threads` option.
constexpr size_t kMostThreads = 1024;

rt_host checkedTable(const rt_host &given) {
  auto refuse = [](const std::string &why) {
    throw Error(RT_ERROR_INVALID_ARGUMENT, "the host's table: " + why);
  };
  if (given.struct_size < offsetof(rt_host, destroy) || given.struct_size % alignof(rt_host) != 0)
    refuse("struct_size must be sizeof(rt_host), not " + std::to_string(given.struct_size));
  rt_host table{};
  std::memcpy(&table, &given, std::min(given.struct_size, sizeof table));
  if (!table.allocate != !table.deallocate)
    refuse("allocate and deallocate must be given together");
  table.thread_count = std::min(table.thread_count, kMostThreads);
  return table;
}

} // namespace

Host::Host(const rt_host &given) : table(checkedTable(given)) {}

Host::~Host() {
  if (ownsUserData_ && table.destroy)
    table.destroy(table.user_data);
}

void Host::warn(void *self, const char *text, size_t size) {
  const rt_host &table = static_cast<const Host *>(self)->table;
  table.log(table.user_data, RT_LOG_WARNING, text, size);
}

} // namespace rt
