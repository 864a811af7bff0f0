#include "compiler/device/launch_graph.h"

#include "compiler/dialect/rt_dialect.h"
#include "compiler/lower/symbols.h"
#include "compiler/stages.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace rt::device {

LaunchGraph::LaunchGraph(ModuleOp module) {
  const SymbolTable symbols(module);
  // The module stands for every function whose address is taken.
  DenseMap<Operation *, SmallVector<Operation *, 1>> runBy;
  lower::forEachReference(module, [&](Operation *op, StringAttr name) {
    runBy[symbols.lookup(name)].push_back(lower::isDirectCall(op) ? op : module.getOperation());
  });
  module.getBody()->walk([&](Operation *op) {
    if (isa<ir::LaunchOp>(op))
      launching_.insert(op);
    if (auto call = dyn_cast<CallOpInterface>(op); call && isa<Value>(call.getCallableForCallee()))
      runBy[module].push_back(op);
    if (op->getParentOp() != module)
      runBy[op].push_back(op->getParentOp());
  });
  lower::spread(launching_, runBy);

  module.walk([&](func::CallOp call) {
    if (launches(call) && symbols.lookup(call.getCallee())->hasAttr(kKernelAttr))
      kernelCalls_.push_back(call);
  });
}

SmallVector<Value> LaunchGraph::launchedBuffers() const {
  SmallVector<Value> buffers;
  for (Operation *call : kernelCalls_)
    for (Value operand : call->getOperands())
      if (isa<BaseMemRefType>(operand.getType()))
        buffers.push_back(operand);
  return buffers;
}

} // namespace rt::device
