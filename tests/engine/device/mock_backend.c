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
  rt_backend_event *recorded, *awaited;
} Work;

enum { QUEUE_LENGTH = 2048 };

struct rt_backend_queue {
  rt_backend_queue *stream; /* itself, unless it is adopted */
  size_t done, size;
  Work work[QUEUE_LENGTH];
};

struct rt_backend_event {
  rt_backend_queue *ahead; /* null once it is reached */
  int64_t time;
};

static Mock mock;
static rt_backend_queue defaultStream = {.stream = &defaultStream};
/* A kernel takes a second. */
static int64_t now;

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
  snprintf(info->description, sizeof info->description, "Mock %d", index);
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
  ++mock.allocations;
  *out = create(size);
  return RT_OK;
}

static rt_code deallocate(rt_backend_device *device, void *memory, rt_backend_message *why) {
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
  (*out)->stream = *out;
  (*out)->done = (*out)->size = 0;
  return RT_OK;
}

static rt_code adoptQueue(rt_backend_device *device, void *stream, rt_backend_queue **out,
                          rt_backend_message *why) {
  rt_code code = createQueue(device, out, why);
  if (code == RT_OK)
    (*out)->stream = stream ? stream : &defaultStream;
  return code;
}

static rt_code destroyQueue(rt_backend_queue *queue, rt_backend_message *why) {
  if (queue->done != queue->size)
    abort();
  return destroy(queue, why);
}

static rt_code enqueue(rt_backend_queue *queue, Work work) {
  queue = queue->stream;
  if (queue->size - queue->done == QUEUE_LENGTH)
    abort();
  queue->work[queue->size++ % QUEUE_LENGTH] = work;
  return RT_OK;
}

static rt_code copy(rt_backend_queue *queue, rt_copy_direction direction, void *to,
                    const void *from, size_t size, rt_backend_message *why) {
  MAY_FAIL();
  mock.uploads += direction == RT_COPY_TO_DEVICE;
  mock.downloads += direction == RT_COPY_TO_HOST;
  return enqueue(queue, (Work){.from = (void *)from, .to = to, .count = (int64_t)size});
}

static rt_code launch(rt_backend_queue *queue, rt_backend_kernel *kernel, const rt_launch *shape,
                      rt_backend_message *why) {
  MAY_FAIL();
  const rt_kernel_argument *args = shape->arguments;
  return enqueue(queue, (Work){*(void *const *)args[0].value, *(void *const *)args[1].value,
                               *(const int64_t *)args[2].value, *(const int64_t *)args[3].value,
                               *(int64_t *const *)args[4].value, NULL, NULL});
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

static void reach(rt_backend_event *event);

static void runNext(rt_backend_queue *queue) {
  const Work *work = &queue->work[queue->done++ % QUEUE_LENGTH];
  if (work->recorded) {
    *work->recorded = (rt_backend_event){NULL, now};
  } else if (work->awaited) {
    reach(work->awaited);
  } else if (work->step == 0) {
    memcpy(work->to, work->from, work->count);
  } else {
    runKernel(work);
    ++now;
  }
}

static void reach(rt_backend_event *event) {
  while (event->ahead)
    runNext(event->ahead);
}

static rt_code waitFor(rt_backend_queue *queue, rt_backend_message *why) {
  MAY_FAIL();
  ++mock.waits;
  while (queue->stream->done != queue->stream->size)
    runNext(queue->stream);
  return RT_OK;
}

static rt_code createEvent(rt_backend_device *device, int32_t timed, rt_backend_event **out,
                           rt_backend_message *why) {
  MAY_FAIL();
  *out = create(sizeof **out);
  (*out)->ahead = NULL;
  return RT_OK;
}

static rt_code destroyEvent(rt_backend_event *event, rt_backend_message *why) {
  if (event->ahead)
    abort();
  return destroy(event, why);
}

static rt_code recordEvent(rt_backend_queue *queue, rt_backend_event *event,
                           rt_backend_message *why) {
  MAY_FAIL();
  if (event->ahead)
    abort();
  event->ahead = queue->stream;
  return enqueue(queue, (Work){.recorded = event});
}

static rt_code pollEvent(rt_backend_event *event, int32_t *reached, rt_backend_message *why) {
  MAY_FAIL();
  if (event->ahead && mock.pollsRunWork)
    runNext(event->ahead);
  *reached = !event->ahead;
  return RT_OK;
}

static rt_code waitEvent(rt_backend_event *event, rt_backend_message *why) {
  mock.waits += event->ahead != NULL;
  reach(event);
  MAY_FAIL();
  return RT_OK;
}

static rt_code orderAfter(rt_backend_queue *queue, rt_backend_event *event,
                          rt_backend_message *why) {
  MAY_FAIL();
  return enqueue(queue, (Work){.awaited = event});
}

static rt_code secondsBetween(rt_backend_event *start, rt_backend_event *end, double *seconds,
                              rt_backend_message *why) {
  MAY_FAIL();
  if (start->ahead || end->ahead)
    abort();
  *seconds = (double)(end->time - start->time);
  return RT_OK;
}

static Mock mock = {.table = {offsetof(rt_backend, create_event),
                              "mock",
                              countDevices,
                              describe,
                              openDevice,
                              closeDevice,
                              allocate,
                              deallocate,
                              loadImage,
                              unloadImage,
                              findKernel,
                              createQueue,
                              destroyQueue,
                              copy,
                              launch,
                              waitFor,
                              createEvent,
                              destroyEvent,
                              recordEvent,
                              pollEvent,
                              waitEvent,
                              orderAfter,
                              secondsBetween,
                              allocate,
                              deallocate,
                              adoptQueue,
                              NULL,
                              MOCK_DLPACK_TYPE},
                    .defaultStream = &defaultStream};

const rt_backend *rt_backend_entry(void) { return &mock.table; }
