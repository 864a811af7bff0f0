/* Compiled code calls back into its host, in both of the ways that there are.
 *
 *   cc host_function.c $(pkg-config --cflags --libs libruntime) && ./a.out */
#include <runtime/runtime.h>

#include <stdio.h>
#include <string.h>

static const char source[] = "func.func private @price_of(i32) -> f32\n"
                             "func.func private @with_tax(f32) -> f32\n"
                             "func.func @bill(%items: tensor<?xi32>) -> f32 {\n"
                             "  %c0 = arith.constant 0 : index\n"
                             "  %c1 = arith.constant 1 : index\n"
                             "  %zero = arith.constant 0.0 : f32\n"
                             "  %n = tensor.dim %items, %c0 : tensor<?xi32>\n"
                             "  %net = scf.for %i = %c0 to %n step %c1\n"
                             "         iter_args(%sum = %zero) -> f32 {\n"
                             "    %item = tensor.extract %items[%i] : tensor<?xi32>\n"
                             "    %price = func.call @price_of(%item) : (i32) -> f32\n"
                             "    %next = arith.addf %sum, %price : f32\n"
                             "    scf.yield %next : f32\n"
                             "  }\n"
                             "  %gross = func.call @with_tax(%net) : (f32) -> f32\n"
                             "  return %gross : f32\n"
                             "}";

enum { ITEM_COUNT = 3 };

/* A callback has state, and may fail: its error ends the call, and reaches the caller. */
static rt_error *price_of(void *user_data, const rt_value *args, size_t arg_count,
                          rt_value *results, size_t result_count) {
  const float *prices = user_data;
  (void)arg_count;
  (void)result_count;
  if (args[0].as.i32 < 0 || args[0].as.i32 >= ITEM_COUNT)
    return rt_error_create(RT_ERROR_HOST, "there is no such item");
  results[0].as.f32 = prices[args[0].as.i32];
  return NULL;
}

/* A plain function is called directly. Nothing checks that its type is the declared one. */
static float with_tax(float net) { return net * 1.25f; }

static void print_bill(const rt_function *bill, int32_t *items, int64_t count) {
  RT_MEMREF(int32_t, 1) list = {items, items, 0, {count}, {1}};
  rt_value argument = rt_memref_value(RT_I32, 1, &list), total = {0};
  rt_error *error = rt_call(bill, &argument, 1, &total, 1, NULL);
  if (error)
    printf("error: %s\n", rt_error_message(error));
  else
    printf("total: %g\n", total.as.f32);
  rt_error_destroy(error);
}

int main(void) {
  float prices[ITEM_COUNT] = {2, 4, 10};
  /* ISO C has no cast from a function to `void *`. */
  union {
    float (*function)(float);
    void *address;
  } tax = {with_tax};

  rt_options *options = NULL;
  rt_context *context = NULL;
  rt_module *module = NULL;
  const rt_function *bill = NULL;
  rt_error *error = rt_options_create(&options);
  error = error ? error : rt_options_bind_callback(options, "price_of", price_of, prices, NULL);
  error = error ? error : rt_options_bind_symbol(options, "with_tax", tax.address);
  error = error ? error : rt_context_create(NULL, &context);
  error = error ? error : rt_compile(context, source, strlen(source), options, &module);
  error = error ? error : rt_module_find(module, "bill", &bill);

  int status = error != NULL;
  if (error) {
    fprintf(stderr, "%s\n", rt_error_message(error));
  } else {
    print_bill(bill, (int32_t[]){0, 2, 2, 1}, 4);
    print_bill(bill, (int32_t[]){0, 7}, 2);
  }
  rt_error_destroy(error);
  rt_module_destroy(module);
  rt_context_destroy(context);
  rt_options_destroy(options);
  return status;
}
