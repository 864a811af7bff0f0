/* A C99 host that enqueues compiled functions on the device that its argument names. */
#include "engine/expect.h"

enum { COUNT = 70, SKIPPED = 77 };

static const char source[] =
    "func.func @divide(%x: tensor<?xi32>, %by: tensor<?xi32>) -> tensor<?xi32> {\n"
    "  %y = arith.divsi %x, %by : tensor<?xi32>\n"
    "  return %y : tensor<?xi32>\n"
    "}";

typedef RT_MEMREF(int32_t, 1) Vector;

static rt_pending *enqueue(const rt_function *divide, rt_value x, rt_value by, rt_value *quotient) {
  rt_value args[] = {x, by};
  rt_pending *pending;
  SUCCEEDS(rt_enqueue(divide, args, 2, quotient, 1, NULL, &pending));
  return pending;
}

static void chains_calls(const rt_function *divide, const char *device) {
  int32_t numbers[COUNT], divisor = 3;
  for (int i = 0; i < COUNT; ++i)
    numbers[i] = 1000 * i;
  Vector all = {numbers, numbers, 0, {COUNT}, {1}}, same = {&divisor, &divisor, 0, {COUNT}, {0}};
  const rt_value x = rt_memref_value(RT_I32, 1, &all), by = rt_memref_value(RT_I32, 1, &same);

  rt_value third = {0}, fifteenth = {0}, undefined = {0};
  rt_pending_destroy(enqueue(divide, x, by, &third));
  divisor = 5;
  rt_pending *good = enqueue(divide, third, by, &fifteenth);
  divisor = 0;
  rt_pending *bad = enqueue(divide, third, by, &undefined);
  EXPECT(strcmp(rt_device_name(fifteenth.device), device) == 0);
  rt_value_release(&third);

  for (int done = 0; !done;)
    SUCCEEDS(rt_pending_poll(good, &done));
  FAILS(rt_pending_wait(bad, NULL), RT_ERROR_CHECK, "zero");
  FAILS(rt_value_copy(&undefined, &x, NULL), RT_ERROR_CHECK, "wrote this input failed");
  SUCCEEDS(rt_value_copy(&fifteenth, &x, NULL));
  for (int i = 0; i < COUNT; ++i)
    EXPECT(numbers[i] == 1000 * i / 15);

  rt_pending_destroy(good);
  rt_pending_destroy(bad);
  rt_value_release(&fifteenth);
  rt_value_release(&undefined);
}

int main(int argc, char **argv) {
  rt_options *options;
  rt_context *context;
  const rt_device *device;
  EXPECT(argc == 2);
  SUCCEEDS(rt_options_create(&options));
  SUCCEEDS(rt_options_set(options, "device", argv[1]));
  SUCCEEDS(rt_context_create(options, &context));
  rt_options_destroy(options);
  rt_error *absence = rt_device_find(context, argv[1], &device);
  if (absence) {
    puts(rt_error_message(absence));
    rt_error_destroy(absence);
    rt_context_destroy(context);
    return SKIPPED;
  }

  rt_module *module;
  const rt_function *divide;
  SUCCEEDS(rt_compile(context, source, strlen(source), NULL, &module));
  SUCCEEDS(rt_module_find(module, "divide", &divide));
  chains_calls(divide, argv[1]);
  rt_module_destroy(module);
  rt_context_destroy(context);
  return 0;
}
