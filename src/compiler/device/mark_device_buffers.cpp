// The engine mirrors whole blocks on the device, so a buffer that reaches a kernel needs its own.
// A call has one queue, so loops that launch take turns.
//
//   %b = memref.alloc()                        %b = memref.alloc() {rt.on_device}
//   scf.parallel { call @rt.launch(%b) }  ==>  scf.parallel { call @rt.launch(%b) } {rt.serial}

#include "compiler/device/launch_graph.h"
#include "compiler/device/passes.h"
#include "compiler/device/target.h"
#include "compiler/lower/buffer_flow.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace rt::device {

LogicalResult markDeviceBuffers(ModuleOp module) {
  if (!targetOf(module))
    return success();
  const LaunchGraph graph(module);
  const SymbolTable symbols(module);
  const lower::BufferFlow flow(module);
  auto mark = UnitAttr::get(module.getContext());
  for (Value buffer : flow.sourcesOf(graph.launchedBuffers())) {
    if (auto use = buffer.getDefiningOp<memref::GetGlobalOp>())
      symbols.lookup(use.getName())->setAttr(kOnDeviceAttr, mark);
    else if (isa_and_present<memref::AllocOp, memref::AllocaOp>(buffer.getDefiningOp()))
      buffer.getDefiningOp()->setAttr(kOnDeviceAttr, mark);
  }
  module.walk([&](scf::ParallelOp loop) {
    if (graph.launches(loop))
      loop->setAttr(kSerialAttr, mark);
  });
  return success();
}

} // namespace rt::device
