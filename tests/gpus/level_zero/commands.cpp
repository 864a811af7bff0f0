// Command lists and queues. Nothing runs until it is waited for, and then the commands between two
// barriers run last to first.
#include "driver.h"

#include <algorithm>
#include <cstring>
#include <utility>

struct _ze_command_list_handle_t : rt::test_gpus::Object {
  using Object::Object;
  const rt::test_gpus::Memory &memory() const {
    return static_cast<ze_context_handle_t>(parent)->memory;
  }

  ze_device_handle_t device = nullptr;
  uint32_t group = 0;
  bool closed = false;
  /// Each submitted command has a copy, until it has run.
  std::shared_ptr<int> inUse = std::make_shared<int>();

  /// What lies between two barriers.
  struct Phase {
    std::vector<ze_event_handle_t> awaited;
    std::vector<std::function<void()>> commands;
    ze_event_handle_t signalled = nullptr;
  };
  std::vector<Phase> phases{1};
};

struct _ze_command_queue_handle_t : rt::test_gpus::Object {
  using Object::Object;
  uint32_t group = 0;
  std::shared_ptr<rt::test_gpus::DeferredQueue> work =
      std::make_shared<rt::test_gpus::DeferredQueue>();
};

namespace rt::test_gpus {
namespace {

void createList(ze_context_handle_t context, ze_device_handle_t device,
                const ze_command_list_desc_t *description, ze_command_list_handle_t *out) {
  requireTag(*description, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC);
  *out = new _ze_command_list_handle_t(context);
  (*out)->device = device;
  (*out)->group = description->commandQueueGroupOrdinal;
}

void resetList(ze_command_list_handle_t list) {
  require(list->inUse.use_count() == 1, "the list has not been waited for",
          ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE);
  list->closed = false;
  list->phases.assign(1, {});
}

void destroyList(ze_command_list_handle_t list) {
  resetList(list);
  delete list;
}

void closeList(ze_command_list_handle_t list) { list->closed = true; }

void requireAppendable(ze_command_list_handle_t list, ze_event_handle_t signal,
                       uint32_t waitCount) {
  require(!list->closed, "the list is closed");
  require(!signal && waitCount == 0, "only a barrier can have an event",
          ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
}

void appendBarrier(ze_command_list_handle_t list, ze_event_handle_t signal, uint32_t waitCount,
                   ze_event_handle_t *) {
  requireAppendable(list, nullptr, waitCount);
  list->phases.back().signalled = signal;
  list->phases.emplace_back();
}

void appendWait(ze_command_list_handle_t list, uint32_t count, ze_event_handle_t *events) {
  requireAppendable(list, nullptr, 0);
  list->phases.emplace_back().awaited.assign(events, events + count);
}

void appendCopy(ze_command_list_handle_t list, void *to, const void *from, size_t size,
                ze_event_handle_t signal, uint32_t waitCount, ze_event_handle_t *) {
  requireAppendable(list, signal, waitCount);
  const auto target = reinterpret_cast<uint64_t>(to), source = reinterpret_cast<uint64_t>(from);
  require(std::max(target, source) - std::min(target, source) >= size, "the ranges overlap",
          ZE_RESULT_ERROR_OVERLAPPING_REGIONS);
  auto bytesAt = [list, size](uint64_t address) {
    return isDeviceAddress(address) ? list->memory().resolve(address, size)
                                    : reinterpret_cast<uint8_t *>(address);
  };
  // Checked now, and again when the copy runs, by when the memory may have been freed.
  bytesAt(target);
  bytesAt(source);
  list->phases.back().commands.emplace_back(
      [=] { std::memcpy(bytesAt(target), bytesAt(source), size); });
}

void runKernel(const std::weak_ptr<pocl::Program> &module, const std::string &name,
               pocl::Launch launch, const Memory &memory) {
  const std::shared_ptr<pocl::Program> program = module.lock();
  require(program != nullptr, "a module was destroyed before its kernel ran");
  std::vector<uint64_t> addresses;
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    uint64_t &value = launch.arguments[i];
    if (launch.parameters[i].isPointer && value != 0) {
      addresses.push_back(value);
      value = reinterpret_cast<uint64_t>(memory.resolve(value, 0));
    }
  }
  program->run(name, launch);
  ++controls().launches;
  for (uint64_t address : addresses)
    if (!memory.guardsAreIntact(address))
      throw Refusal(ZE_RESULT_ERROR_DEVICE_LOST, "kernel " + name + " wrote outside an allocation");
}

void appendLaunch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                  const ze_group_count_t *groups, ze_event_handle_t signal, uint32_t waitCount,
                  ze_event_handle_t *) {
  requireAppendable(list, signal, waitCount);
  require(list->group == kComputeGroup, "this group of queues only copies",
          ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE);
  require(kernel->parent->parent == list->parent, "the kernel belongs to another context");
  require(kernel->groupSize.has_value(), "the group size is not set");
  require(kernel->arguments.size() == kernel->signature.parameters.size(),
          "an argument is not set");
  pocl::Launch launch{kernel->signature.parameters,
                      {},
                      *kernel->groupSize,
                      {groups->groupCountX, groups->groupCountY, groups->groupCountZ}};
  for (uint32_t count : launch.groupCount)
    require(count >= 1 && count <= list->device->maxGroupCount,
            "the group count is outside the device's limits");
  for (const auto &[index, value] : kernel->arguments)
    launch.arguments.push_back(value);
  list->phases.back().commands.emplace_back(
      [program = kernel->program, name = kernel->name, launch, list] {
        runKernel(program, name, launch, list->memory());
      });
}

void createQueue(ze_context_handle_t context, ze_device_handle_t,
                 const ze_command_queue_desc_t *description, ze_command_queue_handle_t *out) {
  requireTag(*description, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
  *out = new _ze_command_queue_handle_t(context);
  (*out)->group = description->ordinal;
}

void destroyQueue(ze_command_queue_handle_t queue) {
  require(queue->work->isIdle(), "the queue has not been waited for",
          ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE);
  delete queue;
}

void submitPhase(ze_command_queue_handle_t queue, ze_command_list_handle_t list,
                 const _ze_command_list_handle_t::Phase &phase) {
  for (ze_event_handle_t event : phase.awaited) {
    require(event->mark != nullptr, "nothing will signal the event");
    queue->work->add(
        [mark = event->mark, waiter = event->waiters, use = list->inUse] { mark->reach(); });
  }
  for (auto command = phase.commands.rbegin(); command != phase.commands.rend(); ++command)
    queue->work->add([run = *command, use = list->inUse] { run(); });
  if (phase.signalled) {
    require(!phase.signalled->mark, "the event has not been reset");
    phase.signalled->mark = Mark::place(queue->work, [] { return controls().launches.load(); });
  }
}

void submit(ze_command_queue_handle_t queue, uint32_t count, ze_command_list_handle_t *lists,
            ze_fence_handle_t) {
  for (uint32_t i = 0; i < count; ++i) {
    require(lists[i]->closed, "the list is not closed");
    require(lists[i]->group == queue->group && lists[i]->parent == queue->parent,
            "the list was made for other queues", ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE);
    for (const auto &phase : lists[i]->phases)
      submitPhase(queue, lists[i], phase);
  }
}

void synchronize(ze_command_queue_handle_t queue, uint64_t) {
  ++controls().waits;
  queue->work->finish();
}

} // namespace
} // namespace rt::test_gpus

