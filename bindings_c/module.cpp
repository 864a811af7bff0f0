#include "boundary.h"
#include "support/file.h"

using namespace rt;

rt_error *rt_compile(rt_context *context, const void *source, size_t size,
                     const rt_options *options, rt_module **out) {
  return guarded([&] {
    clearOutput(out);
    require(context, "context must not be null");
    *out = wrap(unwrap(context)->compile(bytesOf(source, size), unwrap(options)).release());
  });
}

rt_error *rt_compile_file(rt_context *context, const char *path, const rt_options *options,
                          rt_module **out) {
  return guarded([&] {
    clearOutput(out);
    require(context && path, "context and path must not be null");
    *out = wrap(unwrap(context)->compileFile(path, unwrap(options)).release());
  });
}

rt_error *rt_dump(rt_context *context, const void *source, size_t size, const char *after,
                  const rt_options *options, rt_text_callback callback, void *user_data) {
  return guarded([&] {
    require(context && after && callback, "context, after and callback must not be null");
    std::string text = unwrap(context)->dump(bytesOf(source, size), after, unwrap(options));
    callback(user_data, text.c_str(), text.size());
  });
}

rt_error *rt_load(rt_context *context, const void *bytes, size_t size, const rt_options *options,
                  rt_module **out) {
  return guarded([&] {
    clearOutput(out);
    require(context, "context must not be null");
    *out = wrap(unwrap(context)->load(bytesOf(bytes, size), unwrap(options)).release());
  });
}

rt_error *rt_load_file(rt_context *context, const char *path, const rt_options *options,
                       rt_module **out) {
  return guarded([&] {
    clearOutput(out);
    require(context && path, "context and path must not be null");
    *out = wrap(unwrap(context)->loadFile(path, unwrap(options)).release());
  });
}

rt_error *rt_module_save(const rt_module *module, rt_text_callback callback, void *user_data) {
  return guarded([&] {
    require(module && callback, "module and callback must not be null");
    std::string bytes = unwrap(module)->save();
    callback(user_data, bytes.data(), bytes.size());
  });
}

rt_error *rt_module_save_file(const rt_module *module, const char *path) {
  return guarded([&] {
    require(module && path, "module and path must not be null");
    writeFileAtomically(path, unwrap(module)->save());
  });
}

rt_error *rt_module_take_profile(const rt_module *module, rt_profile_callback callback,
                                 void *user_data) {
  return guarded([&] {
    require(module && callback, "module and callback must not be null");
    for (const rt_profile_entry &entry : profileOf(*unwrap(module)).take())
      callback(user_data, &entry);
  });
}

void rt_module_destroy(rt_module *module) { delete unwrap(module); }

rt_error *rt_module_find(const rt_module *module, const char *name, const rt_function **out) {
  return guarded([&] {
    clearOutput(out);
    require(module && name, "module and name must not be null");
    *out = wrap(&unwrap(module)->function(name));
  });
}

const rt_function *rt_module_function_at(const rt_module *module, size_t index) {
  if (!module || index >= unwrap(module)->functions().size())
    return nullptr;
  return wrap(&unwrap(module)->functions()[index]);
}
