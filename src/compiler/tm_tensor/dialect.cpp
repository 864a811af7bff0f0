#include "compiler/tm_tensor/dialect.h"

#include "compiler/tm_tensor/passes.h"

#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"

#include "tm_tensor_dialect.cpp.inc"
#define GET_OP_CLASSES
#include "tm_tensor_ops.cpp.inc"

using namespace mlir;

namespace rt::tm_tensor {
namespace {

template <typename OpT>
struct OnBuffers : bufferization::DstBufferizableOpInterfaceExternalModel<OnBuffers<OpT>, OpT> {
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand,
                              const bufferization::AnalysisState &) const {
    bool isOverwritten = isa<ScanOp, AttentionOp>(op) &&
                         &operand == cast<DestinationStyleOpInterface>(op).getDpsInitOperand(0);
    return !isOverwritten;
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const bufferization::BufferizationOptions &options,
                          bufferization::BufferizationState &state) const {
    SmallVector<Value> buffers;
    for (Value tensor : op->getOperands()) {
      FailureOr<Value> buffer = bufferization::getBuffer(rewriter, tensor, options, state);
      if (failed(buffer))
        return failure();
      buffers.push_back(*buffer);
    }
    OperationState twin(op->getLoc(), op->getName(), buffers, {},
                        op->getAttrDictionary().getValue());
    for (Region &region : op->getRegions())
      twin.addRegion()->takeBody(region);
    rewriter.create(twin);
    bufferization::replaceOpWithBufferizedValues(rewriter, op,
                                                 ArrayRef(buffers).take_back(op->getNumResults()));
    return success();
  }
};

template <typename... Ops>
void makeBufferizable(MLIRContext &context) {
  (Ops::template attachInterface<OnBuffers<Ops>>(context), ...);
}

} // namespace

void TmTensorDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "tm_tensor_ops.cpp.inc"
      >();
  makeBufferizable<ScanOp, ScatterOp, SortOp, TopkOp, AttentionOp>(*getContext());
}

void registerDialect(DialectRegistry &registry) { registry.insert<TmTensorDialect>(); }

void addBufferEffects(Operation *op, Effects &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    effects.emplace_back(MemoryEffects::Read::get(), &operand);
    if (cast<DestinationStyleOpInterface>(op).isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
  }
}

} // namespace rt::tm_tensor