using namespace rt::test_gpus;

RT_TABLE(CommandList, command_list) {
  table->pfnCreate = RT_ENTRY(zeCommandListCreate, Before, createList);
  table->pfnDestroy = RT_ENTRY(zeCommandListDestroy, After, destroyList);
  table->pfnClose = RT_ENTRY(zeCommandListClose, Before, closeList);
  table->pfnReset = RT_ENTRY(zeCommandListReset, Before, resetList);
  table->pfnAppendBarrier = RT_ENTRY(zeCommandListAppendBarrier, Before, appendBarrier);
  table->pfnAppendWaitOnEvents = RT_ENTRY(zeCommandListAppendWaitOnEvents, Before, appendWait);
  table->pfnAppendMemoryCopy = RT_ENTRY(zeCommandListAppendMemoryCopy, Before, appendCopy);
  table->pfnAppendLaunchKernel = RT_ENTRY(zeCommandListAppendLaunchKernel, Before, appendLaunch);
  return ZE_RESULT_SUCCESS;
}

RT_TABLE(CommandQueue, command_queue) {
  table->pfnCreate = RT_ENTRY(zeCommandQueueCreate, Before, createQueue);
  table->pfnDestroy = RT_ENTRY(zeCommandQueueDestroy, After, destroyQueue);
  table->pfnExecuteCommandLists = RT_ENTRY(zeCommandQueueExecuteCommandLists, Before, submit);
  table->pfnSynchronize = RT_ENTRY(zeCommandQueueSynchronize, After, synchronize);
  return ZE_RESULT_SUCCESS;
}
