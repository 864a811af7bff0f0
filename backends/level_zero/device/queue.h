// An in-order queue. Level Zero runs a list's commands in any order, so barriers separate them.
#pragma once

#include "image.h"

#include <exception>

namespace rt::backends::level_zero {

/// Records commands, and submits them when they are waited for. So if submitting fails, nothing
/// is left running on memory that the caller goes on to free.
class Queue {
public:
  explicit Queue(const Device &device);
  void destroy();

  void copy(void *to, const void *from, size_t size);
  void launch(Kernel &kernel, const rt_launch &launch);
  void wait();

private:
  ze_command_list_handle_t listForNextCommand();
  void runRecorded();

  Owned<ze_command_queue_handle_t, &Loader::zeCommandQueueDestroy> queue_;
  Owned<ze_command_list_handle_t, &Loader::zeCommandListDestroy> list_;
  size_t recorded_ = 0;
  bool listIsSpent_ = false;
  /// Why commands that were accepted since the last wait did not run.
  std::exception_ptr loss_;
};

} // namespace rt::backends::level_zero
