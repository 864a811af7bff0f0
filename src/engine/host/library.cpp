#include "engine/host/library.h"

#include "engine/threads/float_mode.h"
#include "support/error.h"
#include "support/text.h"

#include <dlfcn.h>
#include <link.h>

namespace rt {

Library::Library(const std::string &name) {
  if (name.empty()) // dlopen would give the whole process
    throw Error(RT_ERROR_INVALID_ARGUMENT, "the libraries option has an empty name in it");
  DefaultFloatMode restored; // a library built with -ffast-math turns on flush-to-zero as it loads
  handle_.reset(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!handle_) {
    const char *reason = dlerror(); // NOLINT(concurrency-mt-unsafe): it is per thread
    throw Error(RT_ERROR_NOT_FOUND,
                "cannot open the library " + quote(name) + ": " + (reason ? reason : "unknown"));
  }
}

void Library::Close::operator()(void *handle) const { dlclose(handle); }

void *Library::find(const std::string &symbol) const {
  void *address = dlsym(handle_.get(), symbol.c_str());
  void *self = nullptr;
  void *definer = nullptr;
  Dl_info info;
  if (!address || dlinfo(handle_.get(), RTLD_DI_LINKMAP, static_cast<void *>(&self)) != 0 ||
      !dladdr1(address, &info, &definer, RTLD_DL_LINKMAP))
    return nullptr;
  return definer == self ? address : nullptr;
}

bool isVariable(void *address) {
  Dl_info info;
  void *entry = nullptr;
  return dladdr1(address, &info, &entry, RTLD_DL_SYMENT) && entry &&
         ELF64_ST_TYPE(static_cast<ElfW(Sym) *>(entry)->st_info) == STT_OBJECT;
}

} // namespace rt
