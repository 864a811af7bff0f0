#pragma once

#include "runtime/host.h"

namespace rt {

/// A host's table, checked and at its full size. Whatever may still call into it shares it.
class Host {
public:
  /// Throws an Error if the table is wrong.
  explicit Host(const rt_host &given);
  Host(const Host &) = delete;
  Host &operator=(const Host &) = delete;
  ~Host();

  /// From now on, the host's `destroy` is called at the end.
  void ownUserData() { ownsUserData_ = true; }

  /// An rt_text_callback whose user data is a Host with a log.
  static void warn(void *self, const char *text, size_t size);

  const rt_host table;

private:
  bool ownsUserData_ = false;
};

} // namespace rt
