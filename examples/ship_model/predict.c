/* Loads a compiled model and calls it. This needs libruntime.so.0, and nothing else of ours. */
#include <runtime/runtime.h>

#include <stdio.h>
#include <stdlib.h>

enum { FEATURES = 4, CLASSES = 3 };

int main(int argc, char **argv) {
  if (argc != 2 + FEATURES) {
    fprintf(stderr, "usage: predict MODEL.rtm A B C D\n");
    return 2;
  }
  float features[FEATURES], shares[CLASSES];
  for (int i = 0; i < FEATURES; ++i) {
    char *end = NULL;
    features[i] = strtof(argv[2 + i], &end);
    if (end == argv[2 + i] || *end != '\0') {
      fprintf(stderr, "'%s' is not a number\n", argv[2 + i]);
      return 2;
    }
  }
  RT_MEMREF(float, 1) in = {features, features, 0, {FEATURES}, {1}};
  RT_MEMREF(float, 1) out = {shares, shares, 0, {CLASSES}, {1}};
  rt_value argument = rt_memref_value(RT_F32, 1, &in), result = rt_memref_value(RT_F32, 1, &out);

  rt_context *context = NULL;
  rt_module *module = NULL;
  const rt_function *predict = NULL;
  rt_error *error = rt_context_create(NULL, &context);
  error = error ? error : rt_load_file(context, argv[1], NULL, &module);
  error = error ? error : rt_module_find(module, "predict", &predict);
  error = error ? error : rt_call(predict, &argument, 1, &result, 1, NULL);

  int status = error != NULL;
  if (error)
    fprintf(stderr, "%s\n", rt_error_message(error));
  else
    printf("%.4f %.4f %.4f\n", shares[0], shares[1], shares[2]);
  rt_error_destroy(error);
  rt_module_destroy(module);
  rt_context_destroy(context);
  return status;
}
