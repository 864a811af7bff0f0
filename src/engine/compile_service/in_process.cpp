#include "engine/compile_service/in_process.h"

#include "artifact/compile_protocol.h"
#include "support/error.h"

#include <dlfcn.h>
#include <memory>

namespace rt {

CompileReply compileInProcess(const CompilerLibrary &library, const CompileRequest &request) {
  std::unique_ptr<void, decltype([](void *opened) { dlclose(opened); })> handle(
      dlopen(library.path.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE));
  void *entry = handle ? dlsym(handle.get(), "rt_compiler_run") : nullptr;
  if (!entry)
    throw Error(RT_ERROR_UNAVAILABLE, std::string("cannot load the compiler: ") + dlerror());

  struct Answer {
    CompileReply reply;
    bool complete = false;
  } answer;
  auto receive = [](void *userData, protocol::Kind kind, const char *payload, size_t size) {
    auto &[reply, complete] = *static_cast<Answer *>(userData);
    if (kind == protocol::Kind::Output) {
      reserveLarge(reply.output, size);
      Bytes{{payload, size}, /*disposable=*/true}.appendTo(reply.output);
    } else if (kind == protocol::Kind::Reply) {
      protocol::decodeReply({payload, size}, reply);
      complete = true;
    }
  };
  std::string encoded = protocol::encodeRequest(request, {});
  reinterpret_cast<decltype(&rt_compiler_run)>(entry)(encoded.data(), encoded.size(),
                                                      request.source.data(), request.source.size(),
                                                      receive, &answer);
  if (!answer.complete)
    throw Error(RT_ERROR_OUT_OF_MEMORY, "the compiler ran out of memory");
  // If the file has been replaced since it was first loaded, an older build gave this reply.
  static const size_t loadedBuild = std::hash<std::string>()(library.buildId);
  answer.reply.cacheable &= std::hash<std::string>()(library.buildId) == loadedBuild;
  return std::move(answer.reply);
}

} // namespace rt
