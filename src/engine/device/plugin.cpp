#include "engine/device/plugin.h"

#include "engine/host/library.h"
#include "support/error.h"
#include "support/text.h"

#include <algorithm>
#include <cstring>

namespace rt {
namespace {

/// The size of the table's first edition, all of which is required.
constexpr size_t kLeastTableSize = offsetof(rt_backend, wait) + sizeof(rt_backend::wait);

using Entries = std::initializer_list<std::pair<const char *, bool>>;

const char *firstAbsent(Entries entries) {
  const auto *absent = std::ranges::find(entries, false, &Entries::value_type::second);
  return absent == entries.end() ? nullptr : absent->first;
}

/// Of entries that come all together or not at all.
const char *gapIn(Entries entries) {
  return std::ranges::any_of(entries, &Entries::value_type::second) ? firstAbsent(entries)
                                                                    : nullptr;
}

/// Null if it has all that it needs.
const char *missingEntry(const rt_backend &table) {
#define RT_ENTRY(member) std::pair(#member, table.member != nullptr)
  for (const char *missing :
       {firstAbsent({RT_ENTRY(name), RT_ENTRY(count_devices), RT_ENTRY(describe_device),
                     RT_ENTRY(open_device), RT_ENTRY(close_device), RT_ENTRY(allocate),
                     RT_ENTRY(deallocate), RT_ENTRY(load_image), RT_ENTRY(unload_image),
                     RT_ENTRY(find_kernel), RT_ENTRY(create_queue), RT_ENTRY(destroy_queue),
                     RT_ENTRY(copy), RT_ENTRY(launch), RT_ENTRY(wait)}),
        gapIn({RT_ENTRY(create_event), RT_ENTRY(destroy_event), RT_ENTRY(record_event),
               RT_ENTRY(poll_event), RT_ENTRY(wait_event), RT_ENTRY(order_after)}),
        gapIn({RT_ENTRY(allocate_pinned), RT_ENTRY(deallocate_pinned)}),
        table.seconds_between ? firstAbsent({RT_ENTRY(create_event)}) : nullptr,
        table.dlpack_device_type ? firstAbsent({RT_ENTRY(create_event), RT_ENTRY(adopt_queue)})
                                 : nullptr})
    if (missing)
      return missing;
#undef RT_ENTRY
  return nullptr;
}

} // namespace

rt_backend completed(const rt_backend &table) {
  rt_backend whole{};
  std::memcpy(&whole, &table, std::min(table.struct_size, sizeof whole));
  return whole;
}

const rt_backend &loadPlugin(const std::string &path) {
  auto refusal = [&](const std::string &why) {
    return Error(RT_ERROR_INVALID_ARGUMENT, quote(path) + " is not a backend plugin: " + why);
  };
  Library library(path);
  auto entry = reinterpret_cast<decltype(&rt_backend_entry)>(library.find("rt_backend_entry"));
  if (!entry)
    throw refusal("it does not export rt_backend_entry");
  library.keepLoaded();
  const rt_backend *table = entry();
  if (!table)
    throw refusal("rt_backend_entry returned null");
  if (table->struct_size < kLeastTableSize)
    throw refusal("its table has " + std::to_string(table->struct_size) + " bytes, not at least " +
                  std::to_string(kLeastTableSize));
  if (const char *missing = missingEntry(completed(*table)))
    throw refusal("its table has no " + quote(missing));
  std::string_view name = table->name;
  if (name.empty() || name == "cpu" || std::ranges::count(name, ':') != 0)
    throw refusal("a backend cannot be called " + quote(name));
  return *table;
}

} // namespace rt
