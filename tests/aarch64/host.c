// A stand-in for the engine, to run an AArch64 object under an emulator. It is linked with the
// object, and with a table of its entries.
//
// stdin:  the entry's number; the argument count; the result count; each argument as its rank,
//         sizes, byte count and row-major bytes; each result's rank and element size.
// stdout: each result's row-major bytes. A failure's message goes to stderr.
#define _ISOC11_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { kAlignment = 64, kMaxRank = 8, kMaxValues = 16, kThreads = 3 };

typedef struct Frame Frame;
typedef int32_t (*Entry)(Frame *, void *const *, void *const *);
typedef int32_t (*Task)(Frame *, void *, int64_t, int64_t);

typedef struct {
  void *(*allocate)(Frame *, int64_t, int64_t, const char *);
  void *(*allocateResult)(Frame *, int64_t, int64_t, const char *);
  int32_t (*release)(Frame *, void *, const char *);
  int32_t (*fail)(Frame *, int32_t, const char *, const int64_t *);
  int32_t (*parallelFor)(Frame *, int64_t, Task, void *);
} Services;

struct Frame {
  const Services *services;
  uintptr_t stackLimit;
  int64_t threadCount;
  int32_t status;
  int64_t fuel;
};

typedef struct {
  char *allocated;
  char *aligned;
  int64_t offset;
  int64_t sizesAndStrides[2 * kMaxRank];
} Descriptor;

extern const Entry entries[];

static void *allocate(Frame *frame, int64_t bytes, int64_t detail, const char *where) {
  (void)frame, (void)detail, (void)where;
  return aligned_alloc(kAlignment, (size_t)(bytes / kAlignment + 1) * kAlignment);
}

static int32_t release(Frame *frame, void *block, const char *where) {
  (void)frame, (void)where;
  free(block);
  return 0;
}

static int32_t fail(Frame *frame, int32_t code, const char *format, const int64_t *values) {
  for (; *format; ++format) {
    if (*format == '%' && *++format == 'd')
      fprintf(stderr, "%lld", (long long)*values++);
    else
      fputc(*format, stderr);
  }
  return frame->status = code;
}

static int32_t parallelFor(Frame *frame, int64_t count, Task task, void *captures) {
  int32_t status = 0;
  for (int64_t piece = 0; piece < count && status == 0; ++piece)
    status = task(frame, captures, piece, piece + 1);
  return status;
}

// Generated code calls these two by name.
int32_t pollFrame(Frame *frame) __asm__("__rt_poll");
int32_t kernelLoop(Frame *frame, int64_t count, Task task,
                   void *captures) __asm__("__rt_kernel_loop");

int32_t pollFrame(Frame *frame) {
  frame->fuel = 1 << 18;
  return 0;
}

int32_t kernelLoop(Frame *frame, int64_t count, Task task, void *captures) {
  return parallelFor(frame, count, task, captures);
}

static void readBytes(void *bytes, int64_t count) {
  if (fread(bytes, 1, (size_t)count, stdin) != (size_t)count)
    exit(2);
}

static int64_t readNumber(void) {
  int64_t number = 0;
  readBytes(&number, sizeof number);
  return number;
}

static void readArgument(Descriptor *argument) {
  const int64_t rank = readNumber();
  int64_t *sizes = argument->sizesAndStrides;
  readBytes(sizes, rank * (int64_t)sizeof *sizes);
  for (int64_t i = rank - 1, stride = 1; i >= 0; stride *= sizes[i--])
    sizes[rank + i] = stride;
  const int64_t bytes = readNumber();
  argument->allocated = argument->aligned = allocate(NULL, bytes, 0, NULL);
  readBytes(argument->aligned, bytes);
}

static void writeResult(const Descriptor *result) {
  const int64_t rank = readNumber();
  const int64_t elementBytes = readNumber();
  int64_t count = 1;
  for (int64_t i = 0; i < rank; ++i)
    count *= result->sizesAndStrides[i];
  fwrite(result->aligned + result->offset * elementBytes, (size_t)elementBytes, (size_t)count,
         stdout);
}

int main(void) {
  static const Services services = {allocate, allocate, release, fail, parallelFor};
  static Descriptor values[kMaxValues];
  void *slots[kMaxValues];
  for (int i = 0; i < kMaxValues; ++i)
    slots[i] = &values[i];

  const Entry entry = entries[readNumber()];
  const int64_t arguments = readNumber();
  const int64_t results = readNumber();
  for (int64_t i = 0; i < arguments; ++i)
    readArgument(&values[i]);
  Frame frame = {&services, (uintptr_t)&frame - (1 << 20), kThreads, 0, 0};
  if (entry(&frame, slots, slots + arguments) != 0)
    return 1;
  for (int64_t i = 0; i < results; ++i)
    writeResult(&values[arguments + i]);
  return 0;
}
