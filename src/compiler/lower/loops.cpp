#include "compiler/lower/loops.h"

#include "compiler/lower/emitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using arith::CmpIPredicate;

namespace rt::lower {

scf::WhileOp toWhile(scf::ForOp loop) {
  Emitter emit(loop);
  SmallVector<Value> initial = {loop.getLowerBound()};
  llvm::append_range(initial, loop.getInitArgs());
  const CmpIPredicate below = loop.getUnsignedCmp() ? CmpIPredicate::ult : CmpIPredicate::slt;
  auto whileLoop = scf::WhileOp::create(
      emit, ValueRange(initial).getTypes(), initial,
      [&](OpBuilder &test, Location loc, ValueRange carried) {
        Value goesOn = arith::CmpIOp::create(test, loc, below, carried[0], loop.getUpperBound());
        scf::ConditionOp::create(test, loc, goesOn, carried);
      },
      nullptr);
  Operation *yield = loop.getBody()->getTerminator();
  emit.setInsertionPoint(yield);
  Value next = arith::AddIOp::create(emit, loop.getInductionVar(), loop.getStep());
  yield->insertOperands(0, next);
  whileLoop.getAfter().takeBody(loop.getRegion());
  replace(loop, whileLoop.getResults().drop_front());
  return whileLoop;
}

} // namespace rt::lower
