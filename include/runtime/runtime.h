/* libruntime's C ABI: compile MLIR, load it, call it.
 *
 * These rules hold for every function here, in host.h and in sparse.h, unless its comment differs.
 *
 * Errors.    A function that can fail returns null, or an error that the caller destroys. After an
 *            error `*out` is null or empty.
 * Ownership. A handle that comes back non-const is the caller's to destroy, and a value in `*out`
 *            the caller's to release, in any order. Destroying null does nothing. A const handle,
 *            struct or string is borrowed, and lives as long as the handle that gave it, or for
 *            ever if none did. What a function is passed is not used after it returns.
 * Threads.   Any thread may call any function at any time, on the same handles too. But options
 *            and values must not change, nor a handle be destroyed, while another thread uses them.
 * Options.   A pointer to const options may be null. They are laid over the context's or module's.
 * Lists.     A function that ends in `_at` gives null past the last item. */
#ifndef RUNTIME_RUNTIME_H
#define RUNTIME_RUNTIME_H

#include "runtime/types.h"

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The library's release, as "major.minor.patch". */
RT_API const char *rt_version(void);
/* The version of the bundled MLIR, as "22.1.8". */
RT_API const char *rt_mlir_version(void);

/* ---- Errors ---- */

/* For a host function to return, which hands it over. The message is copied. */
RT_API rt_error *rt_error_create(rt_code code, const char *message);
/* Of null, these give RT_OK and "". */
RT_API rt_code rt_error_code(const rt_error *error);
RT_API const char *rt_error_message(const rt_error *error);
RT_API void rt_error_destroy(rt_error *error);

/* ---- Values ---- */

/* In bytes. */
RT_API size_t rt_element_size(rt_element_type type);
/* As MLIR spells it: "f32", "ui8", "complex<f64>". */
RT_API const char *rt_element_name(rt_element_type type);

/* These four own nothing, and need no release. A scalar is copied from `data`. */
RT_API rt_value rt_scalar_value(rt_element_type type, const void *data);
RT_API rt_value rt_pointer_value(void *pointer);
/* A view of the caller's ranked descriptor, which must outlive the value. */
RT_API rt_value rt_memref_value(rt_element_type type, int64_t rank, void *descriptor);
/* The same for dense row-major elements: it first sets the descriptor's strides from its sizes. */
RT_API rt_value rt_row_major_value(rt_element_type type, int64_t rank, void *descriptor);
/* Of a buffer or a sparse tensor; otherwise 0 and null. */
RT_API int64_t rt_value_rank(const rt_value *value);
RT_API const int64_t *rt_value_sizes(const rt_value *value);
/* The address of a memref value's first element, which for a device value is the device's. */
RT_API void *rt_value_data(const rt_value *value);
/* A new row-major buffer, not initialized, owned like a result. It keeps its device alive. */
RT_API rt_error *rt_value_allocate(rt_context *context, const rt_device *device,
                                   rt_element_type type, int64_t rank, const int64_t *sizes,
                                   rt_value *out);
/* Copies the elements of one buffer to another of the same type and sizes, wherever each is. It
 * follows the pending calls that use either, and is complete when it returns. It takes a call's
 * options; `stream` is one of the source's device, or if that is the CPU, of the destination's. */
RT_API rt_error *rt_value_copy(const rt_value *from, const rt_value *to, const rt_options *options);
/* Frees what a result owns and empties it. Harmless on any other value, and on null. Of the copies
 * that were made of one rt_value, release only one. */
RT_API void rt_value_release(rt_value *value);

/* DLPack 1.x, in the host's memory or a GPU's. Nothing is copied, and the read-only flag carries
 * over. After an error, `tensor` or `value` is still the caller's. */
struct DLManagedTensorVersioned;
/* Takes `tensor` over: releasing the value calls its deleter, once no pending call uses it. */
RT_API rt_error *rt_value_from_dlpack(rt_context *context, struct DLManagedTensorVersioned *tensor,
                                      rt_value *out);
/* Takes `value` over and empties it: the tensor's deleter releases it. The elements of a value that
 * has no owner must outlive the tensor. The `stream` of `options`, or else this thread, waits for
 * the pending calls that use the value. */
RT_API rt_error *rt_value_to_dlpack(rt_value *value, const rt_options *options,
                                    struct DLManagedTensorVersioned **out);

/* ---- Options ---- */

/* A context, module or call keeps a copy of the options that it is given, so they may be changed or
 * destroyed afterwards. */
