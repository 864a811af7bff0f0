/* MLIR's memref descriptors, bit for bit, and the element types that they hold. */
#ifndef RUNTIME_MEMREF_H
#define RUNTIME_MEMREF_H

#include <stdint.h>

/* MLIR's signless integers accept both the signed and the unsigned type of their width, and are
 * returned as signed. `index` and the 64-bit integers accept one another. */
typedef enum rt_element_type {
  RT_TYPE_NONE = 0,
  RT_BOOL = 1, /* i1: one byte, 0 or 1 */
  RT_I8 = 2,
  RT_I16 = 3,
  RT_I32 = 4,
  RT_I64 = 5,
  RT_U8 = 6,
  RT_U16 = 7,
  RT_U32 = 8,
  RT_U64 = 9,
  RT_INDEX = 10,
  RT_F16 = 11,
  RT_BF16 = 12,
  RT_F32 = 13,
  RT_F64 = 14,
  RT_COMPLEX_F32 = 15,
  RT_COMPLEX_F64 = 16
} rt_element_type;

/* A size, stride or offset that a signature leaves open. */
#define RT_DYNAMIC INT64_MIN

/* The descriptor of a memref of rank 1 or more, as in `RT_MEMREF(float, 2) m = {...}`. Element
 * (i, j) is `aligned[offset + i * strides[0] + j * strides[1]]`. */
#define RT_MEMREF(element, rank)                                                                   \
  struct {                                                                                         \
    element *allocated;                                                                            \
    element *aligned;                                                                              \
    int64_t offset;                                                                                \
    int64_t sizes[rank];                                                                           \
    int64_t strides[rank];                                                                         \
  }

/* The descriptor of a memref of rank 0, and the start of every other. */
typedef struct rt_memref_header {
  void *allocated;
  void *aligned;
  int64_t offset;
} rt_memref_header;

/* A ranked descriptor with its rank: MLIR's `memref<*xT>`. */
typedef struct rt_unranked_memref {
  int64_t rank;
  void *descriptor;
} rt_unranked_memref;

static inline int64_t *rt_memref_sizes(rt_unranked_memref memref) {
  return (int64_t *)((rt_memref_header *)memref.descriptor + 1);
}

static inline int64_t *rt_memref_strides(rt_unranked_memref memref) {
  return rt_memref_sizes(memref) + memref.rank;
}

#endif
