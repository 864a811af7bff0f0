#include "compiler/sparse/call_op.h"

#include "compiler/dialect/rt_dialect.h"
#include "compiler/sparse/passes.h"

#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

MLIR_DEFINE_EXPLICIT_TYPE_ID(rt::sparse::CallOnBuffersOp)

namespace rt::sparse {
namespace {

constexpr StringLiteral kCalleeAttr = "callee";
constexpr StringLiteral kUpdatedAttr = "updated";

/// `buffer` itself if it is certainly row-major, or else a copy.
Value rowMajorOf(ImplicitLocOpBuilder &builder, Value buffer, MemRefType type) {
  if (cast<MemRefType>(buffer.getType()).getLayout().isIdentity())
    return builder.createOrFold<memref::CastOp>(type, buffer);
  SmallVector<Value> sizes;
  for (int64_t dimension : llvm::seq(type.getRank()))
    if (type.isDynamicDim(dimension))
      sizes.push_back(builder.createOrFold<memref::DimOp>(buffer, dimension));
  Value copy = memref::AllocOp::create(builder, type, sizes);
  memref::CopyOp::create(builder, buffer, copy);
  return copy;
}

struct CallBufferization
    : bufferization::BufferizableOpInterface::ExternalModel<CallBufferization, CallOnBuffersOp> {
  using State = bufferization::AnalysisState;

  static bool isUpdated(Operation *op, OpOperand &operand) {
    return cast<CallOnBuffersOp>(op).getUpdated() == &operand;
  }
  static bool isNew(Operation *op, Value result) {
    return !cast<CallOnBuffersOp>(op).getUpdated() || result != op->getResult(0);
  }

  bool bufferizesToAllocation(Operation *op, Value result) const { return isNew(op, result); }
  bool bufferizesToMemoryRead(Operation *, OpOperand &, const State &) const { return true; }
  bool bufferizesToMemoryWrite(Operation *op, OpOperand &operand, const State &) const {
    return isUpdated(op, operand);
  }
  bufferization::AliasingValueList getAliasingValues(Operation *op, OpOperand &operand,
                                                     const State &) const {
    if (!isUpdated(op, operand))
      return {};
    return {{op->getResult(0), bufferization::BufferRelation::Equivalent}};
  }

  FailureOr<bufferization::BufferLikeType>
  getBufferType(Operation *op, Value result, const bufferization::BufferizationOptions &options,
                const bufferization::BufferizationState &state, SmallVector<Value> &stack) const {
    if (isNew(op, result))
      return cast<bufferization::BufferLikeType>(bufferTypeOf(result.getType()));
    return bufferization::getBufferType(cast<CallOnBuffersOp>(op).getUpdated()->get(), options,
                                        state, stack);
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const bufferization::BufferizationOptions &options,
                          bufferization::BufferizationState &state) const {
    auto call = cast<CallOnBuffersOp>(op);
    auto callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(op, call.getCallee());
    ImplicitLocOpBuilder builder(op->getLoc(), rewriter);
    SmallVector<Value> arguments, results;
    for (auto [operand, type] : llvm::zip_equal(op->getOpOperands(), callee.getArgumentTypes())) {
      if (!isa<TensorType>(operand.get().getType())) {
        arguments.push_back(operand.get());
        continue;
      }
      FailureOr<Value> buffer = bufferization::getBuffer(rewriter, operand.get(), options, state);
      if (failed(buffer))
        return failure();
      arguments.push_back(rowMajorOf(builder, *buffer, cast<MemRefType>(type)));
      if (isUpdated(op, operand))
        results.push_back(*buffer);
    }
    llvm::append_range(results, func::CallOp::create(builder, callee, arguments).getResults());
    if (OpOperand *updated = call.getUpdated();
        updated && !cast<MemRefType>(results.front().getType()).getLayout().isIdentity())
      memref::CopyOp::create(builder, arguments[updated->getOperandNumber()], results.front());
    bufferization::replaceOpWithBufferizedValues(rewriter, op, results);
    return success();
  }
};

} // namespace

CallOnBuffersOp CallOnBuffersOp::create(ImplicitLocOpBuilder &builder, StringAttr callee,
                                        TypeRange results, ValueRange operands,
                                        std::optional<unsigned> updated) {
  OperationState state(builder.getLoc(), getOperationName(), operands, results);
  state.addAttribute(kCalleeAttr, FlatSymbolRefAttr::get(callee));
  if (updated)
    state.addAttribute(kUpdatedAttr, builder.getIndexAttr(*updated));
  return cast<CallOnBuffersOp>(builder.OpBuilder::create(state));
}

FlatSymbolRefAttr CallOnBuffersOp::getCallee() {
  return (*this)->getAttrOfType<FlatSymbolRefAttr>(kCalleeAttr);
}

OpOperand *CallOnBuffersOp::getUpdated() {
  auto position = (*this)->getAttrOfType<IntegerAttr>(kUpdatedAttr);
  return position ? &(*this)->getOpOperand(position.getInt()) : nullptr;
}

void CallOnBuffersOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if ((*this)->getNumResults() == 0)
    effects.emplace_back(MemoryEffects::Write::get(), ir::FailureResource::get());
}

LogicalResult CallOnBuffersOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto callee =
      getCallee() ? symbols.lookupNearestSymbolFrom<func::FuncOp>(*this, getCallee()) : nullptr;
  if (!callee || callee.getNumArguments() != (*this)->getNumOperands())
    return emitOpError("needs a callee that takes its operands");
  return success();
}

Type bufferTypeOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? MemRefType::get(tensor.getShape(), tensor.getElementType()) : type;
}

void registerOps(MLIRContext &context) {
  RegisteredOperationName::insert<CallOnBuffersOp>(*context.getLoadedDialect<ir::RtDialect>());
  CallOnBuffersOp::attachInterface<CallBufferization>(context);
}

} // namespace rt::sparse