RT_API rt_error *rt_options_create(rt_options **out);
RT_API rt_error *rt_options_copy(const rt_options *options, rt_options **out);
RT_API void rt_options_destroy(rt_options *options);
/* Fails for an unknown key or a bad value, and then changes nothing. */
RT_API rt_error *rt_options_set(rt_options *options, const char *key, const char *value);
/* For a value that may hold zero bytes, such as a schedule in bytecode. */
RT_API rt_error *rt_options_set_bytes(rt_options *options, const char *key, const void *value,
                                      size_t size);

/* The table of options, row by row. */
RT_API const rt_option_info *rt_option_at(size_t index);

/* Takes text or bytes, which are valid during the call only. */
typedef void (*rt_text_callback)(void *user_data, const char *text, size_t size);

/* Receives each of the compiler's warnings and reports, on the compiling thread. Here and below,
 * `user_data` must outlive each compile that uses the callback, as a context's default too. */
RT_API rt_error *rt_options_on_warning(rt_options *options, rt_text_callback callback,
                                       void *user_data);

/* Is called about ten times a second while a compile lasts, on the compiling thread. It is not
 * called with `isolation=none`. */
RT_API rt_error *rt_options_on_progress(rt_options *options, rt_progress_callback callback,
                                        void *user_data);

/* A host function. `args` are borrowed. It fills `results`, which come with their kind and element
 * type set; a buffer there is copied, and then released if it has an owner. It may run on several
 * threads at once. */
typedef rt_error *(*rt_host_callback)(void *user_data, const rt_value *args, size_t arg_count,
                                      rt_value *results, size_t result_count);

/* Binds a declared function (called by MLIR's C convention) or global to an address, which must
 * stay valid as long as the modules that use it. */
RT_API rt_error *rt_options_bind_symbol(rt_options *options, const char *name, void *address);
/* Binds a declared function to a callback. `destroy`, unless null, gets `user_data` once the
 * options and every module loaded with them are gone, or at once if this call fails. */
RT_API rt_error *rt_options_bind_callback(rt_options *options, const char *name,
                                          rt_host_callback callback, void *user_data,
                                          void (*destroy)(void *user_data));

/* ---- Contexts and devices ---- */

/* `options` are the defaults for all that the context does. host.h has the host's own memory,
 * threads and log, and a way to stop a call. */
RT_API rt_error *rt_context_create(const rt_options *options, rt_context **out);
/* Its modules and values go on working. */
RT_API void rt_context_destroy(rt_context *context);

/* The context's devices, the CPU first. Looking past the CPU loads the drivers.
 * Contexts have their devices in common, and a device lives while a context, module or value has
 * it. Wherever a device is passed, null stands for the CPU, as it does in an rt_value. */
RT_API const rt_device *rt_device_at(rt_context *context, size_t index);
/* Fails with the reason why there is no such device. */
RT_API rt_error *rt_device_find(rt_context *context, const char *name, const rt_device **out);
/* For each backend that has no device, its name and why. */
RT_API const char *rt_backend_problem_at(rt_context *context, size_t index);
/* What the `device` option takes: "cpu", "rocm:0". */
RT_API const char *rt_device_name(const rt_device *device);
/* What its driver calls it. */
RT_API const char *rt_device_description(const rt_device *device);
/* "gfx942", "sm_90"; "generic" if it takes portable code. */
RT_API const char *rt_device_architecture(const rt_device *device);
/* In bytes. */
RT_API uint64_t rt_device_memory(const rt_device *device);
/* The vendor's context in which to make a queue for the `stream` option, such as a
 * ze_context_handle_t. It belongs to the device, and is null if any of its streams will do. */
RT_API rt_error *rt_device_native_context(const rt_device *device, void **out);

/* ---- Modules ---- */

/* Compiles MLIR text or bytecode, and loads it. With the `load` option off, the module can be
 * queried and saved but not called, so it may be for another machine or have unbound imports. */
RT_API rt_error *rt_compile(rt_context *context, const void *source, size_t size,
                            const rt_options *options, rt_module **out);
RT_API rt_error *rt_compile_file(rt_context *context, const char *path, const rt_options *options,
                                 rt_module **out);
/* Compiles as far as `after` (a stage's name, "llvm" or "asm"), and hands the text to `callback`
 * before it returns. */
RT_API rt_error *rt_dump(rt_context *context, const void *source, size_t size, const char *after,
                         const rt_options *options, rt_text_callback callback, void *user_data);
/* Loads the bytes of a .rtm file, which are copied, and trusted like any machine code. */
RT_API rt_error *rt_load(rt_context *context, const void *bytes, size_t size,
                         const rt_options *options, rt_module **out);
RT_API rt_error *rt_load_file(rt_context *context, const char *path, const rt_options *options,
                              rt_module **out);
