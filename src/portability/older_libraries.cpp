// Stands in for the few symbols of Debian 12's glibc and libstdc++ that RHEL 9 lacks, so that the
// same binaries load on both. CMakeLists.txt leads the references here, those of LLVM's archives
// too.
#include <sys/random.h>

#include <cerrno>
#include <cstdint>
#include <ctime>

#if defined(__x86_64__)
#define RT_FIRST_GLIBC "GLIBC_2.2.5"
#else
#define RT_FIRST_GLIBC "GLIBC_2.17"
#endif

extern "C" {

// glibc 2.36. LLVM makes the names of temporary files from it.
uint32_t __wrap_arc4random() {
  uint32_t bits = 0;
  ssize_t count = 0;
  do
    count = getrandom(&bits, sizeof bits, 0);
  while (count < 0 && errno == EINTR);
  if (count == sizeof bits)
    return bits;
  // A sandbox may forbid the call, and LLVM tries again if a name is taken.
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return static_cast<uint32_t>(now.tv_nsec);
}

// glibc 2.35 dropped SVID error handling from these, under a new version. The results are the same.
double rt_first_hypot(double x, double y);
float rt_first_hypotf(float x, float y);
asm(".symver rt_first_hypot, hypot@" RT_FIRST_GLIBC);
asm(".symver rt_first_hypotf, hypotf@" RT_FIRST_GLIBC);
double __wrap_hypot(double x, double y) { return rt_first_hypot(x, y); }
float __wrap_hypotf(float x, float y) { return rt_first_hypotf(x, y); }

// GCC 12 lets pthread_cancel unwind through std::condition_variable::wait, under a new version.
#define RT_WAIT "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE"
void rt_first_wait(void *condition, void *lock);
asm(".symver rt_first_wait, " RT_WAIT "@GLIBCXX_3.4.11");
void rt_wait(void *condition, void *lock) asm("__wrap_" RT_WAIT);
void rt_wait(void *condition, void *lock) { rt_first_wait(condition, lock); }
}
