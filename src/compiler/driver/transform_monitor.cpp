#include "compiler/driver/transform_monitor.h"

#include "compiler/checks/assumed_sizes.h"
#include "compiler/checks/mend_splitting.h"
#include "compiler/checks/mend_tiling.h"
#include "compiler/checks/mend_vectorization.h"
#include "compiler/driver/schedule_lowering.h"
#include "compiler/driver/session.h"

#include "mlir/Dialect/Linalg/TransformOps/LinalgTransformOps.h"
#include "mlir/Dialect/Transform/IR/TransformOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using transform::TransformResults;
using transform::TransformState;

namespace rt {
namespace {

thread_local TransformMonitor *currentMonitor = nullptr;

/// "transform.structured.pad at schedule.mlir:12:5"
std::string describe(Operation *op) {
  std::string name = op->getName().getStringRef().str();
  auto position = op->getLoc()->findInstanceOf<FileLineColLoc>();
  if (!position)
    return name;
  return llvm::formatv("{0} at {1}:{2}:{3}", name, position.getFilename().getValue(),
                       position.getLine(), position.getColumn());
}

bool isZero(OpFoldResult size, TransformState &state) {
  auto handle = dyn_cast<Value>(size);
  if (!handle || !isa<transform::TransformParamTypeInterface>(handle.getType()))
    return isZeroInteger(size);
  return llvm::all_of(state.getParams(handle), [](Attribute one) { return isZeroInteger(one); });
}

/// Upstream's tile_using_forall crashes when it has no loop to make.
bool tilesNothing(transform::TileUsingForallOp tile, TransformState &state) {
  SmallVector<OpFoldResult> sizes = tile.getMixedTileSizes();
  llvm::append_range(sizes, tile.getMixedNumThreads());
  for (Value packed : {tile.getPackedTileSizes(), tile.getPackedNumThreads()})
    if (packed)
      sizes.push_back(packed);
  return llvm::all_of(sizes, [&](OpFoldResult size) { return isZero(size, state); });
}

/// Hands the targets on as they are, and says so, if the op would tile nothing.
bool skipEmptyTiling(Operation *op, TransformResults &results, TransformState &state) {
  auto tile = dyn_cast<transform::TileUsingForallOp>(op);
  if (!tile || !tilesNothing(tile, state))
    return false;
  emitWarning(op->getLoc(), "every size is 0, so nothing is tiled and no loop is made");
  results.set(cast<OpResult>(tile.getTiledOp()),
              llvm::to_vector(state.getPayloadOps(tile.getTarget())));
  results.setRemainingToEmpty(tile);
  return true;
}

/// An op's results are private to the interpreter until the op has ended, so this looks at those of
/// the op before. `repairSchedule` sees to it that a match is never the last.
void warnOfEmptyMatchBefore(Operation *op, TransformState &state) {
  Operation *match = op->getPrevNode();
  if (!isa_and_nonnull<transform::MatchOp, transform::CollectMatchingOp>(match) ||
      match->getNumResults() == 0)
    return;
  Value matched = match->getResult(0);
  if (isa<transform::TransformHandleTypeInterface>(matched.getType()) &&
      state.getPayloadOps(matched).empty())
    emitWarning(match->getLoc()) << match->getName() << " matched nothing";
}

} // namespace

TransformMonitor::TransformMonitor(Session &session) : session_(session) {
  currentMonitor = this;
  for (RegisteredOperationName name : session.context()->getRegisteredOperations())
    if (Table *table = name.getInterface<transform::TransformOpInterface>())
      originals_[table] = std::exchange(table->apply, &apply);
}

TransformMonitor::~TransformMonitor() {
  for (auto [table, original] : originals_)
    table->apply = original;
  currentMonitor = nullptr;
}

DiagnosedSilenceableFailure TransformMonitor::apply(const Table *table, Operation *op,
                                                    transform::TransformRewriter &rewriter,
                                                    TransformResults &results,
                                                    TransformState &state) {
  Session &session = currentMonitor->session_;
  auto original = currentMonitor->originals_.lookup(const_cast<Table *>(table));
  if (session.stopped())
    return DiagnosedSilenceableFailure::definiteFailure();
  if (isa<transform::NamedSequenceOp, transform::SequenceOp>(op))
    return original(table, op, rewriter, results, state);

  warnOfEmptyMatchBefore(op, state);
  StepScope step(session, describe(op));
  if (skipEmptyTiling(op, results, state))
    return DiagnosedSilenceableFailure::success();
  if (failed(prepareIfConverting(session, op, state)))
    return DiagnosedSilenceableFailure::definiteFailure();
  FailureOr<StringRef> guarded = guardAsInPipeline(session, op, state);
  if (failed(guarded) || failed(checks::prepareTiling(op, state)))
    return DiagnosedSilenceableFailure::definiteFailure();
  checks::prepareSplitting(op, state);
  checks::prepareVectorization(op, state);
  checks::guardAssumedSizes(op, state);

  DiagnosedSilenceableFailure outcome = original(table, op, rewriter, results, state);
  checks::finishVectorization(op, session.module);
  if (outcome.succeeded()) {
    checks::finishTiling(op, session.module);
    if (failed(repairAsInPipeline(session, *guarded)))
      return DiagnosedSilenceableFailure::definiteFailure();
  }
  // Such a failure is reported, if at all, after this step has ended.
  if (outcome.isSilenceableFailure())
    outcome.attachNote() << "in " << describe(op);
  return outcome;
}

} // namespace rt
