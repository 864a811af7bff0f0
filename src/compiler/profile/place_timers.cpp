// Times the loops, copies and outside calls that no kernel stands for. A loop that runs kernels in
// order is looked into instead. Timers do not nest, so none is left in what another one times.
//
//                               %start = rt.start_timer
//   affine.for ... {...}  ==>   affine.for ... {...}
//                               rt.stop_timer "affine.for", %start, %c0, %c0

#include "compiler/dialect/rt_dialect.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/symbols.h"
#include "compiler/profile/profile.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace rt::profile {
namespace {

class TimerPlacer {
public:
  explicit TimerPlacer(ModuleOp module) : module_(module), symbols_(module) {}

  void run() {
    findFunctionsWithKernels();
    for (auto function : module_.getOps<FunctionOpInterface>())
      findWork(function);
    lower::spread(timedWhole_, callees_);
    for (Operation *function : timedWhole_)
      removeTimersIn(function);
    for (Operation *op : work_)
      place(op);
    uint64_t number = 0;
    module_.walk([&](ir::StopTimerOp stop) { stop.setNumber(number++); });
  }

private:
  void findFunctionsWithKernels() {
    DenseMap<Operation *, SmallVector<Operation *>> callers;
    for (Operation &function : *module_.getBody()) {
      function.walk([&](ir::StopTimerOp) { withKernels_.insert(&function); });
      lower::forEachReference(&function, [&](Operation *use, StringAttr name) {
        auto callee = symbols_.lookup<FunctionOpInterface>(name);
        if (!callee)
          return;
        callers[callee].push_back(&function);
        callees_[&function].push_back(callee);
        if (!lower::isDirectCall(use) || isa_and_present<ir::StopTimerOp>(use->getNextNode()))
          timedWhole_.insert(callee);
      });
    }
    lower::spread(withKernels_, callers);
  }

  bool runsKernels(Operation *op) {
    bool found = op->walk([](ir::StopTimerOp) { return WalkResult::interrupt(); }).wasInterrupted();
    lower::forEachReference(op, [&](Operation *, StringAttr name) {
      found = found || withKernels_.contains(symbols_.lookup(name));
    });
    return found;
  }

  void findWork(Operation *parent) {
    for (Region &region : parent->getRegions())
      for (Operation &op : region.getOps()) {
        if (isa_and_present<ir::StopTimerOp>(op.getNextNode()) && isa<func::CallOp>(op))
          continue;
        if (isa<scf::IfOp, scf::IndexSwitchOp, scf::ExecuteRegionOp, affine::AffineIfOp,
                memref::AllocaScopeOp>(op) ||
            (isa<scf::ForOp, scf::WhileOp, affine::AffineForOp>(op) && runsKernels(&op))) {
          findWork(&op);
        } else if (op.getNumRegions() != 0) {
          work_.push_back(&op);
          removeTimersIn(&op);
          lower::forEachReference(&op, [&](Operation *, StringAttr name) {
            if (Operation *symbol = symbols_.lookup(name))
              timedWhole_.insert(symbol);
          });
        } else if (isa<func::CallOp, func::CallIndirectOp, memref::CopyOp>(op) ||
                   op.getName().getStringRef() == "gpu.launch_func") {
          work_.push_back(&op);
        }
      }
  }

  void place(Operation *op) {
    if (timedWhole_.contains(op->getParentOfType<FunctionOpInterface>()))
      return;
    auto call = dyn_cast<func::CallOp>(op);
    if (!call) {
      if (!isa<memref::GenericAtomicRMWOp>(op) && !op->hasTrait<OpTrait::IsTerminator>())
        timeOp(op, op->getName().getStringRef());
      return;
    }
    auto callee = symbols_.lookup<FunctionOpInterface>(call.getCallee());
    if (callee.isExternal() || timedWhole_.contains(callee))
      timeOp(op, ("call @" + call.getCallee()).str());
  }

  static void removeTimersIn(Operation *op) {
    for (auto stop : lower::collect<ir::StopTimerOp>(op)) {
      Operation *start = stop.getStart().getDefiningOp();
      stop.erase();
      start->erase();
    }
  }

  ModuleOp module_;
  SymbolTable symbols_;
  DenseMap<Operation *, SmallVector<Operation *>> callees_;
  DenseSet<Operation *> withKernels_;
  /// Functions that may run under a timer, on any thread or on a device.
  DenseSet<Operation *> timedWhole_;
  SmallVector<Operation *> work_;
};

} // namespace

LogicalResult placeTimers(ModuleOp module) {
  if (isOn(module))
    TimerPlacer(module).run();
  return success();
}

} // namespace rt::profile
