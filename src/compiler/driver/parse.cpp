#include "compiler/driver/parse.h"

#include "compiler/driver/read_bytecode.h"
#include "compiler/driver/read_text.h"
#include "compiler/driver/reproducer.h"
#include "compiler/driver/schedule_syntax.h"
#include "compiler/driver/session.h"
#include "compiler/driver/source_text.h"
#include "compiler/driver/versions/retired_ops.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/MemoryBufferRef.h"

using namespace mlir;

namespace rt {
namespace {

std::string adviceOnDialect(StringRef dialect) {
  StringRef wayOut =
      llvm::StringSwitch<StringRef>(dialect)
          .Cases({"torch", "torch_c"},
                 "export with output_type=\"linalg-on-tensors\", or run "
                 "torch-mlir-opt --torch-backend-to-linalg-on-tensors-backend-pipeline")
          .Cases({"stablehlo", "chlo", "vhlo", "mhlo"},
                 "lower it with stablehlo-opt --stablehlo-legalize-to-linalg")
          .Default("lower it to linalg with the tool that defines it");
  return ("the '" + dialect + "' dialect is not one that this compiler reads: " + wayOut).str();
}

constexpr StringLiteral kAdviceOnOp =
    "this compiler is MLIR " LLVM_VERSION_STRING
    "; if the op is another version's, rewrite it with that version's mlir-opt (for a named linalg "
    "op, --linalg-generalize-named-ops)";

/// Replaces the parser's advice on unknown ops, which is for developers of MLIR tools.
LogicalResult rewordUnknownOp(Diagnostic &diagnostic) {
  std::string text = diagnostic.str();
  StringRef message = text;
  if (message.consume_front("Dialect `")) {
    emitError(diagnostic.getLocation(), adviceOnDialect(message.split('\'').first));
    return success();
  }
  if (message.starts_with("custom op '") && message.contains("' is unknown"))
    diagnostic.attachNote(UnknownLoc::get(diagnostic.getLocation().getContext())) << kAdviceOnOp;
  return failure();
}

LogicalResult read(Session &session, StringRef name, StringRef contents, Block &block) {
  MLIRContext *context = session.context();
  ScopedDiagnosticHandler reword(context, rewordUnknownOp);
  // An alias or an annotation of another dialect does no harm. Ops and values are checked later.
  context->allowUnregisteredDialects(true);
  LogicalResult result = isBytecode(llvm::MemoryBufferRef(contents, name))
                             ? readBytecode(session, name, contents, block)
                             : readText(session, name, contents, block);
  context->allowUnregisteredDialects(false);
  return result;
}

/// Whatever is amiss with the text, or with a weight, is left for the whole text to show.
LogicalResult readAndFillIn(Session &session, StringRef name, StringRef contents, Weights weights,
                            Block &block) {
  if (weights.empty())
    return read(session, name, contents, block);
  {
    ScopedDiagnosticHandler swallow(session.context(), [](Diagnostic &diagnostic) {
      return success(diagnostic.getSeverity() == DiagnosticSeverity::Error);
    });
    if (succeeded(read(session, name, contents, block)) && succeeded(fillInWeights(block, weights)))
      return success();
  }
  block.clear();
  if (session.diagnostics().hasErrors())
    return failure();
  return read(session, name, session.keep(textWithWeights(contents, weights)), block);
}

LogicalResult rejectUnknownOps(ModuleOp module) {
  DenseSet<Type> seen;
  auto checkTypes = [&](Operation *op, TypeRange types) {
    OpaqueType unknown;
    for (Type type : types)
      if (seen.insert(type).second)
        type.walk([&](OpaqueType opaque) { unknown = opaque; });
    return unknown ? LogicalResult(
                         emitError(op->getLoc(), adviceOnDialect(unknown.getDialectNamespace())))
                   : success();
  };
  WalkResult result = module.walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
    if (!op->getDialect())
      return emitError(op->getLoc(), adviceOnDialect(op->getName().getDialectNamespace()));
    if (!op->isRegistered())
      return emitError(op->getLoc()) << "unknown op '" << op->getName() << "': " << kAdviceOnOp;
    for (Region &region : op->getRegions())
      for (Block &block : region)
        if (failed(checkTypes(op, block.getArgumentTypes())))
          return failure();
    return checkTypes(op, op->getResultTypes());
  });
  return failure(result.wasInterrupted());
}

bool sharesSymbol(ModuleOp nested, ModuleOp outer) {
  return llvm::any_of(nested.getOps<SymbolOpInterface>(), [&](SymbolOpInterface symbol) {
    Operation *other = outer.lookupSymbol(symbol.getNameAttr());
    return other && other != nested;
  });
}

/// Takes away modules that are only wrappers, so that `func.func(...)` in a pipeline finds the
/// functions. Any other nested module is left to rt-lower.
void unwrapModules(ModuleOp module) {
  bool holdsOnlyModules = llvm::all_of(*module.getBody(), llvm::IsaPred<ModuleOp>);
  for (ModuleOp nested : llvm::to_vector(module.getOps<ModuleOp>())) {
    unwrapModules(nested);
    if ((nested.getName() && !holdsOnlyModules) || sharesSymbol(nested, module))
      continue;
    module.getBody()->getOperations().splice(nested->getIterator(),
                                             nested.getBody()->getOperations());
    for (NamedAttribute attribute : nested->getDiscardableAttrs())
      module->setAttr(attribute.getName(), attribute.getValue());
    nested.erase();
  }
}

FailureOr<ParsedFile> parseAndVerify(Session &session, StringRef name, StringRef contents,
                                     Weights weights) {
  ParsedFile file;
  file.payload = ModuleOp::create(FileLineColLoc::get(session.context(), name, 0, 0));
  ModuleOp module = *file.payload;
  if (failed(readAndFillIn(session, name, contents, weights, *module.getBody())) ||
      failed(rejectUnknownOps(module)))
    return failure();
  WalkResult malformed =
      module.walk([](ModuleOp nested) -> WalkResult { return nested.verifyInvariantsImpl(); });
  if (malformed.wasInterrupted() || failed(upgradeRetiredOps(module)))
    return failure();

  file.schedule = splitOffSchedule(module);
  unwrapModules(module);
  if (failed(verify(module)) || (file.schedule && failed(repairSchedule(*file.schedule))))
    return failure();
  return file;
}

} // namespace

LogicalResult checkSourceSize(Session &session, StringRef name, uint64_t bytes) {
  if (bytes <= session.options().maxSourceSize)
    return success();
  return session.fail(name + " has " + Twine(bytes) + " bytes, more than max_source_size (" +
                          Twine(session.options().maxSourceSize) + ")",
                      RT_ERROR_LIMIT);
}

FailureOr<ParsedFile> parseFile(Session &session, StringRef name, StringRef contents,
                                Weights weights) {
  if (failed(checkSourceSize(session, name, contents.size())))
    return failure();
  if (!session.options().reproducer.empty())
    writeSourceReproducer(session, textWithWeights(contents, weights));
  FailureOr<ParsedFile> file = parseAndVerify(session, name, contents, weights);
  if (failed(file) && hasSplitMarker(session.diagnostics().source(name)))
    return session.fail("note: " + name +
                        " is split with '// -----', but is read as one module; if its parts do not "
                        "fit together, compile each from a file of its own");
  return file;
}

} // namespace rt
