/* Sparse tensors from C99. Its arguments are sparse_softmax.mlir and sparse_spmm_csr.mlir. */
#include "expect.h"
#include "runtime/runtime.h"
#include "runtime/sparse.h"

#include <math.h>

enum { ROWS = 48, COLUMNS = 80, WIDTH = 24, MOST_HEADS = 3, MOST_ENTRIES = ROWS * COLUMNS };

static int32_t positions[ROWS + 1], coordinates[MOST_ENTRIES];
static float values[MOST_ENTRIES * MOST_HEADS];

/* Every fifth row is empty, and with no `step` all are. */
static int64_t fill(int step) {
  int32_t count = 0;
  for (int row = 0; row < ROWS; positions[++row] = count)
    for (int column = row % 7; step && row % 5 && column < COLUMNS; column += step + row % 3)
      coordinates[count++] = column;
  for (int i = 0; i < count * MOST_HEADS; ++i)
    values[i] = (float)(i * 7 % 11 - 5);
  return count;
}

/* CSR, and with `heads` a dense level below it. */
static rt_sparse describe(rt_sparse_level *levels, int64_t *sizes, int64_t count, int64_t heads) {
  rt_sparse tensor = {.sizes = sizes, .levels = levels, .position_bits = 32, .coordinate_bits = 32};
  sizes[0] = ROWS, sizes[1] = COLUMNS, sizes[2] = heads;
  levels[0] = (rt_sparse_level){.format = RT_LEVEL_DENSE, .dimension = 0};
  levels[1] = (rt_sparse_level){.format = RT_LEVEL_COMPRESSED,
                                .dimension = 1,
                                .positions = positions,
                                .position_count = ROWS + 1,
                                .coordinates = coordinates,
                                .coordinate_count = count};
  levels[2] = (rt_sparse_level){.format = RT_LEVEL_DENSE, .dimension = 2};
  tensor.rank = tensor.level_count = heads ? 3 : 2;
  tensor.values = values;
  tensor.value_count = count * (heads ? heads : 1);
  return tensor;
}

static void softmax_matches(const rt_function *softmax, int step, int heads) {
  rt_sparse_level levels[3];
  int64_t sizes[3];
  rt_sparse scores = describe(levels, sizes, fill(step), heads);
  rt_value argument = rt_sparse_value(RT_F32, &scores), result = {0};
  SUCCEEDS(rt_call(softmax, &argument, 1, &result, 1, NULL));

  const rt_sparse *shares = result.as.sparse;
  EXPECT(result.kind == RT_VALUE_SPARSE && result.element_type == RT_F32);
  EXPECT(shares->sizes[2] == heads && shares->value_count == scores.value_count);
  EXPECT(shares->position_bits == 64 && shares->coordinate_bits == 64);
  for (int row = 0; row < ROWS; ++row) {
    EXPECT(((const int64_t *)shares->levels[1].positions)[row + 1] == positions[row + 1]);
    for (int head = 0; head < heads; ++head) {
      double total = 0;
      for (int entry = positions[row]; entry < positions[row + 1]; ++entry)
        total += exp((double)values[entry * heads + head]);
      for (int entry = positions[row]; entry < positions[row + 1]; ++entry) {
        double expected = exp((double)values[entry * heads + head]) / total;
        EXPECT(((const int64_t *)shares->levels[1].coordinates)[entry] == coordinates[entry]);
        EXPECT(fabs(((float *)shares->values)[entry * heads + head] - expected) < 1e-5 * expected);
      }
    }
  }
  FAILS(rt_call(softmax, &argument, 1, &result, 1, NULL), RT_ERROR_INVALID_ARGUMENT,
        "result 0: a sparse result cannot be supplied");
  rt_value_release(&result);
}

static rt_error *multiply(const rt_function *spmm, rt_value a) {
  static float b[COLUMNS][WIDTH];
  for (int i = 0; i < COLUMNS * WIDTH; ++i)
    b[i / WIDTH][i % WIDTH] = (float)(i % 13 - 6);
  RT_MEMREF(float, 2) dense = {b[0], b[0], 0, {COLUMNS, WIDTH}, {WIDTH, 1}};
  rt_value arguments[] = {a, rt_memref_value(RT_F32, 2, &dense)}, result = {0};
  rt_error *error = rt_call(spmm, arguments, 2, &result, 1, NULL);
  for (int i = 0; !error && i < ROWS * WIDTH; ++i) {
    float expected = 0;
    for (int entry = positions[i / WIDTH]; entry < positions[i / WIDTH + 1]; ++entry)
      expected += values[entry] * b[coordinates[entry]][i % WIDTH];
    EXPECT(((float *)rt_value_data(&result))[i] == expected);
  }
  rt_value_release(&result);
  return error;
}

