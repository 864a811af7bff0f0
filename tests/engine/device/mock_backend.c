/* Work is deferred until a wait. Every kernel is (int *from, int *to, int64 count, int64 step,
 * fault), and sets to[i * step] to from[i * step] + 1; a negative element is a fault. */
#include "mock_backend.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Work {
  void *from, *to;
  int64_t count, step; /* a copy has step 0, and counts bytes */
  int64_t *fault;
} Work;

struct rt_backend_queue {
  Work work[64];
  size_t size;
};

static Mock mock;

static int fails(rt_backend_message *why, const char *name) {
  if (mock.failIn <= 0)
    return 0;
  if (--mock.failIn != 0)
    return 0;
  snprintf(why->text, sizeof why->text, "injected into %s", name);
  return 1;
}

#define MAY_FAIL()                                                                                 \
  if (fails(why, __func__))                                                                        \
  return RT_ERROR_DEVICE

static void *create(size_t size) {
  void *object = NULL;
  if (posix_memalign(&object, 64, size) != 0)
    abort();
  ++mock.live;
  return memset(object, 0x55, size);
}

static rt_code destroy(void *object, rt_backend_message *why) {
  free(object);
  --mock.live;
  MAY_FAIL();
  return RT_OK;
}

static rt_code countDevices(int32_t *count, rt_backend_message *why) {
  MAY_FAIL();
  *count = 2;
  return RT_OK;
}

static rt_code describe(int32_t index, rt_backend_device_info *info, rt_backend_message *why) {
  MAY_FAIL();
  *info = (rt_backend_device_info){sizeof *info, "",           "mock",    "m1", 1 << 30, 0,
                                   64,           {64, 64, 64}, {9, 9, 9}, ""};
  snprintf(info->name, sizeof info->name, "Mock %d", index);
  return RT_OK;
}

static rt_code openDevice(int32_t index, rt_backend_device **out, rt_backend_message *why) {
  MAY_FAIL();
  *out = create(1);
  return RT_OK;
}

static rt_code closeDevice(rt_backend_device *device, rt_backend_message *why) {
  return destroy(device, why);
}

static rt_code allocate(rt_backend_device *device, size_t size, void **out,
                        rt_backend_message *why) {
  MAY_FAIL();
  *out = create(size);
  return RT_OK;
}

static rt_code release(rt_backend_device *device, void *memory, rt_backend_message *why) {
  return destroy(memory, why);
}

static rt_code loadImage(rt_backend_device *device, const void *bytes, size_t size,
                         const char *flags, rt_backend_image **out, rt_backend_message *why) {
  MAY_FAIL();
  *out = create(1);
  return RT_OK;
}

static rt_code unloadImage(rt_backend_image *image, rt_backend_message *why) {
  return destroy(image, why);
}

static rt_code findKernel(rt_backend_image *image, const char *name, rt_backend_kernel **out,
                          rt_backend_message *why) {
  MAY_FAIL();
  *out = (rt_backend_kernel *)image;
  return RT_OK;
}

static rt_code createQueue(rt_backend_device *device, rt_backend_queue **out,
                           rt_backend_message *why) {
  MAY_FAIL();
  *out = create(sizeof **out);
  (*out)->size = 0;
  return RT_OK;
}

static rt_code destroyQueue(rt_backend_queue *queue, rt_backend_message *why) {
  return destroy(queue, why);
}

static rt_code enqueue(rt_backend_queue *queue, Work work) {
  if (queue->size == sizeof queue->work / sizeof work)
    abort();
  queue->work[queue->size++] = work;
  return RT_OK;
}

static rt_code copy(rt_backend_queue *queue, rt_copy_direction direction, void *to,
                    const void *from, size_t size, rt_backend_message *why) {
  MAY_FAIL();
  mock.uploads += direction == RT_COPY_TO_DEVICE;
  mock.downloads += direction == RT_COPY_TO_HOST;
  return enqueue(queue, (Work){(void *)from, to, (int64_t)size, 0, NULL});
}

static rt_code launch(rt_backend_queue *queue, rt_backend_kernel *kernel, const rt_launch *shape,
                      rt_backend_message *why) {
  MAY_FAIL();
  const rt_kernel_argument *args = shape->arguments;
  return enqueue(queue, (Work){*(void *const *)args[0].value, *(void *const *)args[1].value,
                               *(const int64_t *)args[2].value, *(const int64_t *)args[3].value,
                               *(int64_t *const *)args[4].value});
}

static void runKernel(const Work *work) {
  for (int64_t i = 0; i < work->count && work->fault[0] == 0; ++i) {
    int element = ((int *)work->from)[i * work->step];
    if (element < 0) {
      work->fault[0] = 1;
      work->fault[1] = element;
    } else {
      ((int *)work->to)[i * work->step] = element + 1;
    }
  }
}

static rt_code waitFor(rt_backend_queue *queue, rt_backend_message *why) {
  MAY_FAIL();
  ++mock.waits;
  for (const Work *work = queue->work; work != queue->work + queue->size; ++work) {
    if (work->step == 0)
      memcpy(work->to, work->from, work->count);
    else
      runKernel(work);
  }
  queue->size = 0;
  return RT_OK;
}

static Mock mock = {.table = {sizeof(rt_backend), "mock", countDevices, describe, openDevice,
                              closeDevice, allocate, release, loadImage, unloadImage, findKernel,
                              createQueue, destroyQueue, copy, launch, waitFor}};

const rt_backend *rt_backend_entry(void) { return &mock.table; }
