/* A program that has the library as a plugin.
 *
 *   plugin_host LIBRARY reopen ISOLATION    opens, uses and closes it again and again
 *   plugin_host LIBRARY llvm PATH|linked    uses it in turn with the JIT of another LLVM */
#define _GNU_SOURCE
#include "runtime/runtime.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition)                                                                         \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define RT(name) ((__typeof__(&rt_##name))find(library, "rt_" #name))

enum { kElements = 1 << 20, kCallers = 2 };

static const char kSource[] = "func.func @twice(%v: tensor<?xi32>) -> tensor<?xi32> {\n"
                              "  %r = arith.addi %v, %v : tensor<?xi32>\n"
                              "  return %r : tensor<?xi32>\n"
                              "}";

static void *library;
static const rt_function *twice;
static int32_t elements[kElements];
static pthread_barrier_t barrier;

static void *find(void *handle, const char *name) {
  void *address = dlsym(handle, name);
  if (!address) {
    fprintf(stderr, "%s\n", dlerror());
    exit(1);
  }
  return address;
}

static void check(rt_error *error) {
  if (error) {
    fprintf(stderr, "%s\n", RT(error_message)(error));
    exit(1);
  }
}

static int count_entries(const char *path) {
  DIR *folder = opendir(path);
  REQUIRE(folder);
  int count = -2;
  while (readdir(folder))
    ++count;
  closedir(folder);
  return count;
}

/* A thread that has been joined may be listed a moment longer. */
static void require_solitude(void) {
  for (int tries = 0; tries < 10000 && count_entries("/proc/self/task") != 1; ++tries)
    usleep(1000);
  REQUIRE(count_entries("/proc/self/task") == 1);
  REQUIRE(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
}

static void call_twice(void) {
  struct {
    rt_memref_header header;
    int64_t size, stride;
  } descriptor = {{elements, elements, 0}, kElements, 1};
  rt_value argument = RT(memref_value)(RT_I32, 1, &descriptor), result = {0};
  rt_error *error = RT(call)(twice, &argument, 0, &result, 1, NULL);
  REQUIRE(RT(error_code)(error) == RT_ERROR_INVALID_ARGUMENT);
  RT(error_destroy)(error);
  check(RT(call)(twice, &argument, 1, &result, 1, NULL));
  const int32_t *doubled = RT(value_data)(&result);
  for (int i = 0; i < kElements; i += 4099)
    REQUIRE(doubled[i] == 2 * i);
  RT(value_release)(&result);
}

/* It ends only after dlclose, when a destructor of thread-local data would have no code. */
static void *call_and_linger(void *unused) {
  call_twice();
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  return unused;
}

static void open_use_close(const char *path, const char *isolation) {
  library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  REQUIRE(library);
  rt_options *options;
  rt_context *context;
  rt_module *module;
  check(RT(options_create)(&options));
  check(RT(options_set)(options, "isolation", isolation));
  check(RT(options_set)(options, "cache", "false"));
  check(RT(options_set)(options, "threads", "3"));
  check(RT(options_set)(options, "timeout_ms", "600000"));
  check(RT(context_create)(options, &context));
  require_solitude();
  check(RT(compile)(context, kSource, strlen(kSource), NULL, &module));
  check(RT(module_find)(module, "twice", &twice));

  pthread_t callers[kCallers];
  for (int i = 0; i < kCallers; ++i)
    REQUIRE(pthread_create(&callers[i], NULL, call_and_linger, NULL) == 0);
  call_twice();
  pthread_barrier_wait(&barrier);
  REQUIRE(count_entries("/proc/self/task") >= 3 + kCallers); /* the pool has two */
  RT(context_destroy)(context);
  RT(module_destroy)(module);
  RT(options_destroy)(options);
  REQUIRE(dlclose(library) == 0);
  pthread_barrier_wait(&barrier);
  for (int i = 0; i < kCallers; ++i)
    pthread_join(callers[i], NULL);
  require_solitude();

  /* Handlers of fork must not have been left dangling either. */
  pid_t child = fork();
  if (child == 0)
    _exit(0);
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static long heap_in_use(void) {
  struct mallinfo2 info = mallinfo2();
  return (long)(info.uordblks + info.hblkhd);
}

static void reopen(const char *path, const char *isolation) {
  enum { kRounds = 12, kMostBytesPerRound = 1024 };
  int files = count_entries("/proc/self/fd");
  for (int i = 0; i < 4; ++i)
    open_use_close(path, isolation);
  long heap = heap_in_use();
  for (int i = 0; i < kRounds; ++i)
    open_use_close(path, isolation);
  printf("the heap grew by %ld bytes\n", heap_in_use() - heap);
  REQUIRE(heap_in_use() - heap < kRounds * kMostBytesPerRound);
  REQUIRE(count_entries("/proc/self/fd") == files);
}

#define LLVM(name, Result, ...) ((Result (*)(__VA_ARGS__))find(RTLD_DEFAULT, "LLVM" #name))

typedef int (*Unary)(int);

static Unary compile_with_the_hosts_llvm(void) {
  static const char kSquare[] = "define i32 @square(i32 %x) {\n"
                                "  %r = mul i32 %x, %x\n"
                                "  ret i32 %r\n"
                                "}";
  LLVM(LinkInMCJIT, void, void)();
  LLVM(InitializeX86TargetInfo, void, void)();
  LLVM(InitializeX86Target, void, void)();
  LLVM(InitializeX86TargetMC, void, void)();
  LLVM(InitializeX86AsmPrinter, void, void)();
  void *text = LLVM(CreateMemoryBufferWithMemoryRangeCopy, void *, const char *, size_t,
                    const char *)(kSquare, strlen(kSquare), "square");
  void *module, *engine;
  char *problem;
  REQUIRE(!LLVM(ParseIRInContext, int, void *, void *, void **,
                char **)(LLVM(ContextCreate, void *, void)(), text, &module, &problem));
  REQUIRE(!LLVM(CreateJITCompilerForModule, int, void **, void *, unsigned,
                char **)(&engine, module, 2, &problem));
  return LLVM(GetFunctionAddress, Unary, void *, const char *)(engine, "square");
}

static void use_beside_llvm(const char *path, const char *llvm) {
  if (strcmp(llvm, "linked") != 0)
    REQUIRE(dlopen(llvm, RTLD_NOW | RTLD_GLOBAL));
  Unary first = compile_with_the_hosts_llvm();
  open_use_close(path, "process");
  open_use_close(path, "none");
  REQUIRE(first(7) == 49 && compile_with_the_hosts_llvm()(9) == 81);
  open_use_close(path, "none");
}

int main(int argc, char **argv) {
  REQUIRE(argc == 4);
  for (int i = 0; i < kElements; ++i)
    elements[i] = i;
  pthread_barrier_init(&barrier, NULL, kCallers + 1);
  (strcmp(argv[2], "reopen") == 0 ? reopen : use_beside_llvm)(argv[1], argv[3]);
  return 0;
}
