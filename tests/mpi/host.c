/* A host that is linked with MPI, and runs programs/collectives.mlir on halves of its ranks. */
#include "runtime/runtime.h"

#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

static const rt_function *sum_of_buffers;
static rt_options *options;
static int rank;

static void report(const char *occasion) {
  float numbers[3] = {1, (float)rank, 0};
  struct {
    float *allocated, *aligned;
    int64_t offset, size, stride;
  } descriptor = {numbers, numbers, 0, 3, 1};
  rt_value argument = rt_memref_value(RT_F32, 1, &descriptor);
  rt_value result = {0};
  rt_error *error = rt_call(sum_of_buffers, &argument, 1, &result, 1, options);
  if (error) {
    printf("%d %s: %s\n", rank, occasion, rt_error_message(error));
  } else {
    const float *sums = rt_value_data(&result);
    printf("%d %s: %g ranks add up to %g\n", rank, occasion, sums[0], sums[1]);
  }
  fflush(stdout);
  rt_error_destroy(error);
  rt_value_release(&result);
}

static void *report_from_thread(void *occasion) {
  report(occasion);
  return NULL;
}

int main(int argc, char **argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  rt_context *context = NULL;
  rt_module *module = NULL;
  if (rt_context_create(NULL, &context) || rt_load_file(context, argv[1], NULL, &module) ||
      rt_module_find(module, "sum_of_buffers", &sum_of_buffers) || rt_options_create(&options))
    return 1;
  report("world");

  MPI_Comm half;
  char handle[16];
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
  snprintf(handle, sizeof handle, "%d", (int)MPI_Comm_c2f(half));
  if (rt_options_set(options, "communicator", handle))
    return 1;
  report("half");

  pthread_t thread;
  pthread_create(&thread, NULL, report_from_thread, "thread");
  pthread_join(thread, NULL);
  MPI_Comm_free(&half);
  MPI_Finalize();
  report("finalized");

  rt_options_destroy(options);
  rt_module_destroy(module);
  rt_context_destroy(context);
  return 0;
}
