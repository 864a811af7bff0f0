#include "runtime/host.h"

#include "boundary.h"
#include "engine/host/host.h"

using namespace rt;

rt_error *rt_context_create_with_host(const rt_host *host, const rt_options *options,
                                      rt_context **out) {
  return guarded([&] {
    clearOutput(out);
    require(host, "host must not be null");
    auto services = std::make_shared<Host>(*host);
    Configuration defaults = options ? *unwrap(options) : Configuration();
    if (services->table.log && !defaults.onWarning) {
      defaults.onWarning = Host::warn;
      defaults.warningUserData = services.get();
    }
    auto context = std::make_unique<Context>(&defaults);
    context->cpu().useHost(services);
    services->ownUserData();
    *out = wrap(context.release());
  });
}

rt_error *rt_options_cancel_when(rt_options *options, rt_cancel_callback callback,
                                 void *user_data) {
  return guarded([&] {
    require(options, "options must not be null");
    unwrap(options)->cancel = {callback, user_data};
  });
}
