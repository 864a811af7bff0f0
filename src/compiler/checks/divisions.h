// The integer divisions that can fail. Upstream calls some of them pure, so `isPure` does not tell.
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/IR/Matchers.h"

namespace rt::checks {

/// A quotient or a remainder, whose divisor is operand 1.
inline bool isIntegerDivision(mlir::Operation *op) {
  namespace arith = mlir::arith;
  namespace index = mlir::index;
  return mlir::isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
                   arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp, index::DivSOp,
                   index::DivUOp, index::RemSOp, index::RemUOp, index::CeilDivSOp,
                   index::CeilDivUOp, index::FloorDivSOp>(op);
}

/// One whose divisor is not a positive constant, and so may be zero or overflow the quotient.
inline bool mayFailToDivide(mlir::Operation *op) {
  llvm::APInt divisor;
  return isIntegerDivision(op) &&
         !(mlir::matchPattern(op->getOperand(1), mlir::m_ConstantInt(&divisor)) &&
           divisor.isStrictlyPositive());
}

} // namespace rt::checks
