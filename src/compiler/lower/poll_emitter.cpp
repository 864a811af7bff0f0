// A loop with a light body polls only between stretches, where LLVM's view of it does not change.
//
//   for (i = a; i < b; ++i) ...  ==>  for (i = a;; poll()) {
//                                       for (end = min(i + 65536, b); i < end; ++i) ...
//                                       if (end == b) break; }

#include "artifact/polling.h"
#include "compiler/lower/polls.h"

using namespace mlir;

namespace rt::lower {
namespace {

constexpr std::pair<uint32_t, uint32_t> kRarelyPauses = {1, 1U << 16};

/// A power of two, which leaves a vectorized loop no remainder.
int64_t tripsPerStretch(int64_t workPerTrip) {
  return static_cast<int64_t>(llvm::bit_ceil<uint64_t>(4 * abi::kFullFuel / workPerTrip));
}

Block *addBlockLike(Block *header, Block *before) {
  const Location loc = header->back().getLoc();
  return OpBuilder(loc.getContext())
      .createBlock(before, header->getArgumentTypes(),
                   SmallVector<Location>(header->getNumArguments(), loc));
}

/// An empty block that the way into the loop now leads to, and that must lead on to the header.
Block *addStretchStart(const CFGLoop &loop) {
  LLVM::BrOp entrance = entranceOf(loop);
  Block *stretch = addBlockLike(loop.getHeader(), loop.getHeader());
  entrance->setSuccessor(stretch, 0);
  return stretch;
}

Value boundOutside(Emitter &emit, const CountedLoop &counted) {
  auto constant = counted.bound.getDefiningOp<LLVM::ConstantOp>();
  return constant ? emit.clone(*constant)->getResult(0) : counted.bound;
}

} // namespace

void PollEmitter::spend(Emitter &emit, Value work) {
  auto function = symbols_.lookup<LLVM::LLVMFuncOp>(kSpendFunction);
  if (!function) {
    OpBuilder detached(emit.getContext());
    function = LLVM::LLVMFuncOp::create(
        detached, emit.getUnknownLoc(), kSpendFunction,
        LLVM::LLVMFunctionType::get(emit.getType<LLVM::LLVMVoidType>(), {emit.getI64Type()}));
    symbols_.insert(function);
  }
  LLVM::CallOp::create(emit, function, work);
}

Block *PollEmitter::addPause(Block *stretch, ValueRange arguments) {
  Block *pause = &stretch->getParent()->emplaceBlock();
  Emitter emit(stretch->back().getLoc(), pause);
  spend(emit, emit.i64(abi::kFullFuel + 1));
  LLVM::BrOp::create(emit, arguments, stretch);
  return pause;
}

void PollEmitter::pollAtEnd(Block *block, int64_t work) {
  Emitter emit(&block->back());
  spend(emit, emit.i64(work));
}

void PollEmitter::pollBefore(const CFGLoop &loop, CountedLoop counted, int64_t workPerTrip,
                             int64_t work) {
  Emitter emit(entranceOf(loop));
  Value span = LLVM::SubOp::create(emit, boundOutside(emit, counted), counted.start);
  if (!span.getType().isInteger(64))
    span = LLVM::ZExtOp::create(emit, emit.getI64Type(), span);
  // The limit keeps the product from overflowing, whatever the bounds.
  span = LLVM::UMinOp::create(emit, span, emit.i64(abi::kFullFuel));
  const auto perUnit = static_cast<int64_t>(
      llvm::bit_floor(std::max<uint64_t>(static_cast<uint64_t>(workPerTrip) / counted.step, 1)));
  Value inLoop = LLVM::MulOp::create(emit, span, emit.i64(perUnit));
  spend(emit, LLVM::AddOp::create(emit, inLoop, emit.i64(work)));
}

void PollEmitter::pollBetweenStretches(const CFGLoop &loop, CountedLoop counted,
                                       int64_t workPerTrip) {
  Block *header = loop.getHeader();
  Block *stretch = addStretchStart(loop);
  Emitter emit(counted.test.getLoc(), stretch);
  Type type = counted.counter.getType();
  const uint64_t length = std::min<uint64_t>(
      llvm::SaturatingMultiply<uint64_t>(tripsPerStretch(workPerTrip), counted.step),
      llvm::maxIntN(type.getIntOrFloatBitWidth()));
  Value first = stretch->getArgument(counted.counter.getArgNumber());
  Value span = LLVM::ConstantOp::create(emit, type, static_cast<int64_t>(length));
  Value bound = boundOutside(emit, counted);
  Value end;
  if (counted.isSigned)
    end = LLVM::SMinOp::create(emit, LLVM::SAddSat::create(emit, first, span), bound);
  else
    end = LLVM::UMinOp::create(emit, LLVM::UAddSat::create(emit, first, span), bound);
  LLVM::BrOp::create(emit, stretch->getArguments(), header);

  const auto less = counted.isSigned ? LLVM::ICmpPredicate::slt : LLVM::ICmpPredicate::ult;
  LLVM::CondBrOp test = counted.test;
  Block *after = emit.createBlock(test.getFalseDest());
  LLVM::CondBrOp::create(emit, emit.compare(less, end, bound),
                         addPause(stretch, header->getArguments()), ValueRange(),
                         test.getFalseDest(), test.getFalseDestOperands(), kRarelyPauses);
  emit.setInsertionPoint(test);
  test.getConditionMutable().set(emit.compare(less, counted.counter, end));
  test.getFalseDestOperandsMutable().clear();
  test->setSuccessor(after, 1);
}

void PollEmitter::pollOnCountdown(const CFGLoop &loop, int64_t workPerTrip) {
  Block *header = loop.getHeader();
  Block *stretch = addStretchStart(loop);
  Block *latch = addBlockLike(header, header);
  latch->moveBefore(header->getParent(), header->getParent()->end());
  header->replaceAllUsesWith(latch);
  Emitter emit(header->back().getLoc(), stretch);
  Value left = header->addArgument(emit.getI64Type(), emit.getLoc());
  const auto with = [](Block *block, Value last) {
    SmallVector<Value> operands(block->getArguments());
    operands.push_back(last);
    return operands;
  };
  LLVM::BrOp::create(emit, with(stretch, emit.i64(tripsPerStretch(4 * workPerTrip))), header);

  emit.setInsertionPointToEnd(latch);
  Value next = LLVM::SubOp::create(emit, left, emit.i64(1));
  LLVM::CondBrOp::create(emit, emit.compare(LLVM::ICmpPredicate::eq, next, emit.i64(0)),
                         addPause(stretch, latch->getArguments()), ValueRange(), header,
                         with(latch, next), kRarelyPauses);
}

} // namespace rt::lower
