/* The controls of a backend whose "device" is host memory. It is for one thread. */
#ifndef MOCK_BACKEND_H
#define MOCK_BACKEND_H

#include "runtime/backend.h"

typedef struct Mock {
  rt_backend table;
  int uploads, downloads, waits;
  /* Open devices, allocations, images and queues. */
  int live;
  /* If positive, the call that brings it to zero fails. */
  int failIn;
} Mock;

#endif
