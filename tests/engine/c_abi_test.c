/* A C99 host that links only libruntime. Its argument is conv1d_transposed_unranked.mlir. */
#include "expect.h"

static void null_handles_are_harmless(rt_context *context) {
  rt_module *module;
  const rt_function *function;
  rt_value value;
  const int64_t huge[] = {INT64_MAX, 4};
  FAILS(rt_context_create(NULL, NULL), RT_ERROR_INVALID_ARGUMENT, "null");
  FAILS(rt_compile(NULL, "", 0, NULL, &module), RT_ERROR_INVALID_ARGUMENT, "null");
  EXPECT(module == NULL);
  FAILS(rt_load(context, NULL, 5, NULL, &module), RT_ERROR_INVALID_ARGUMENT, "null");
  FAILS(rt_module_find(NULL, "f", &function), RT_ERROR_INVALID_ARGUMENT, "null");
  FAILS(rt_call(NULL, NULL, 0, NULL, 0, NULL), RT_ERROR_INVALID_ARGUMENT, "null");
  FAILS(rt_options_set(NULL, "threads", "1"), RT_ERROR_INVALID_ARGUMENT, "null");
  FAILS(rt_value_allocate(context, NULL, RT_F32, 2, huge, &value), RT_ERROR_OUT_OF_MEMORY,
        "larger");
  FAILS(rt_value_allocate(context, NULL, RT_TYPE_NONE, 0, NULL, &value), RT_ERROR_INVALID_ARGUMENT,
        "type");
  EXPECT(!rt_function_argument_at(NULL, 0) && !rt_module_function_at(NULL, 0) &&
         !rt_value_data(NULL));
  FAILS(rt_pending_wait(NULL, NULL), RT_ERROR_INVALID_ARGUMENT, "null");
  EXPECT(strcmp(rt_device_name(NULL), "cpu") == 0);
  EXPECT(rt_device_memory(NULL) == rt_device_memory(rt_device_at(context, 0)));
  SUCCEEDS(rt_frame_end(NULL));
  rt_pending_destroy(NULL);
  rt_value_release(NULL);
  rt_module_destroy(NULL);
  rt_options_destroy(NULL);
  rt_context_destroy(NULL);
}

static void a_wrong_rank_costs_one_call(rt_context *context, const char *path,
                                        const char *pipeline) {
  float x[] = {1, 2};
  float w[] = {1, 10, 100};
  RT_MEMREF(float, 4) wrong = {x, x, 0, {1, 1, 1, 2}, {2, 2, 2, 1}};
  RT_MEMREF(float, 3) input = {x, x, 0, {1, 1, 2}, {2, 2, 1}};
  RT_MEMREF(float, 3) weights = {w, w, 0, {1, 1, 3}, {3, 3, 1}};
  rt_value args[] = {rt_memref_value(RT_F32, 4, &wrong), rt_memref_value(RT_F32, 3, &weights)};
  rt_value result = {0};
  rt_options *options;
  rt_module *module;
  const rt_function *function;
  SUCCEEDS(rt_options_create(&options));
  SUCCEEDS(rt_options_set(options, "pipeline", pipeline));
  SUCCEEDS(rt_compile_file(context, path, options, &module));
  rt_options_destroy(options);
  SUCCEEDS(rt_module_find(module, "conv1d_transposed", &function));

  rt_error *error = rt_call(function, args, 2, &result, 1, NULL);
  EXPECT(strstr(rt_error_message(error), "rank 3"));
  FAILS(error, RT_ERROR_CHECK, "rank 4");
  EXPECT(result.kind == RT_VALUE_NONE);

  args[0] = rt_memref_value(RT_F32, 3, &input);
  SUCCEEDS(rt_call(function, args, 2, &result, 1, NULL));
  rt_module_destroy(module);
  const float *y = rt_value_data(&result);
  EXPECT(rt_value_rank(&result) == 3 && rt_value_sizes(&result)[2] == 3);
  EXPECT(y[0] == 10 && y[1] == 102 && y[2] == 20);
  rt_value_release(&result);
}

static void a_plain_array_needs_no_strides(void) {
  float data[24] = {0};
  RT_MEMREF(float, 3) x = {.aligned = data, .sizes = {2, 3, 4}};
  rt_value value = rt_row_major_value(RT_F32, 3, &x);
  EXPECT(x.strides[0] == 12 && x.strides[1] == 4 && x.strides[2] == 1);
  EXPECT(rt_value_data(&value) == data && rt_value_sizes(&value) == x.sizes);
  value = rt_row_major_value(RT_F32, 3, NULL);
  EXPECT(!rt_value_sizes(&value) && !rt_value_sizes(NULL) && rt_value_rank(NULL) == 0);
}

int main(int argc, char **argv) {
  rt_context *context;
  EXPECT(argc == 2);
  EXPECT(strncmp(rt_mlir_version(), "22.", 3) == 0);
  SUCCEEDS(rt_context_create(NULL, &context));
  EXPECT(strcmp(rt_device_name(rt_device_at(context, 0)), "cpu") == 0);
  null_handles_are_harmless(context);
  a_plain_array_needs_no_strides();
  a_wrong_rank_costs_one_call(context, argv[1], "default");
  a_wrong_rank_costs_one_call(context, argv[1], "reference");
  rt_context_destroy(context);
  return 0;
}
