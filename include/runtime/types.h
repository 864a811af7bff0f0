/* The types that libruntime's C headers have in common. Programs include runtime.h. */
#ifndef RUNTIME_TYPES_H
#define RUNTIME_TYPES_H

#include "runtime/memref.h"

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RT_API __attribute__((visibility("default")))

typedef struct rt_context rt_context;
typedef struct rt_device rt_device;
typedef struct rt_options rt_options;
typedef struct rt_module rt_module;
typedef struct rt_function rt_function;
typedef struct rt_error rt_error;
typedef struct rt_sparse rt_sparse; /* see sparse.h */

typedef enum rt_code {
  RT_OK = 0,
  RT_ERROR_INVALID_ARGUMENT = 1, /* a null handle, a bad option, a call that does not fit */
  RT_ERROR_NOT_FOUND = 2,        /* a function, import, file or device */
  RT_ERROR_COMPILE = 3,          /* the source, schedule or pipeline is wrong */
  RT_ERROR_COMPILER_CRASH = 4,
  RT_ERROR_ARTIFACT = 5, /* a damaged, newer or wrong-CPU module */
  RT_ERROR_CHECK = 6,    /* a check failed in running code */
  RT_ERROR_OUT_OF_MEMORY = 7,
  RT_ERROR_LIMIT = 8, /* past a limit that an option sets */
  RT_ERROR_HOST = 9,  /* a host function failed */
  RT_ERROR_IO = 10,
  RT_ERROR_UNAVAILABLE = 11, /* the compiler or MPI is not installed, or cannot start */
  RT_ERROR_INTERNAL = 12,
  RT_ERROR_DEVICE = 13,   /* a device or its driver failed */
  RT_ERROR_MPI = 14,      /* MPI failed, or the ranks disagree */
  RT_ERROR_CANCELLED = 15 /* the host stopped the call, or its time ran out */
} rt_code;

typedef enum rt_value_kind {
  RT_VALUE_NONE = 0,
  RT_VALUE_SCALAR = 1,
  RT_VALUE_POINTER = 2,
  RT_VALUE_MEMREF = 3, /* stands for a tensor or a memref, ranked or not */
  RT_VALUE_SPARSE = 4
} rt_value_kind;

enum { RT_VALUE_READ_ONLY = 1 };

/* An argument or a result. All zeros is the empty value; unused fields must be zero. */
typedef struct rt_value {
  uint16_t kind;         /* rt_value_kind */
  uint16_t element_type; /* rt_element_type */
  uint32_t flags;
  union {
    uint8_t u8;   /* and bool */
    uint16_t u16; /* and the bits of f16 and bf16 */
    uint32_t u32;
    uint64_t u64;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64; /* and index */
    float f32;
    double f64;
    float complex_f32[2];
    double complex_f64[2];
    void *pointer;
    rt_unranked_memref memref;
    const rt_sparse *sparse;
  } as;
  const rt_device *device; /* null for the host's memory */
  void *owner;             /* set in results, for rt_value_release */
  uint64_t reserved[3];
} rt_value;

enum {
  RT_PARAMETER_TENSOR = 1,    /* a value; otherwise a buffer is the caller's memory */
  RT_PARAMETER_SIGNLESS = 2,  /* takes signed and unsigned integers */
  RT_PARAMETER_WRITTEN = 4,   /* a memref that the function may write */
  RT_PARAMETER_DONATABLE = 8, /* a tensor that is updated in place when donated */
  RT_PARAMETER_CONSUMED = 16  /* a memref that the function frees */
};

/* An argument's or a result's type. It belongs to the module, and only grows at the end. */
typedef struct rt_parameter {
  const char *text; /* "tensor<?x64xf32>" */
  rt_value_kind kind;
  rt_element_type element_type;
  uint32_t flags;
  int64_t rank;              /* -1 if unranked */
  const int64_t *sizes;      /* `rank` of them, or RT_DYNAMIC */
  const rt_sparse *encoding; /* of a sparse tensor; otherwise null */
  const char *name;          /* its `rt.name` attribute, or empty */
} rt_parameter;

typedef struct rt_option_info {
  const char *key;
  const char *phase; /* "compile", "load" or "call" */
  const char *type;  /* "bool", "integer", "size", "text" or "list" (separated by commas) */
  const char *default_value;
  const char *help;
} rt_option_info;

/* Takes the name of the compiler's current step, which is valid during the call only. Any result
 * but 0 stops the compile, which then fails with RT_ERROR_CANCELLED. */
typedef int (*rt_progress_callback)(void *user_data, const char *step);

#ifdef __cplusplus
}
#endif

#endif
