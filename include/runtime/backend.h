/* What a backend gives libruntime so that kernels run on its devices.
 *
 * A plugin is a shared library that exports `rt_backend_entry`. It needs no library of ours. The
 * built-in backends use this same table. A struct that starts with its size, as its writer saw it,
 * may grow at the end; the others never change. A pointer that a function is given is valid during
 * that call only, unless its comment says otherwise. */
#ifndef RUNTIME_BACKEND_H
#define RUNTIME_BACKEND_H

#include "runtime/types.h"

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The backend defines these. */
typedef struct rt_backend_device rt_backend_device;
typedef struct rt_backend_queue rt_backend_queue;
typedef struct rt_backend_image rt_backend_image;
typedef struct rt_backend_kernel rt_backend_kernel;
typedef struct rt_backend_event rt_backend_event;

/* Where a failing function says why, naming the vendor's call. */
typedef struct rt_backend_message {
  char text[1024];
} rt_backend_message;

typedef struct rt_backend_device_info {
  size_t struct_size;    /* set by the caller, which zeroes the rest */
  char description[256]; /* what its driver calls it */
  char image_format[32]; /* "hsaco", "ptx" or "spirv" */
  char architecture[64]; /* "gfx942"; may be empty if the format is portable */
  uint64_t memory_bytes;
  uint64_t max_workgroup_memory_bytes;
  uint32_t max_workgroup_threads;
  uint32_t max_workgroup_size[3];
  uint32_t max_workgroup_count[3];
  char older_architectures[256]; /* others whose images it runs: best first, between spaces */
} rt_backend_device_info;

typedef enum rt_copy_direction {
  RT_COPY_TO_DEVICE = 0,
  RT_COPY_TO_HOST = 1,
  RT_COPY_ON_DEVICE = 2
} rt_copy_direction;

typedef enum rt_kernel_argument_kind {
  RT_KERNEL_SCALAR = 0,
  RT_KERNEL_POINTER = 1 /* the value is a device address, perhaps inside an allocation, or null */
} rt_kernel_argument_kind;

typedef struct rt_kernel_argument {
  const void *value;
  uint32_t size;
  uint32_t kind; /* rt_kernel_argument_kind */
} rt_kernel_argument;

/* Within the device's limits, and never empty. It is valid during `launch` only. */
typedef struct rt_launch {
  size_t struct_size;
  uint32_t workgroup_count[3];
  uint32_t workgroup_size[3];
  const rt_kernel_argument *arguments;
  size_t argument_count;
} rt_launch;

/* Any function may be called on any thread, and on several at once, except that one queue is used
 * by one thread at a time. A function that fails leaves nothing behind and the device usable. One
 * that destroys something is not called again for it, even if it fails. */
typedef struct rt_backend {
  size_t struct_size;
  const char *name; /* devices are called "<name>:<index>" */

  /* Fails, with the reason, if there is no driver or no device. */
  rt_code (*count_devices)(int32_t *count, rt_backend_message *why);
  rt_code (*describe_device)(int32_t index, rt_backend_device_info *info, rt_backend_message *why);
  rt_code (*open_device)(int32_t index, rt_backend_device **out, rt_backend_message *why);
  /* After all that was made on it has been destroyed. */
  rt_code (*close_device)(rt_backend_device *device, rt_backend_message *why);

  /* Device memory, aligned to 64 bytes. `size` is not zero. */
  rt_code (*allocate)(rt_backend_device *device, size_t size, void **out, rt_backend_message *why);
  /* After all work that uses it has been waited for. */
  rt_code (*deallocate)(rt_backend_device *device, void *memory, rt_backend_message *why);

  /* `build_flags` are for the driver's compiler, and may be empty. */
  rt_code (*load_image)(rt_backend_device *device, const void *bytes, size_t size,
                        const char *build_flags, rt_backend_image **out, rt_backend_message *why);
  rt_code (*unload_image)(rt_backend_image *image, rt_backend_message *why);
  /* The kernel belongs to the image. Several queues may launch it at once. */
  rt_code (*find_kernel)(rt_backend_image *image, const char *name, rt_backend_kernel **out,
                         rt_backend_message *why);

  /* A queue runs its copies and launches in order, at some time before `wait` returns. */
  rt_code (*create_queue)(rt_backend_device *device, rt_backend_queue **out,
                          rt_backend_message *why);
  /* After its work has been waited for. */
  rt_code (*destroy_queue)(rt_backend_queue *queue, rt_backend_message *why);
  /* The host's memory is left alone until the copy has been waited for. */
  rt_code (*copy)(rt_backend_queue *queue, rt_copy_direction direction, void *to, const void *from,
                  size_t size, rt_backend_message *why);
  rt_code (*launch)(rt_backend_queue *queue, rt_backend_kernel *kernel, const rt_launch *launch,
                    rt_backend_message *why);
  rt_code (*wait)(rt_backend_queue *queue, rt_backend_message *why);

  /* The rest is optional: an entry may be null, or lie past `struct_size`. */

  /* Events, all six or none. Without them every call ends before it returns, and cannot be
   * interrupted while the device works. An event is recorded again, or destroyed, only after it
   * and all work that was ordered after it have been waited for. It may outlive its queue. */
  rt_code (*create_event)(rt_backend_device *device, int32_t timed, rt_backend_event **out,
                          rt_backend_message *why);
  rt_code (*destroy_event)(rt_backend_event *event, rt_backend_message *why);
  /* The event is reached when the queue's work so far is done. That work must now run without a
   * further call. */
  rt_code (*record_event)(rt_backend_queue *queue, rt_backend_event *event,
                          rt_backend_message *why);
  /* These two fail if the work did. Several threads may use one event. A poll that sets `reached`
   * to 1 counts as a wait. */
  rt_code (*poll_event)(rt_backend_event *event, int32_t *reached, rt_backend_message *why);
  rt_code (*wait_event)(rt_backend_event *event, rt_backend_message *why);
  /* Holds the queue's later work back until a recorded event of the same device is reached. The
   * host does not wait. */
  rt_code (*order_after)(rt_backend_queue *queue, rt_backend_event *event, rt_backend_message *why);

  /* By the device's clock, between two timed events of one queue that have been waited for. */
  rt_code (*seconds_between)(rt_backend_event *start, rt_backend_event *end, double *seconds,
                             rt_backend_message *why);

  /* The host's memory, pinned so that a copy to or from it does not block. Both or neither. */
  rt_code (*allocate_pinned)(rt_backend_device *device, size_t size, void **out,
                             rt_backend_message *why);
  rt_code (*deallocate_pinned)(rt_backend_device *device, void *memory, rt_backend_message *why);

  /* A queue whose work goes onto `stream`, the vendor's handle of one that the host made; null is
   * the vendor's default stream, if it has one. It fails with RT_ERROR_INVALID_ARGUMENT for a
   * stream that it can tell is not the device's. `destroy_queue` must not touch the stream, which
   * may be gone by then. */
  rt_code (*adopt_queue)(rt_backend_device *device, void *stream, rt_backend_queue **out,
                         rt_backend_message *why);
  /* The vendor's context in which the host must make such a stream, if it has no other way to get
   * that. It belongs to the device. */
  void *(*native_context)(rt_backend_device *device);

  /* The DLDeviceType under which other libraries share device addresses with this backend, and
   * number their devices alike; or 0. It needs events, and `adopt_queue` with a default stream. */
  int64_t dlpack_device_type;
} rt_backend;

/* Defined by a plugin. The table must stay valid while the plugin is loaded. */
RT_API const rt_backend *rt_backend_entry(void);

#ifdef __cplusplus
}
#endif

#endif
