/* What every test GPU exports beside its vendor's functions. */
#ifndef TESTS_GPUS_CONTROL_H
#define TESTS_GPUS_CONTROL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RT_TEST_GPU_API __attribute__((visibility("default")))

/* Fails the nth call from now of the vendor's `function`, or of any if that is null; 0 fails none.
 * A call that destroys or waits still does so. */
RT_TEST_GPU_API void rt_test_gpu_fail(const char *function, int64_t nth);
/* The function that has been made to fail since then, or null. */
RT_TEST_GPU_API const char *rt_test_gpu_failed(void);
/* "live_objects", "launches", "waits", "allocations" (ever made), or one of the GPU's own; -1 for
 * an unknown name. */
RT_TEST_GPU_API int64_t rt_test_gpu_counter(const char *name);

#ifdef __cplusplus
}
#endif

#endif