/* Hands the bytes of a .rtm file to `callback`, in one piece, before it returns. */
RT_API rt_error *rt_module_save(const rt_module *module, rt_text_callback callback,
                                void *user_data);
/* Replaces the file in one step, so that a failure leaves the old one. */
RT_API rt_error *rt_module_save_file(const rt_module *module, const char *path);
/* Waits for the module's pending calls. Its functions end with it, and its results do not. */
RT_API void rt_module_destroy(rt_module *module);

/* Functions belong to their module. */
RT_API rt_error *rt_module_find(const rt_module *module, const char *name, const rt_function **out);
/* The public functions, in the source's order. */
RT_API const rt_function *rt_module_function_at(const rt_module *module, size_t index);

/* A kernel, loop or copy of a module compiled with the `profile` option. It only grows at the end,
 * and its strings belong to the module. */
typedef struct rt_profile_entry {
  const char *name;     /* "contraction 128x?x768 f32", "affine.for" */
  const char *location; /* "model.mlir:41:10", or empty */
  uint64_t calls;
  /* In all of the calls. Work that was not counted is zero. */
  double seconds;
  double flops;
  double bytes;
} rt_profile_entry;

typedef void (*rt_profile_callback)(void *user_data, const rt_profile_entry *entry);

/* Hands over each entry that has run since this was last called, in the program's order. `entry` is
 * valid during the callback only. */
RT_API rt_error *rt_module_take_profile(const rt_module *module, rt_profile_callback callback,
                                        void *user_data);

/* ---- Functions ---- */

RT_API const char *rt_function_name(const rt_function *function);
RT_API size_t rt_function_argument_count(const rt_function *function);
RT_API size_t rt_function_result_count(const rt_function *function);
RT_API const rt_parameter *rt_function_argument_at(const rt_function *function, size_t index);
RT_API const rt_parameter *rt_function_result_at(const rt_function *function, size_t index);

/* Checks the arguments and calls the function. Each of `results` is either empty, and becomes the
 * caller's to release, or a buffer of the caller's that receives the result. Giving a tensor
 * argument as that buffer donates it. After an error the empty results are still empty. An argument
 * that the function consumes is emptied. If any argument is on the module's device, so are the new
 * results. */
RT_API rt_error *rt_call(const rt_function *function, rt_value *args, size_t arg_count,
                         rt_value *results, size_t result_count, const rt_options *options);

/* ---- Asynchronous calls ---- */

/* A call that a device may still be running. It may outlive its module and its values. */
typedef struct rt_pending rt_pending;

/* As rt_call, but it returns without waiting for the device, unless the host needs its data. New
 * results are on the device, and may be passed on or released at once, as may the arguments. Host
 * memory is not touched after it returns. On the CPU the call is over by then. */
RT_API rt_error *rt_enqueue(const rt_function *function, rt_value *args, size_t arg_count,
                            rt_value *results, size_t result_count, const rt_options *options,
                            rt_pending **out);
/* Returns, as often as it is asked, the failure of the call or of one that wrote its arguments.
 * RT_ERROR_CANCELLED ends only the wait: the call goes on. */
RT_API rt_error *rt_pending_wait(const rt_pending *pending, const rt_options *options);
/* The same without waiting. `done` becomes 1 if the call is over, failed or not, and else 0. */
RT_API rt_error *rt_pending_poll(const rt_pending *pending, int *done);
/* Neither waits for the call nor stops it. */
RT_API void rt_pending_destroy(rt_pending *pending);

/* ---- The way out: calls with no checks of their arguments ---- */

/* What running code needs: its threads, its memory, and a place for an error. */
typedef struct rt_frame rt_frame;

/* A function's machine code. `args[i]` points at a scalar (i1 as a byte), a pointer, a ranked
 * descriptor in exactly the declared layout, or an rt_unranked_memref; `results[i]` points at room
 * for one. It returns an rt_code. A returned buffer is borrowed until the frame ends. */
typedef int32_t (*rt_unchecked_entry)(rt_frame *frame, void *const *args, void *const *results);

/* Valid as long as the module. Null if the function cannot be called. */
RT_API rt_unchecked_entry rt_function_unchecked_entry(const rt_function *function);
/* A frame in which this thread may run `function`'s entry any number of times, until one fails.
 * The function must have been loaded on the CPU. */
RT_API rt_error *rt_frame_begin(const rt_function *function, const rt_options *options,
                                rt_frame **out);
/* Frees the frame and all that was allocated in it, and returns the failure of an entry, if any.
 * Frames end on the thread that began them, the latest first. */
RT_API rt_error *rt_frame_end(rt_frame *frame);

#ifdef __cplusplus
}
#endif

#endif
