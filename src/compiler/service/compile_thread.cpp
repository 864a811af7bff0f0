#include "compiler/service/compile_thread.h"

#include "compiler/compile.h"
#include "support/error.h"
#include "support/file.h"

#include <cfenv>
#include <future>
#include <pthread.h>

namespace rt {

void runOnCompileThread(const std::function<void()> &work) {
  using Job = std::packaged_task<void()>;
  Job job([&] {
    // A thread inherits the host's rounding and flush-to-zero, which would change folded constants.
    std::fesetenv(FE_DFL_ENV);
    work();
  });
  auto run = [](void *argument) -> void * {
    (*static_cast<Job *>(argument))();
    return nullptr;
  };

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kCompileStackSize);
  pthread_t thread{};
  int failure = pthread_create(&thread, &attributes, run, &job);
  pthread_attr_destroy(&attributes);
  if (failure != 0)
    throw Error(RT_ERROR_OUT_OF_MEMORY,
                "cannot start the compiler's thread: " + describeErrno(failure));
  pthread_join(thread, nullptr);
  job.get_future().get();
}

} // namespace rt
