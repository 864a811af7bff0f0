/* What a backend gives libruntime so that kernels run on its devices.
 *
 * A plugin is a shared library that exports `rt_backend_entry`. It needs no library of ours. The
 * built-in backends use this same table. Structs start with their size as their writer saw it, and
 * only grow at the end. */
#ifndef RUNTIME_BACKEND_H
#define RUNTIME_BACKEND_H

#include "runtime/runtime.h"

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

/* Where a failing function says why, naming the vendor's call. */
typedef struct rt_backend_message {
  char text[1024];
} rt_backend_message;

typedef struct rt_backend_device_info {
  size_t struct_size; /* set by the caller, which zeroes the rest */
  char name[256];
  char image_format[32]; /* "hsaco" or "spirv" */
  char architecture[64]; /* "gfx942"; may be empty if the format is portable */
  uint64_t memory_bytes;
  uint64_t max_workgroup_memory_bytes;
  uint32_t max_workgroup_threads;
  uint32_t max_workgroup_size[3];
  uint32_t max_workgroup_count[3];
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
  rt_code (*release)(rt_backend_device *device, void *memory, rt_backend_message *why);

  rt_code (*load_image)(rt_backend_device *device, const void *bytes, size_t size,
                        const char *build_flags, rt_backend_image **out, rt_backend_message *why);
  rt_code (*unload_image)(rt_backend_image *image, rt_backend_message *why);
  /* The kernel belongs to the image. Several queues may launch it at once. */
  rt_code (*find_kernel)(rt_backend_image *image, const char *name, rt_backend_kernel **out,
                         rt_backend_message *why);

  /* A queue runs its copies and launches in order, at some time before `wait` returns. */
  rt_code (*create_queue)(rt_backend_device *device, rt_backend_queue **out,
                          rt_backend_message *why);
  rt_code (*destroy_queue)(rt_backend_queue *queue, rt_backend_message *why);
  /* The host's memory is left alone until the next `wait`. */
  rt_code (*copy)(rt_backend_queue *queue, rt_copy_direction direction, void *to, const void *from,
                  size_t size, rt_backend_message *why);
  rt_code (*launch)(rt_backend_queue *queue, rt_backend_kernel *kernel, const rt_launch *launch,
                    rt_backend_message *why);
  rt_code (*wait)(rt_backend_queue *queue, rt_backend_message *why);
} rt_backend;

/* Defined by a plugin. The table must stay valid while the plugin is loaded. */
RT_API const rt_backend *rt_backend_entry(void);

#ifdef __cplusplus
}
#endif

#endif
