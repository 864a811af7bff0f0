#include "compiler/driver/diagnostics.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;

namespace rt {
namespace {

constexpr size_t kMaxErrors = 10;
constexpr size_t kMaxWarnings = 200;
constexpr size_t kMaxNotes = 5;
constexpr size_t kMaxMessageBytes = 4000;
constexpr size_t kQuotedBytesEachSide = 120;

/// Messages cross a C interface into languages whose strings must be UTF-8.
std::string printable(std::string text) {
  llvm::replace(text, '\0', ' ');
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

/// In UTF-8.
bool continuesCharacter(char byte) { return (byte & 0xC0) == 0x80; }

std::string shortened(StringRef message) {
  if (message.size() <= kMaxMessageBytes)
    return message.str();
  return (message.take_front(kMaxMessageBytes) + " ...").str();
}

StringRef kindOf(DiagnosticSeverity severity) {
  switch (severity) {
  case DiagnosticSeverity::Error:
    return "error";
  case DiagnosticSeverity::Warning:
    return "warning";
  case DiagnosticSeverity::Remark:
    return "remark";
  case DiagnosticSeverity::Note:
    break;
  }
  return "note";
}

std::string prefix(FileLineColLoc position) {
  if (position.getLine() == 0)
    return position.getFilename().str() + ": ";
  return llvm::formatv("{0}:{1}:{2}: ", position.getFilename().getValue(), position.getLine(),
                       position.getColumn());
}

} // namespace

Diagnostics::Diagnostics(MLIRContext *context)
    : handler_(context, [this](Diagnostic &diagnostic) { handle(diagnostic); }) {}

std::string Diagnostics::currentStep() const {
  // A stage may have a pass of its own name.
  auto steps = llvm::to_vector(llvm::reverse(steps_));
  steps.erase(llvm::unique(steps), steps.end());
  return llvm::join(steps, ", in ");
}

void Diagnostics::addError(const Twine &message) {
  if (!closed_ && ++errorCount_ <= kMaxErrors)
    errors_.push_back(printable(message.str()));
}

void Diagnostics::addWarning(const Twine &message) {
  if (closed_ || warnings_.size() > kMaxWarnings)
    return;
  std::string text = printable(message.str());
  if (!seenWarnings_.insert(text).second)
    return;
  warnings_.push_back(warnings_.size() < kMaxWarnings ? text : "further warnings are left out");
}

std::string Diagnostics::errorText() const {
  std::string text = llvm::join(errors_, "\n");
  if (errorCount_ > errors_.size())
    text += llvm::formatv("\nand {0} more errors", errorCount_ - errors_.size());
  return text;
}

void Diagnostics::handle(Diagnostic &diagnostic) {
  bool isError = diagnostic.getSeverity() == DiagnosticSeverity::Error;
  std::string text =
      format(diagnostic.getLocation(), kindOf(diagnostic.getSeverity()), diagnostic.str());
  for (auto [index, note] : llvm::enumerate(diagnostic.getNotes()))
    if (index < kMaxNotes)
      text += "\n" + format(note.getLocation(), "note", note.str());
  if (!isError)
    return addWarning(text);
  if (!steps_.empty())
    text += "\nnote: in " + currentStep();
  else if (!verifiedStep.empty())
    text += "\nnote: after " + verifiedStep;
  addError(text);
}

/// Names the location's first position, and quotes the first one whose text we hold.
std::string Diagnostics::format(Location location, StringRef kind, StringRef message) const {
  FileLineColLoc first;
  FileLineColLoc quotable;
  location->walk([&](Location part) {
    auto position = dyn_cast<FileLineColLoc>(part);
    if (position && !first)
      first = position;
    if (!position || !sources_.contains(position.getFilename()))
      return WalkResult::advance();
    quotable = position;
    return WalkResult::interrupt();
  });

  std::string text = (first ? prefix(first) : "") + kind.str() + ": " + shortened(message);
  if (!quotable)
    return text;
  if (quotable != first)
    text += "\n" + prefix(quotable) + "note: the op is here";
  return text + quote(quotable);
}

/// The line, clipped around the column, with a caret under it.
std::string Diagnostics::quote(FileLineColLoc position) const {
  if (position.getLine() == 0)
    return "";
  StringRef rest = sources_.lookup(position.getFilename());
  for (unsigned line = 1; line < position.getLine() && !rest.empty(); ++line)
    rest = rest.split('\n').second;
  StringRef line = rest.split('\n').first.rtrim('\r');
  if (line.empty())
    return "";

  size_t column = std::min<size_t>(std::max(position.getColumn(), 1U) - 1, line.size());
  StringRef before = line.take_front(column).take_back(kQuotedBytesEachSide);
  StringRef after = line.drop_front(column).take_front(kQuotedBytesEachSide);
  before = before.drop_while(continuesCharacter);
  while (column + after.size() < line.size() && !after.empty() && continuesCharacter(*after.end()))
    after = after.drop_back();
  std::string left = (before.size() < column ? "..." : "") + before.str();
  std::string right = after.str() + (column + after.size() < line.size() ? "..." : "");

  std::string caret;
  for (char byte : left)
    if (!continuesCharacter(byte))
      caret += byte == '\t' ? '\t' : ' ';
  return "\n" + left + right + "\n" + caret + "^";
}

} // namespace rt
