#include "compiler/driver/reproducer.h"

#include "compiler/dialect/rt_dialect.h"
#include "compiler/driver/session.h"

#include "mlir/IR/AsmState.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;

namespace rt {
namespace {

void write(Session &session, function_ref<void(raw_ostream &)> writeContents) {
  const std::string &path = session.options().reproducer;
  if (path.empty())
    return;
  int descriptor = -1;
  std::error_code error = llvm::sys::fs::openFileForWrite(path, descriptor);
  if (!error) {
    llvm::raw_fd_ostream file(descriptor, /*shouldClose=*/true);
    writeContents(file);
    file.close();
    error = file.error();
    file.clear_error(); // or its destructor ends the process
  }
  if (error) {
    session.diagnostics().addWarning("cannot write the reproducer " + path + ": " +
                                     error.message());
    session.cacheable = false;
  }
}

/// Drops the checks, which stock mlir-opt does not know. Says whether other ops of ours remain.
bool dropChecks(ModuleOp module) {
  bool othersRemain = false;
  module.walk([&](Operation *op) {
    if (isa<ir::CheckOp>(op))
      op->erase();
    else
      othersRemain |= isa_and_nonnull<ir::RtDialect>(op->getDialect());
  });
  return othersRemain;
}

} // namespace

void writeSourceReproducer(Session &session, StringRef source) {
  write(session, [&](raw_ostream &file) { file << source; });
}

void writePassReproducer(Session &session, StringRef passes, ModuleOp schedule) {
  write(session, [&](raw_ostream &file) {
    OwningOpRef<ModuleOp> module = session.module.clone();
    bool hasOurOps = dropChecks(*module);
    if (schedule)
      module->push_back(schedule.clone());

    AsmState state(*module, OpPrintingFlags().enableDebugInfo().printGenericOpForm(hasOurOps));
    state.attachResourcePrinter("mlir_reproducer", [&](Operation *, AsmResourceBuilder &builder) {
      builder.buildString("pipeline", ("builtin.module(" + passes + ")").str());
      builder.buildBool("disable_threading", true);
      builder.buildBool("verify_each", true);
    });
    file << "// mlir-opt --run-reproducer" << (hasOurOps ? " --allow-unregistered-dialect" : "")
         << " FILE\n";
    if (passes.starts_with("rt-") || passes.contains("(rt-") || passes.contains(",rt-"))
      file << "// The passes named rt-... are libruntime's own, so report this to libruntime.\n";
    module.get()->print(file, state);
  });
}

void removeReproducer(Session &session) {
  const std::string &path = session.options().reproducer;
  if (!path.empty() && llvm::sys::fs::is_regular_file(path))
    std::ignore = llvm::sys::fs::remove(path);
}

} // namespace rt
