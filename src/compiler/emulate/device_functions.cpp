#include "compiler/emulate/device_functions.h"

#include "compiler/device/buffers.h"
#include "compiler/lower/rewriting.h"
#include "compiler/lower/symbols.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using rt::lower::Emitter;

namespace rt::emulate {
namespace {

bool needsThread(Operation *op) {
  return (isa_and_present<gpu::GPUDialect>(op->getDialect()) && !isa<gpu::PrintfOp>(op)) ||
         (op->getNumOperands() == 0 &&
          llvm::any_of(op->getResultTypes(), device::isInWorkgroupMemory));
}

} // namespace

void moveDeviceSymbolsOut(ModuleOp module) {
  SymbolTable symbols(module);
  for (auto kernels : llvm::to_vector(module.getOps<gpu::GPUModuleOp>())) {
    SmallVector<SymbolOpInterface> moved;
    lower::Renaming renaming;
    for (auto symbol : kernels.getOps<SymbolOpInterface>()) {
      if (isa<gpu::GPUFuncOp>(symbol))
        continue;
      moved.push_back(symbol);
      // A function of libm's keeps its name, unless the host has that too.
      std::string name = symbol.getName().str();
      while (symbols.lookup(name) || (name != symbol.getName() && kernels.lookupSymbol(name)))
        name = (kernels.getName() + "::" + name).str();
      renaming[symbol.getNameAttr()] = StringAttr::get(module.getContext(), name);
    }
    lower::renameUses(kernels, renaming);
    for (SymbolOpInterface symbol : moved) {
      symbol->remove();
      symbol.setName(renaming.lookup(symbol.getNameAttr()));
      symbol.setPrivate();
      symbols.insert(symbol);
    }
  }
}

SmallVector<Value> inlineBody(Emitter &emit, Region &body, ValueRange arguments,
                              TypeRange results) {
  const auto returns = [](Block &block) {
    return isa<func::ReturnOp, gpu::ReturnOp, gpu::TerminatorOp, gpu::YieldOp>(block.back());
  };
  if (body.hasOneBlock() && returns(body.front()))
    return lower::cloneRegion(emit, body, arguments);
  auto scope = scf::ExecuteRegionOp::create(emit, results);
  IRMapping mapping;
  mapping.map(body.getArguments(), arguments);
  body.cloneInto(&scope.getRegion(), mapping);
  for (Block &block : llvm::make_filter_range(scope.getRegion(), returns)) {
    Operation *done = &block.back();
    Emitter end(done);
    scf::YieldOp::create(end, done->getOperands());
    done->erase();
  }
  return scope.getResults();
}

DeviceInliner::DeviceInliner(ModuleOp module) : symbols_(module) {
  DenseMap<Operation *, SmallVector<Operation *>> callers;
  for (auto function : module.getOps<func::FuncOp>())
    function.walk([&](Operation *op) {
      if (auto call = dyn_cast<func::CallOp>(op))
        callers[symbols_.lookup(call.getCallee())].push_back(function);
      else if (needsThread(op))
        needThread_.insert(function);
      else if (isa<gpu::PrintfOp>(op))
        printing_.insert(function);
    });
  lower::spread(needThread_, callers);
  lower::spread(printing_, callers);
}

bool DeviceInliner::prints(Operation *root) const {
  return llvm::any_of(lower::collect<Operation *>(root), [&](Operation *op) {
    auto call = dyn_cast<func::CallOp>(op);
    return call ? printing_.contains(symbols_.lookup(call.getCallee())) : isa<gpu::PrintfOp>(op);
  });
}

LogicalResult DeviceInliner::inlineInto(Operation *root) {
  for (auto call : lower::collect<func::CallOp>(root)) {
    auto callee = symbols_.lookup<func::FuncOp>(call.getCallee());
    if (!needThread_.contains(callee))
      continue;
    if (llvm::is_contained(beingInlined_, callee) || callee->isAncestor(call))
      return emitError(call.getLoc(), "a recursive function that uses ops of the gpu dialect "
                                      "cannot run on the CPU");
    // The host could not call it.
    callee.setPrivate();
    OwningOpRef<func::FuncOp> flat = callee.clone();
    beingInlined_.push_back(callee);
    const LogicalResult inlined = inlineInto(*flat);
    beingInlined_.pop_back();
    if (failed(inlined))
      return failure();
    Emitter emit(call);
    lower::replace(call,
                   inlineBody(emit, flat->getBody(), call.getOperands(), call.getResultTypes()));
  }
  return success();
}

} // namespace rt::emulate
