/* Sparse tensors: MLIR's `tensor<..., #sparse_tensor.encoding<...>>`, on the host. */
#ifndef RUNTIME_SPARSE_H
#define RUNTIME_SPARSE_H

#include "runtime/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A tensor is a tree with one tier for each level. Each says where the children of its parent's
 * position p are; the first level's parent is position 0. */
typedef enum rt_level_format {
  RT_LEVEL_DENSE = 0,            /* coordinate c is at p * size + c */
  RT_LEVEL_COMPRESSED = 1,       /* from positions[p] up to positions[p + 1] */
  RT_LEVEL_SINGLETON = 2,        /* one, at p */
  RT_LEVEL_LOOSE_COMPRESSED = 3, /* from positions[2 * p] up to positions[2 * p + 1] */
  RT_LEVEL_STRUCTURED = 4,       /* from p * kept up to (p + 1) * kept */
  RT_LEVEL_BATCH = 5 /* leading levels; each batch is a tensor in its equal share of every array */
} rt_level_format;

enum {
  RT_LEVEL_NONUNIQUE = 1,  /* siblings may have the same coordinate; equal entries add up */
  RT_LEVEL_NONORDERED = 2, /* siblings come in any order */
  RT_LEVEL_IN_BLOCK = 4    /* `dimension mod block`, not `dimension floordiv block` */
};

/* Unused fields must be zero. */
typedef struct rt_sparse_level {
  uint32_t format; /* rt_level_format */
  uint32_t flags;
  int64_t dimension;
  int64_t block; /* 0 for a whole dimension; otherwise two levels share it */
  int64_t kept;  /* the n of `structured[n, m]` */
  const void *positions;
  int64_t position_count;
  const void *coordinates;
  int64_t coordinate_count;
  /* In coordinates; 0 means 1. In an array of structures it is the number of levels that share the
   * array, and each level's `coordinates` is one further than the last's. */
  int64_t coordinate_stride;
} rt_sparse_level;

/* A tensor with its encoding. Without its sizes and arrays, it stands for the encoding alone. */
struct rt_sparse {
  int64_t rank;
  const int64_t *sizes;
  int64_t level_count;
  const rt_sparse_level *levels;
  uint32_t position_bits; /* 8, 16, 32 or 64; unsigned */
  uint32_t coordinate_bits;
  void *values; /* one for each position of the last level; a call never writes them */
  int64_t value_count;
  uint64_t reserved[2];
};

/* A view of the caller's descriptor, which must outlive the value. Every call validates it. */
RT_API rt_value rt_sparse_value(rt_element_type type, const rt_sparse *tensor);

/* A validated copy of a sparse value, owned like a result, in `encoding` or, if that is null, in
 * its own. Calls do not validate it again, so only its values may be changed. */
RT_API rt_error *rt_sparse_convert(rt_context *context, const rt_value *tensor,
                                   const rt_sparse *encoding, rt_value *out);

#ifdef __cplusplus
}
#endif

#endif
