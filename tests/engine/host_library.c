/* A library for the `libraries` option to name. */
#include "runtime/memref.h"

#include <math.h>
#include <stdlib.h>

typedef RT_MEMREF(int32_t, 1) Vector;

int32_t host_table[2] = {30, 40};

float host_scale(float x) { return 3 * x; }

int32_t _mlir_ciface_host_last(const Vector *v) {
  return v->aligned[v->offset + (v->sizes[0] - 1) * v->strides[0]];
}

/* Makes libm and libc dependencies of this library. */
double host_cube_root(const char *text) { return cbrt(strtod(text, NULL)); }
