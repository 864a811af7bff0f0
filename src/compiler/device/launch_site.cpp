#include "compiler/device/launch_site.h"

#include "compiler/device/arguments.h"
#include "compiler/dialect/rt_dialect.h"
#include "compiler/emulate/grid.h"
#include "compiler/stages.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using rt::lower::Emitter;

namespace rt::device {
namespace {

Value spillArray(Emitter &emit, ArrayRef<Value> words) {
  Value array = emit.stackSlot(words.front().getType(), std::ssize(words));
  for (auto [position, word] : llvm::enumerate(words))
    emit.store(word, array, position * sizeof(int64_t));
  return array;
}

} // namespace

void replaceWithStub(const LaunchSite &site, gpu::GPUFuncOp kernel, int64_t number,
                     SymbolTable &symbols) {
  Emitter caller(site.op);
  const ArrayRef<Value> given = site.shape;
  const auto grid = emulate::Grid::checked(caller, {given[0], given[1], given[2]},
                                           {given[3], given[4], given[5]});
  grid.checkKnownSizes(caller, kernel);
  SmallVector<Value> operands;
  for (const emulate::Triple &triple : {grid.counts, grid.sizes})
    for (Value size : triple)
      operands.push_back(caller.createOrFold<arith::IndexCastOp>(caller.getI64Type(), size));
  llvm::append_range(operands, site.arguments);

  auto stub = func::FuncOp::create(caller.getLoc(), "rt.launch",
                                   caller.getFunctionType(ValueRange(operands).getTypes(), {}));
  symbols.insert(stub);
  stub.setPrivate();
  stub->setAttr(kKernelAttr, caller.getUnitAttr());
  stub->setAttr(kUncheckedAttr, caller.getUnitAttr());
  func::CallOp::create(caller, stub, operands);

  Emitter emit(caller.getLoc(), stub.addEntryBlock());
  const size_t first = site.shape.size();
  SmallVector<Value> parts;
  for (auto [position, argument] : llvm::enumerate(stub.getArguments().drop_front(first))) {
    llvm::append_range(parts, spillParts(emit, argument));
    if (kernel.getArgAttr(position, kWrittenAttr))
      stub.setArgAttr(first + position, kWrittenAttr, emit.getUnitAttr());
  }
  parts.push_back(emit.null()); // in the place of the fault's address
  Value shape = spillArray(emit, llvm::to_vector_of<Value>(stub.getArguments().take_front(first)));
  ir::LaunchOp::create(emit, number, shape, spillArray(emit, parts));
  func::ReturnOp::create(emit);
  site.op->erase();
}

} // namespace rt::device
