// Puts a timer around an op, and counts its work from the linalg ops that it stands for.
//
//                                        %start = rt.start_timer
//   call @rt.contraction(%a, %b)   ==>   call @rt.contraction(%a, %b)
//                                        rt.stop_timer "contraction 8x?x4 f32", %start, %flops,
//                                        %bytes

#include "compiler/dialect/rt_dialect.h"
#include "compiler/profile/profile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace rt::profile {
namespace {

/// Conversions, selections and the arithmetic of addresses are not what a rate is quoted in.
bool countsAsOperation(Operation &op) {
  return llvm::is_contained({"arith", "math", "complex"}, op.getName().getDialectNamespace()) &&
         op.getNumOperands() > 0 && op.getNumResults() > 0 &&
         op.getOperand(0).getType() == op.getResult(0).getType() &&
         !op.getResult(0).getType().isIndex();
}

int64_t bytesPerElement(Type type) {
  if (auto complex = dyn_cast<ComplexType>(type))
    return 2 * bytesPerElement(complex.getElementType());
  if (auto vector = dyn_cast<VectorType>(type))
    return vector.getNumElements() * bytesPerElement(vector.getElementType());
  return type.isIntOrFloat() ? llvm::divideCeil(type.getIntOrFloatBitWidth(), 8) : sizeof(int64_t);
}

/// The loops of the op that does the most, and the type that it reads: "8x?x4 f32".
std::string describeLoops(ArrayRef<Operation *> ops) {
  linalg::LinalgOp deepest;
  const auto weight = [](linalg::LinalgOp op) {
    return std::pair(op.getNumLoops(), op.getNumDpsInputs());
  };
  for (Operation *op : ops)
    if (auto next = dyn_cast<linalg::LinalgOp>(op))
      deepest = !deepest || weight(next) > weight(deepest) ? next : deepest;
  if (!deepest || deepest->getNumOperands() == 0)
    return "";
  std::string text;
  llvm::raw_string_ostream stream(text);
  for (int64_t extent : deepest.getStaticLoopRanges())
    stream << (text.empty() ? " " : "x")
           << (ShapedType::isDynamic(extent) ? "?" : std::to_string(extent));
  stream << " " << getElementTypeOrSelf(deepest->getOperand(0));
  return text;
}

class Timer {
public:
  /// Only the buffers in `visible` may be asked for their sizes.
  Timer(Operation *timed, ArrayRef<Value> visible)
      : timed_(timed), visible_(visible), emit_(timed->getLoc(), timed) {}

  void place(const Twine &name, ArrayRef<Operation *> ops) {
    Value flops = index(0);
    SetVector<Value> buffers;
    for (Operation *op : ops) {
      if (auto structured = dyn_cast<linalg::LinalgOp>(op))
        flops = emit_.createOrFold<arith::AddIOp>(flops, operationsOf(structured));
      for (Value operand : op->getOperands())
        if (isa<MemRefType>(operand.getType()) && llvm::is_contained(visible_, operand))
          buffers.insert(operand);
    }
    Value bytes = index(0);
    for (Value buffer : buffers)
      bytes = emit_.createOrFold<arith::AddIOp>(bytes, bytesOf(buffer));
    flops = emit_.createOrFold<arith::IndexCastOp>(emit_.getI64Type(), flops);
    bytes = emit_.createOrFold<arith::IndexCastOp>(emit_.getI64Type(), bytes);

    Value start = ir::StartTimerOp::create(emit_, emit_.getI64Type());
    emit_.setInsertionPointAfter(timed_);
    ir::StopTimerOp::create(emit_, (name + describeLoops(ops)).str(), start, flops, bytes,
                            /*number=*/0);
  }

private:
  Value index(int64_t value) { return arith::ConstantIndexOp::create(emit_, value); }
  Value times(Value a, Value b) { return emit_.createOrFold<arith::MulIOp>(a, b); }

  /// Null if it cannot be known here.
  Value sizeOf(Value buffer, unsigned dimension) {
    auto type = dyn_cast<MemRefType>(buffer.getType());
    if (!type)
      return nullptr;
    if (!type.isDynamicDim(dimension))
      return index(type.getDimSize(dimension));
    if (auto alloc = buffer.getDefiningOp<memref::AllocOp>())
      return alloc.getDynamicSizes()[type.getDynamicDimIndex(dimension)];
    if (llvm::is_contained(visible_, buffer))
      return emit_.createOrFold<memref::DimOp>(buffer, dimension);
    return nullptr;
  }

  Value extentOf(linalg::LinalgOp op, unsigned loop) {
    for (OpOperand &operand : op->getOpOperands())
      if (auto at =
              op.getMatchingIndexingMap(&operand).getResultPosition(emit_.getAffineDimExpr(loop)))
        if (Value size = sizeOf(operand.get(), *at))
          return size;
    return index(0);
  }

  Value operationsOf(linalg::LinalgOp op) {
    Value count = index(llvm::count_if(*op.getBlock(), countsAsOperation));
    for (unsigned loop = 0; loop < op.getNumLoops(); ++loop)
      count = times(count, extentOf(op, loop));
    return count;
  }

  Value bytesOf(Value buffer) {
    auto type = cast<MemRefType>(buffer.getType());
    Value count = index(bytesPerElement(type.getElementType()));
    for (unsigned dimension = 0; dimension < type.getRank(); ++dimension)
      count = times(count, sizeOf(buffer, dimension));
    return count;
  }

  Operation *timed_;
  ArrayRef<Value> visible_;
  ImplicitLocOpBuilder emit_;
};

} // namespace

bool isOn(Operation *op) {
  while (Operation *parent = op->getParentOp())
    op = parent;
  return op->hasAttr(kProfileAttr);
}

void timeKernel(Operation *call, ArrayRef<Operation *> ops, ArrayRef<Value> operands) {
  if (isOn(call))
    Timer(call, operands).place(kindOfKernel(cast<func::CallOp>(call).getCallee()), ops);
}

void timeOp(Operation *op, StringRef name) {
  const SmallVector<Value> operands = op->getOperands();
  const bool isCounted = isa<linalg::LinalgOp, memref::CopyOp>(op);
  Timer(op, operands).place(name, isCounted ? ArrayRef(op) : ArrayRef<Operation *>());
}

} // namespace rt::profile
