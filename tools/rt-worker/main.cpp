// The process that libruntime compiles in. The host names the compiler library, so that no search
// path can put another build in its place.
#include "artifact/compile_protocol.h"

#include <cstdio>
#include <dlfcn.h>

int main(int argc, char **argv) {
  if (argc != 2 || argv[1][0] != '/') {
    std::fputs("rt-worker is started by libruntime, not by hand. The command line is 'rt'.\n",
               stderr);
    return 2;
  }
  void *library = dlopen(argv[1], RTLD_LAZY);
  void *serve = library ? dlsym(library, "rt_compiler_serve") : nullptr;
  if (!serve) {
    std::fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  reinterpret_cast<decltype(&rt_compiler_serve)>(serve)();
}
