#include "compiler/dialect/rt_dialect.h"

#include "compiler/dialect/tile_ops.h"

#include "mlir/IR/Matchers.h"

#include "rt_dialect.cpp.inc"
#define GET_OP_CLASSES
#include "rt_ops.cpp.inc"

using namespace mlir;

namespace rt::ir {

void RtDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "rt_ops.cpp.inc"
      >();
  addOperations<LoadWordsOp, StoreWordsOp, MisalignmentOp, MatrixMultiplyOp>();
}

LogicalResult CheckOp::canonicalize(CheckOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return failure();
  rewriter.eraseOp(op);
  return success();
}

} // namespace rt::ir
