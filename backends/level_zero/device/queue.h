// An in-order queue. Level Zero runs a list's commands in any order, so barriers separate them.
#pragma once

#include "event.h"
#include "image.h"

#include <exception>
#include <list>

namespace rt::backends::level_zero {

/// Collects commands in a list, and submits it at a wait or an event. So if submitting fails,
/// nothing of it is left running on memory that the caller goes on to free.
class Queue {
public:
  /// On the host's queue, unless that is null.
  Queue(const Device &device, ze_command_queue_handle_t hosts);
  void destroy();

  void copy(void *to, const void *from, size_t size);
  void launch(Kernel &kernel, const rt_launch &launch);
  void orderAfter(const Event &event);
  void record(Event &event);
  void wait();

private:
  struct Batch {
    Owned<ze_command_list_handle_t, &Loader::zeCommandListDestroy> list;
    bool needsReset = false;
    /// Of the event at its end, if there is one.
    Event::Seen end;
  };

  ze_command_list_handle_t listForNextCommand();
  void openBatch();
  void submit();
  void synchronize();

  const Device &device_;
  Owned<ze_command_queue_handle_t, &Loader::zeCommandQueueDestroy> own_;
  ze_command_queue_handle_t handle_;
  /// The first is the one that collects commands.
  std::list<Batch> free_;
  std::list<Batch> submitted_;
  size_t collected_ = 0;
  /// Why commands that were accepted since the last wait did not run.
  std::exception_ptr loss_;
};

} // namespace rt::backends::level_zero
