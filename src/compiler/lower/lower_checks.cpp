// Leaves one kind of check, with values that any conversion to llvm can pass by.
//
//   cf.assert %ok, "100% wrong"            ==>  rt.check %ok, "100%% wrong"
//   rt.check %ok, "index %d"(%i : index)   ==>  rt.check %ok, "index %d"(%wide : i64)

#include "compiler/dialect/rt_dialect.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/messages.h"
#include "compiler/lower/steps.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace rt::lower {

LogicalResult lowerChecks(ModuleOp module) {
  for (auto assertion : collect<cf::AssertOp>(module)) {
    Emitter emit(assertion);
    ir::CheckOp::create(emit, assertion.getArg(), escapePercents(assertion.getMsg()), ValueRange());
    assertion.erase();
  }
  for (auto end : collect<ub::UnreachableOp>(module)) {
    Emitter emit(end);
    ir::CheckOp::create(emit, arith::ConstantIntOp::create(emit, 0, 1), "reached ub.unreachable",
                        ValueRange());
  }
  for (auto check : collect<ir::CheckOp>(module)) {
    if (matchPattern(check.getCondition(), m_One())) {
      check.erase();
      continue;
    }
    Emitter emit(check);
    for (OpOperand &value : check.getValuesMutable())
      value.set(convertScalarToDtype(emit, emit.getLoc(), value.get(), emit.getI64Type(),
                                     /*isUnsignedCast=*/value.get().getType().isInteger(1)));
  }
  return success();
}

} // namespace rt::lower
