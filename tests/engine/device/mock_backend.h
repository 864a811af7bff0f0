/* The controls of a backend whose "device" is host memory. It is for one thread. */
#ifndef MOCK_BACKEND_H
#define MOCK_BACKEND_H

#include "runtime/backend.h"

enum { MOCK_DLPACK_TYPE = 12 };

typedef struct Mock {
  /* Its size leaves the optional entries out, until a test raises it. */
  rt_backend table;
  int uploads, downloads, allocations;
  /* For a queue, or for an event that is not reached yet. */
  int waits;
  /* Unless this is set, only a wait runs any work. */
  int pollsRunWork;
  rt_backend_queue *defaultStream;
  /* Open devices, allocations, images, queues and events. */
  int live;
  /* If positive, the call that brings it to zero fails. */
  int failIn;
} Mock;

#endif
