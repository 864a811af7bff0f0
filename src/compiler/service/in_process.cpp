// The compiler's entry point for isolation=none.
#include "artifact/compile_protocol.h"
#include "compiler/compile.h"
#include "compiler/service/compile_thread.h"
#include "compiler/service/source_collector.h"

using namespace rt;

void rt_compiler_run(const char *request, size_t requestSize, const char *source, size_t sourceSize,
                     protocol::MessageCallback callback, void *userData) {
  try {
    std::string output;
    CompileReply reply = protocol::replyOrError([&] {
      CompileRequest decoded;
      protocol::decodeRequest({request, requestSize}, decoded);
      SourceCollector collector(sourceSize);
      Bytes{{source, sourceSize}}.forEachPiece([&](std::string_view piece) {
        collector.add(piece);
        return true;
      });
      collector.handTo(decoded);
      CompileReply compiled;
      runOnCompileThread([&] {
        compiled = compile(
            decoded, [](std::string_view) {},
            [&](const ScatteredBytes &bytes) { output = bytes.join(); });
      });
      return compiled;
    });
    std::string encoded = protocol::encodeReply(reply);
    callback(userData, protocol::Kind::Output, output.data(), output.size());
    callback(userData, protocol::Kind::Reply, encoded.data(), encoded.size());
  } catch (const std::bad_alloc &) {
    return; // the missing reply says it
  }
}
