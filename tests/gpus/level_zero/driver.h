// A Level Zero driver for tests: two GPUs, whose kernels run on PoCL. It is as unhelpful as the
// specification allows, so that a caller which relies on more than it promises gets wrong results.
#pragma once

#include "../control_state.h"
#include "../deferred_queue.h"
#include "memory.h"
#include "pocl.h"
#include "refusal.h"

#include <level_zero/ze_ddi.h>

#include <functional>

struct _ze_device_handle_t {
  const char *name;
  uint32_t maxGroupCount;
};

namespace rt::test_gpus {

constexpr uint32_t kMaxGroupSize = 1024;
constexpr uint64_t kMemorySize = uint64_t{8} << 30;
constexpr uint64_t kMaxAllocationSize = uint64_t{2} << 30;
/// Group 0 only copies.
constexpr uint32_t kComputeGroup = 1;

/// Counts as live, and as a child of its parent, which must outlive it.
struct Object {
  explicit Object(Object *parent = nullptr);
  Object(const Object &) = delete;
  ~Object();

  Object *parent;
  size_t children = 0;
};

/// Ends the process: a caller may not look at the status of a destruction.
[[noreturn]] void reportLeak(const char *what, size_t count);

template <typename Handle>
void destroy(Handle *handle) {
  delete handle;
}

/// When an injected failure takes effect. A destruction or a wait does its work first.
enum class Fails { Before, After };

ze_result_t serve(const char *function, Fails fails, const std::function<void()> &body);

/// Makes a table's entry of a function that throws `Refusal`.
#define RT_ENTRY(name, fails, function)                                                            \
  [](auto... arguments) { return serve(#name, Fails::fails, [&] { function(arguments...); }); }

} // namespace rt::test_gpus

struct _ze_context_handle_t : rt::test_gpus::Object {
  rt::test_gpus::Memory memory;
  std::map<void *, std::unique_ptr<char[]>> pinned;
};

struct _ze_event_pool_handle_t : rt::test_gpus::Object {
  using Object::Object;
  bool timed = false;
};

struct _ze_event_handle_t : rt::test_gpus::Object {
  using Object::Object;
  /// Null until a list that signals it is submitted.
  std::shared_ptr<rt::test_gpus::Mark> mark;
  /// Each submitted command that waits for it has a copy, until it has run.
  std::shared_ptr<int> waiters = std::make_shared<int>();
};

struct _ze_module_handle_t : rt::test_gpus::Object {
  using Object::Object;
  std::map<std::string, rt::test_gpus::Signature> signatures;
  std::shared_ptr<rt::test_gpus::pocl::Program> program;
};

struct _ze_kernel_handle_t : rt::test_gpus::Object {
  using Object::Object;
  std::string name;
  rt::test_gpus::Signature signature;
  std::weak_ptr<rt::test_gpus::pocl::Program> program;
  std::map<uint32_t, uint64_t> arguments;
  std::optional<std::array<uint32_t, 3>> groupSize;
};

/// Defines the function by which the loader asks for a table.
#define RT_TABLE(name, type)                                                                       \
  ze_result_t zeGet##name##ProcAddrTable(ze_api_version_t, ze_##type##_dditable_t *table)
