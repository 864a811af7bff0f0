// Once an op is padded, nothing tells the zeros of the padding from the user's. So its body is told
// beforehand.
//
//   arith.divsi %a, %b   ->   arith.divsi %a, (%b if linalg.index 0 < the size before, otherwise 1)
#include "compiler/checks/padded_divisions.h"

#include "compiler/checks/divisions.h"

#include "compiler/checks/check_builder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace rt::checks {
namespace {

bool dividesByVariable(Operation *op) {
  return isIntegerDivision(op) && op->getResult(0).getType().isIntOrIndex() &&
         !matchPattern(op->getOperand(1), m_Constant());
}

} // namespace

void spareDivisionsInPadding(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return;
  SmallVector<Operation *> divisions;
  structured.getBlock()->walk([&](Operation *inner) {
    if (dividesByVariable(inner))
      divisions.push_back(inner);
  });
  if (divisions.empty())
    return;

  CheckBuilder builder(op->getContext());
  builder.guard(op);
  SmallVector<Index> sizes = builder.loopSizesOf(op);
  builder.setInsertionPointToStart(structured.getBlock());
  Condition isData = builder.boolean(true);
  for (auto [loop, size] : llvm::enumerate(sizes)) {
    Value position = linalg::IndexOp::create(builder, loop);
    // In arith, which a schedule can vectorize.
    Value inside = arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, position, size.value);
    isData = isData & Condition{&builder, inside};
  }
  for (Operation *division : divisions) {
    builder.setInsertionPoint(division);
    Value divisor = division->getOperand(1);
    Value one = arith::ConstantOp::create(builder, builder.getOneAttr(divisor.getType()));
    division->setOperand(1, builder.createOrFold<arith::SelectOp>(isData.value, divisor, one));
  }
}

} // namespace rt::checks
