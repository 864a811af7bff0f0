/* Compiles a function and calls it: cc minimal.c $(pkg-config --cflags --libs libruntime) */
#include <runtime/runtime.h>

#include <stdio.h>
#include <string.h>

static const char source[] = "func.func @square(%x: tensor<?xf32>) -> tensor<?xf32> {\n"
                             "  %y = arith.mulf %x, %x : tensor<?xf32>\n"
                             "  return %y : tensor<?xf32>\n"
                             "}";

int main(void) {
  float x[] = {1, 2, 3}, y[3];
  RT_MEMREF(float, 1) in = {x, x, 0, {3}, {1}}, out = {y, y, 0, {3}, {1}};
  rt_value argument = rt_memref_value(RT_F32, 1, &in), result = rt_memref_value(RT_F32, 1, &out);

  rt_context *context = NULL;
  rt_module *module = NULL;
  const rt_function *square = NULL;
  rt_error *error = rt_context_create(NULL, &context);
  error = error ? error : rt_compile(context, source, strlen(source), NULL, &module);
  error = error ? error : rt_module_find(module, "square", &square);
  error = error ? error : rt_call(square, &argument, 1, &result, 1, NULL);

  int status = error != NULL;
  if (error)
    fprintf(stderr, "%s\n", rt_error_message(error));
  else
    printf("%g %g %g\n", y[0], y[1], y[2]);
  rt_error_destroy(error);
  rt_module_destroy(module);
  rt_context_destroy(context);
  return status;
}
