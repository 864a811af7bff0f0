/* call_from_c FILE PIPELINE [TYPE SHAPE DATA]...
 *
 * Calls the first function of an .mlir or .rtm FILE on raw row-major DATA files, and writes the
 * bytes of its result, or of its last argument if it has none. tests/python/test_c_abi.py runs it.
 */
#include "runtime/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 8 };

static void check(rt_error *error) {
  if (!error)
    return;
  fprintf(stderr, "%s\n", rt_error_message(error));
  exit(1);
}

static size_t byte_count(const rt_value *value) {
  size_t bytes = rt_element_size(value->element_type);
  for (int64_t dim = 0; dim < value->as.memref.rank; ++dim)
    bytes *= (size_t)rt_memref_sizes(value->as.memref)[dim];
  return bytes;
}

static rt_value read_argument(rt_context *context, const char *type_name, char *shape,
                              const char *path) {
  rt_element_type type = RT_COMPLEX_F64;
  while (type != RT_TYPE_NONE && strcmp(rt_element_name(type), type_name) != 0)
    --type;
  int64_t sizes[MOST];
  int64_t rank = 0;
  for (char *size = strtok(shape, ","); size && rank < MOST; size = strtok(NULL, ","))
    sizes[rank++] = strtoll(size, NULL, 10);

  rt_value value;
  check(rt_value_allocate(context, NULL, type, rank, sizes, &value));
  FILE *file = fopen(path, "rb");
  if (!file || fread(rt_value_data(&value), 1, byte_count(&value), file) != byte_count(&value))
    check(rt_error_create(RT_ERROR_IO, path));
  fclose(file);
  return value;
}

int main(int argc, char **argv) {
  if (argc < 6 || argc % 3 != 0 || argc > 3 + 3 * MOST)
    return 2;
  rt_options *options;
  rt_context *context;
  rt_module *module;
  check(rt_options_create(&options));
  check(rt_options_set(options, "pipeline", argv[2]));
  check(rt_context_create(options, &context));
  check(
      (strstr(argv[1], ".rtm") ? rt_load_file : rt_compile_file)(context, argv[1], NULL, &module));

  rt_value args[MOST];
  size_t count = 0;
  for (int i = 3; i < argc; i += 3)
    args[count++] = read_argument(context, argv[i], argv[i + 1], argv[i + 2]);
  const rt_function *function = rt_module_function_at(module, 0);
  size_t result_count = rt_function_result_count(function) != 0;
  rt_value result = {0};
  check(rt_call(function, args, count, &result, result_count, NULL));
  const rt_value *output = result_count ? &result : &args[count - 1];
  fwrite(rt_value_data(output), 1, byte_count(output), stdout);

  rt_value_release(&result);
  while (count > 0)
    rt_value_release(&args[--count]);
  rt_module_destroy(module);
  rt_context_destroy(context);
  rt_options_destroy(options);
  return 0;
}
