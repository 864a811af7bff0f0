#include "compiler/driver/session.h"

using namespace mlir;

namespace rt {
namespace {

thread_local Session *currentSession = nullptr;

constexpr int64_t kMaxPrintedElements = 256;
constexpr int64_t kMaxPrintedResourceCharacters = 4096;
constexpr size_t kMaxSourceWithPrintedResources = size_t{1} << 20;

} // namespace

Session::Session(const CompileRequest &request, const StepObserver &onStep, MLIRContext *context)
    : request_(request), onStep_(onStep), context_(context), diagnostics_(context) {
  currentSession = this;
}

Session::~Session() { currentSession = nullptr; }

Session &Session::current() { return *currentSession; }

LogicalResult Session::fail(const Twine &message, rt_code code) {
  if (!diagnostics_.hasErrors())
    failureCode_ = code;
  diagnostics_.addError(message);
  return failure();
}

bool Session::wantsDumpAfter(StringRef step) {
  if (request_.dumpAfter.empty() || step.empty())
    return false;
  if (!llvm::is_contained(dumpPoints_, step))
    dumpPoints_.push_back(step.str());
  return step == request_.dumpAfter;
}

void Session::finishWithDump(std::string text) {
  dump_ = std::move(text);
  stop();
}

void Session::finishWithDump(Operation *op) {
  // MLIR prints a resource in full to learn that it is too long, unless the limit is 0.
  bool hasWeights =
      !request_.weights.empty() || request_.source.size() > kMaxSourceWithPrintedResources;
  OpPrintingFlags flags;
  flags.elideLargeElementsAttrs(kMaxPrintedElements)
      .elideLargeResourceString(hasWeights ? 0 : kMaxPrintedResourceCharacters);
  std::string text;
  llvm::raw_string_ostream stream(text);
  op->print(stream, flags);
  finishWithDump(StringRef(text).rtrim().str() + "\n");
}

LogicalResult Session::checkpoint(StringRef step, ModuleOp module) {
  if (stopped_ || diagnostics_.hasErrors())
    return failure();
  if (wantsDumpAfter(step))
    finishWithDump(module);
  return failure(stopped_);
}

void Session::stop() {
  stopped_ = true;
  diagnostics_.close();
}

StepScope::StepScope(Session &session, StringRef name) : session_(session) {
  session_.diagnostics_.enterStep(name);
  session_.timer_.start(name);
  announce();
}

StepScope::~StepScope() {
  session_.timer_.stop();
  if (std::string printed = session_.output_.take(); !printed.empty())
    session_.diagnostics_.addWarning(session_.diagnostics_.currentStep() + ":\n" + printed);
  session_.diagnostics_.leaveStep();
}

void StepScope::announce() const {
  if (session_.onStep_)
    session_.onStep_(session_.diagnostics_.currentStep());
}

} // namespace rt
