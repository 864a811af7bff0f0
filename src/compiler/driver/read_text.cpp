#include "compiler/driver/read_text.h"

#include "compiler/driver/session.h"
#include "compiler/driver/source_text.h"
#include "compiler/driver/versions/other_syntax.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace rt {
namespace {

/// UTF-8 with no byte order mark, and with line feeds. Only unusual files are copied.
StringRef decode(Session &session, StringRef contents) {
  if (std::optional<std::string> decoded = decodeWideText(contents))
    contents = session.keep(std::move(*decoded));
  contents.consume_front("\xEF\xBB\xBF");
  if (contents.contains('\n') || !contents.contains('\r'))
    return contents;
  std::string text = contents.str();
  llvm::replace(text, '\r', '\n');
  return session.keep(std::move(text));
}

LogicalResult checkNesting(Session &session, StringRef name, StringRef text) {
  int64_t limit = session.options().maxNesting;
  std::optional<size_t> offset = findNestingBeyond(text, limit);
  if (!offset)
    return success();
  StringRef before = text.take_front(*offset);
  size_t column = before.size() - before.rfind('\n');
  return session.fail(name + ":" + Twine(before.count('\n') + 1) + ":" + Twine(column) +
                          ": error: nested deeper than max_nesting (" + Twine(limit) + ")",
                      RT_ERROR_LIMIT);
}

/// A written `loc(...)` replaces an op's position in the text. This puts the position back, after
/// the written one, so that a message can quote the line even for `loc(unknown)`.
void addTextPositions(Block &block, const AsmParserState &state, const llvm::SourceMgr &sources,
                      StringRef name) {
  block.walk([&](Operation *op) {
    const AsmParserState::OperationDefinition *definition = state.getOpDef(op);
    if (!definition)
      return;
    auto [line, column] = sources.getLineAndColumn(definition->loc.Start);
    Location position = FileLineColLoc::get(op->getContext(), name, line, column);
    // A written position in this same file is from before the file was last printed.
    auto written = op->getLoc()->findInstanceOf<FileLineColLoc>();
    bool isStale = written && written.getFilename() == name;
    op->setLoc(isStale ? position : FusedLoc::get(op->getContext(), {op->getLoc(), position}));
  });
}

LogicalResult parse(Session &session, StringRef name, StringRef text, Block &block) {
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(text, name), llvm::SMLoc());
  ParserConfig config(session.context(), /*verifyAfterParse=*/false);
  // A reproducer that comes back as input: its pipeline is for mlir-opt.
  config.attachResourceParser("mlir_reproducer",
                              [](AsmParsedResourceEntry &) { return success(); });
  if (!hasWrittenLocations(text))
    return parseAsmSourceFile(sources, &block, config);

  AsmParserState state;
  if (failed(parseAsmSourceFile(sources, &block, config, &state)))
    return failure();
  addTextPositions(block, state, sources, name);
  return success();
}

LogicalResult parseWithoutErrors(Session &session, StringRef name, StringRef text, Block &block) {
  ScopedDiagnosticHandler swallow(session.context(), [](Diagnostic &diagnostic) {
    return success(diagnostic.getSeverity() == DiagnosticSeverity::Error);
  });
  return parse(session, name, text, block);
}

} // namespace

LogicalResult readText(Session &session, StringRef name, StringRef contents, Block &block) {
  StringRef text = decode(session, contents);
  session.diagnostics().addSource(name, text);
  if (failed(checkNesting(session, name, text)))
    return failure();
  if (succeeded(parseWithoutErrors(session, name, text, block)))
    return success();
  if (looksBinary(text))
    return session.fail(name + " is neither MLIR text nor MLIR bytecode");

  // Text that parses is never touched. Repairs keep each line's number.
  text = session.keep(translateOtherSyntax(blankInvisibleCharacters(text)));
  session.diagnostics().addSource(name, text);
  return parse(session, name, text, block);
}

} // namespace rt