static void spmm_matches(rt_context *context, const rt_function *spmm, int step) {
  rt_sparse_level levels[3];
  int64_t sizes[3];
  rt_sparse a = describe(levels, sizes, fill(step), 0);
  rt_value given = rt_sparse_value(RT_F32, &a), validated, by_columns;
  SUCCEEDS(multiply(spmm, given));
  SUCCEEDS(
      rt_sparse_convert(context, &given, rt_function_argument_at(spmm, 0)->encoding, &validated));
  SUCCEEDS(multiply(spmm, validated));

  const rt_sparse_level csc_levels[] = {{.format = RT_LEVEL_DENSE, .dimension = 1},
                                        {.format = RT_LEVEL_COMPRESSED, .dimension = 0}};
  const rt_sparse csc = {
      .rank = 2, .level_count = 2, .levels = csc_levels, .position_bits = 16, .coordinate_bits = 8};
  SUCCEEDS(rt_sparse_convert(context, &validated, &csc, &by_columns));
  rt_value_release(&validated);
  EXPECT(by_columns.as.sparse->levels[1].position_count == COLUMNS + 1);
  SUCCEEDS(multiply(spmm, by_columns));
  rt_value_release(&by_columns);
}

static void mistakes_are_errors(rt_context *context, const rt_function *spmm) {
  rt_sparse_level levels[3];
  int64_t sizes[3];
  rt_sparse a = {0};
  rt_value given = rt_sparse_value(RT_F32, &a), out;
#define REFUSED(mistake, text)                                                                     \
  a = describe(levels, sizes, fill(4), 0), (mistake);                                              \
  FAILS(multiply(spmm, given), RT_ERROR_INVALID_ARGUMENT, text)
  REFUSED(coordinates[3] = COLUMNS, "argument 0: level 1: coordinates[3] is 80");
  FAILS(rt_sparse_convert(context, &given, NULL, &out), RT_ERROR_INVALID_ARGUMENT, "is 80");
  EXPECT(out.kind == RT_VALUE_NONE);
  /* As CSC the same arrays would be another matrix. */
  REFUSED((levels[0].dimension = 1, levels[1].dimension = 0), "expected 81 positions, got 49");
  REFUSED(levels[1].dimension = 0, "dimension 0 must be one level");
  REFUSED(levels[1].format = 77, "level 1 has an unknown format");
  REFUSED(levels[1].coordinates = NULL, "the coordinates are null");
  REFUSED(levels[1].positions = (char *)positions + 1, "not aligned");
  REFUSED(a.position_bits = 0, "8, 16, 32 or 64 bits");
  REFUSED(a.value_count = -1, "negative count");
  REFUSED(a.levels = NULL, "a level or two for each dimension");
  REFUSED(sizes[1] = 81, "dimension 1 is 81, not 80");
  FAILS(multiply(spmm, rt_sparse_value(RT_F32, NULL)), RT_ERROR_INVALID_ARGUMENT, "null");
  FAILS(multiply(spmm, rt_pointer_value(&a)), RT_ERROR_INVALID_ARGUMENT, "got a pointer");
  EXPECT(rt_function_unchecked_entry(spmm) == NULL);
}

int main(int argc, char **argv) {
  rt_context *context;
  rt_module *softmax, *spmm;
  EXPECT(argc == 3);
  SUCCEEDS(rt_context_create(NULL, &context));
  SUCCEEDS(rt_compile_file(context, argv[1], NULL, &softmax));
  SUCCEEDS(rt_compile_file(context, argv[2], NULL, &spmm));
  for (int step = 0; step < 6; step += 2) {
    softmax_matches(rt_module_function_at(softmax, 0), step, 1);
    softmax_matches(rt_module_function_at(softmax, 0), step, MOST_HEADS);
    spmm_matches(context, rt_module_function_at(spmm, 0), step);
  }
  mistakes_are_errors(context, rt_module_function_at(spmm, 0));
  rt_module_destroy(softmax);
  rt_module_destroy(spmm);
  rt_context_destroy(context);
  return 0;
}
