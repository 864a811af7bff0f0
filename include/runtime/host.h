/* What a host may take into its own hands: a context's memory, threads and output, and when a call
 * stops. */
#ifndef RUNTIME_HOST_H
#define RUNTIME_HOST_H

#include "runtime/types.h"

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum rt_log_kind {
  RT_LOG_OUTPUT = 0,       /* what running code would print to standard output */
  RT_LOG_ERROR_OUTPUT = 1, /* and to standard error */
  RT_LOG_WARNING = 2       /* one of the compiler's warnings or reports */
} rt_log_kind;

typedef void (*rt_task)(void *task_data, size_t index);

/* A null function leaves that job to the library. Each may be called on any thread, and on several
 * at once. The table only grows at the end. */
typedef struct rt_host {
  size_t struct_size; /* as the host saw it; later entries count as null */
  void *user_data;
  /* Gets `user_data` once the context and its modules are gone, and with them every value that
   * holds memory from `allocate`. No other function is called after it. */
  void (*destroy)(void *user_data);

  /* Both or neither. They serve results, temporaries and rt_value_allocate, with no cache between.
   * Any alignment will do, and null fails the call. `size` comes back as it was asked for. */
  void *(*allocate)(void *user_data, size_t size);
  void (*deallocate)(void *user_data, void *memory, size_t size);

  /* Calls `task(task_data, i)` for each i below `count`, and returns once those calls have. They
   * may run on any threads or fibers, in any order or in turn: none waits for another. A task must
   * end on the thread that it began on. With this, the context starts no thread for its calls. */
  void (*parallel_for)(void *user_data, size_t count, rt_task task, void *task_data);
  /* What a `threads` option of 0 stands for, and so the largest `count`. 0 means the cores that the
   * process may use. */
  size_t thread_count;

  /* Output comes in whole lines with their newlines, but for what a thread leaves unfinished and
   * lines of over 64 KiB. Warnings come here unless rt_options_on_warning takes them. `text` is
   * valid during the call only. */
  void (*log)(void *user_data, rt_log_kind kind, const char *text, size_t size);
} rt_host;

/* As rt_context_create. The table is copied. After an error, `destroy` is not called. */
RT_API rt_error *rt_context_create_with_host(const rt_host *host, const rt_options *options,
                                             rt_context **out);

/* Any result but 0 stops the call, which then fails with RT_ERROR_CANCELLED. */
typedef int (*rt_cancel_callback)(void *user_data);

/* `callback` is asked when a call starts, and then about once a millisecond on each thread that
 * works for the call. To cancel from another thread or a signal handler, have it read an atomic
 * flag. Like any option of calls, it may be given to a context or a module, which `user_data` must
 * then outlive, as it must the context's modules. It stops a compile as a progress callback does.
 */
RT_API rt_error *rt_options_cancel_when(rt_options *options, rt_cancel_callback callback,
                                        void *user_data);

#ifdef __cplusplus
}
#endif

#endif
