#include "boundary.h"

using namespace rt;

rt_error *rt_options_create(rt_options **out) {
  return guarded([&] {
    clearOutput(out);
    *out = wrap(new Configuration);
  });
}

rt_error *rt_options_copy(const rt_options *options, rt_options **out) {
  return guarded([&] {
    clearOutput(out);
    *out = wrap(options ? new Configuration(*unwrap(options)) : new Configuration);
  });
}

void rt_options_destroy(rt_options *options) { delete unwrap(options); }

rt_error *rt_options_set(rt_options *options, const char *key, const char *value) {
  return guarded([&] {
    require(options && key && value, "options, key and value must not be null");
    unwrap(options)->set(key, value);
  });
}

rt_error *rt_options_set_bytes(rt_options *options, const char *key, const void *value,
                               size_t size) {
  return guarded([&] {
    require(options && key, "options and key must not be null");
    unwrap(options)->set(key, bytesOf(value, size));
  });
}

const rt_option_info *rt_option_at(size_t index) { return optionAt(index); }

rt_error *rt_options_on_warning(rt_options *options, rt_text_callback callback, void *user_data) {
  return guarded([&] {
    require(options, "options must not be null");
    unwrap(options)->onWarning = callback;
    unwrap(options)->warningUserData = user_data;
  });
}

rt_error *rt_options_on_progress(rt_options *options, rt_progress_callback callback,
                                 void *user_data) {
  return guarded([&] {
    require(options, "options must not be null");
    unwrap(options)->onProgress = callback;
    unwrap(options)->progressUserData = user_data;
  });
}

rt_error *rt_options_bind_symbol(rt_options *options, const char *name, void *address) {
  return guarded([&] {
    require(options && name && address, "options, name and address must not be null");
    unwrap(options)->bindings[name] = {address, nullptr, nullptr};
  });
}

rt_error *rt_options_bind_callback(rt_options *options, const char *name, rt_host_callback callback,
                                   void *user_data, void (*destroy)(void *user_data)) {
  return guarded([&] {
    std::shared_ptr<void> owned(user_data, destroy ? destroy : +[](void *) {});
    require(options && name && callback, "options, name and callback must not be null");
    unwrap(options)->bindings[name] = {nullptr, callback, std::move(owned)};
  });
}
