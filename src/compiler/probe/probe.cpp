#include "compiler/probe/probe.h"

#include "compiler/probe/buffers.h"
#include "compiler/probe/zero_fresh_memory.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/SymbolTable.h"

using namespace mlir;

namespace rt {
namespace {

bool isReturnableElement(Type type) {
  if (auto complex = dyn_cast<ComplexType>(type))
    return isa<Float32Type, Float64Type>(complex.getElementType());
  if (auto integer = dyn_cast<IntegerType>(type))
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U}, integer.getWidth());
  return isa<IndexType, Float16Type, BFloat16Type, Float32Type, Float64Type>(type);
}

/// A scalar or a dense tensor that an `rt_value` can hold.
bool isReturnable(Type type) {
  if (auto ranked = dyn_cast<RankedTensorType>(type); ranked && ranked.getEncoding())
    return false;
  auto tensor = dyn_cast<TensorType>(type);
  return isReturnableElement(tensor ? tensor.getElementType() : type);
}

/// A constant cannot differ, and an unused value cannot be the cause of a difference.
bool isWorthProbing(OpResult result) {
  return isReturnable(result.getType()) && !result.use_empty() &&
         !matchPattern(result, m_Constant()) && !isFreshMemory(result);
}

/// Gives `call` the results that its callee has gained.
func::CallOp widen(func::CallOp call, func::FuncOp callee) {
  OpBuilder builder(call);
  auto wider = func::CallOp::create(builder, call.getLoc(), callee, call.getOperands());
  wider->setDiscardableAttrs(call->getDiscardableAttrDictionary());
  call.replaceAllUsesWith(wider.getResults().take_front(call.getNumResults()));
  call.erase();
  return wider;
}

class Prober {
public:
  Prober(ModuleOp module, uint64_t first, uint64_t count)
      : module_(module), first_(first), count_(count),
        tensorsShareBuffers_(
            module.walk([](bufferization::ToTensorOp) { return WalkResult::interrupt(); })
                .wasInterrupted()) {}

  /// Appends the wanted values to the function's results. Its calls are then still to be widened.
  void probe(func::FuncOp function) {
    visited_.insert(function);
    SmallVector<Value> values;
    for (Operation &op : llvm::make_early_inc_range(function.front().without_terminator())) {
      Operation *current = &op;
      size_t ownResults = op.getNumResults();
      if (func::FuncOp callee = calleeToEnter(current)) {
        probe(callee);
        current = widen(cast<func::CallOp>(op), callee);
        llvm::append_range(values, current->getResults().drop_front(ownResults));
      } else {
        probeWrittenBuffers(current, values);
      }
      for (OpResult result : current->getResults().take_front(ownResults))
        if (isWorthProbing(result) &&
            wantsNext(current, nameOf("result", result.getResultNumber(), ownResults) + " of"))
          values.push_back(keep(result));
    }
    appendResults(function, values);
  }

  /// Brings the calls that `probe` did not enter in line with their callees.
  void widenRemainingCalls() {
    module_.walk([&](func::CallOp call) {
      func::FuncOp callee = calleeOf(call);
      if (callee && callee.getNumResults() > call.getNumResults())
        widen(call, callee);
    });
  }

  /// True unless the function is declared only, or its type is fixed by more than its calls.
  bool canProbe(func::FuncOp function) const {
    auto uses = SymbolTable::getSymbolUses(function, module_);
    return !function.isExternal() && uses &&
           llvm::all_of(*uses, [](const SymbolTable::SymbolUse &use) {
             return isa<func::CallOp>(use.getUser());
           });
  }

private:
  static func::FuncOp calleeOf(func::CallOp call) {
    return SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(call, call.getCalleeAttr());
  }

  static std::string nameOf(const std::string &noun, size_t index, size_t count) {
    return count == 1 ? "the " + noun : noun + " " + std::to_string(index);
  }

  func::FuncOp calleeToEnter(Operation *op) const {
    auto call = dyn_cast<func::CallOp>(op);
    func::FuncOp callee = call ? calleeOf(call) : nullptr;
    return callee && !visited_.contains(callee) && canProbe(callee) ? callee : nullptr;
  }

  /// Counts one more value, and announces it if it is wanted.
  bool wantsNext(Operation *op, const std::string &what) {
    uint64_t number = next_++;
    if (number < first_ || number - first_ >= count_)
      return false;
    emitRemark(op->getLoc()) << "probe " << number << ": " << what << " "
                             << op->getName().getStringRef();
    return true;
  }

  /// A tensor that lives in one of the user's buffers lasts only until that buffer is written.
  Value keep(OpResult result) const {
    auto type = dyn_cast<RankedTensorType>(result.getType());
    if (!type || !tensorsShareBuffers_)
      return result;
    OpBuilder builder(result.getContext());
    builder.setInsertionPointAfterValue(result);
    return bufferization::AllocTensorOp::create(builder, result.getLoc(), type, ValueRange(),
                                                result);
  }

  void probeWrittenBuffers(Operation *op, SmallVectorImpl<Value> &values) {
    SmallVector<TypedValue<MemRefType>> buffers = buffersWrittenBy(op);
    OpBuilder builder(op->getContext());
    builder.setInsertionPointAfter(op);
    for (auto [index, buffer] : llvm::enumerate(buffers))
      if (isReturnableElement(buffer.getType().getElementType()) &&
          wantsNext(op, nameOf("buffer", index, buffers.size()) + " written by"))
        values.push_back(createSnapshot(builder, op->getLoc(), buffer));
  }

  /// The values are in the entry block, so every return sees them.
  static void appendResults(func::FuncOp function, ValueRange values) {
    for (auto returnOp : function.getOps<func::ReturnOp>())
      returnOp.getOperandsMutable().append(values);
    for (Type type : values.getTypes())
      (void)function.insertResult(function.getNumResults(), type, {}); // any type suits a func.func
  }

  ModuleOp module_;
  uint64_t first_, count_, next_ = 0;
  bool tensorsShareBuffers_;
  DenseSet<Operation *> visited_;
};

} // namespace

LogicalResult applyProbe(ModuleOp module, StringRef probe) {
  if (probe.empty())
    return success();
  Location nowhere = UnknownLoc::get(module.getContext());
  auto [rest, countText] = probe.rsplit(':');
  auto [name, firstText] = rest.rsplit(':');
  uint64_t first = 0, count = 0;
  if (firstText.getAsInteger(10, first) || countText.getAsInteger(10, count))
    return emitError(nowhere) << "option 'probe': expected FUNCTION:FIRST:COUNT, got '" << probe
                              << "'";

  auto function = module.lookupSymbol<func::FuncOp>(name);
  Prober prober(module, first, count);
  if (!function || !prober.canProbe(function))
    return emitError(nowhere) << "option 'probe': @" << name
                              << " must be a func.func with a body, whose address is not taken";
  prober.probe(function);
  prober.widenRemainingCalls();
  zeroFreshMemory(module);
  return success();
}

} // namespace rt
