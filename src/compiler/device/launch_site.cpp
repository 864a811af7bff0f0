#include "compiler/device/launch_site.h"

#include "compiler/device/arguments.h"
#include "compiler/dialect/rt_dialect.h"
#include "compiler/stages.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using rt::lower::Emitter;

namespace rt::device {
namespace {

void checkShape(Emitter &emit, ArrayRef<Value> shape, gpu::GPUFuncOp kernel) {
  const auto constant = [&](int64_t value) {
    return arith::ConstantIntOp::create(emit, value, 64);
  };
  Value holds = arith::ConstantIntOp::create(emit, 1, 1);
  const auto expect = [&](Value value, int64_t least, int64_t most) {
    Value above = emit.createOrFold<arith::SubIOp>(value, constant(least));
    Value within =
        emit.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ule, above, constant(most - least));
    holds = emit.createOrFold<arith::AndIOp>(holds, within);
  };
  const auto report = [&](const Twine &message, ValueRange values) {
    if (!matchPattern(holds, m_One()))
      ir::CheckOp::create(emit, holds, "cannot launch " + message.str(), values);
    holds = arith::ConstantIntOp::create(emit, 1, 1);
  };

  ArrayRef<Value> counts = shape.take_front(3), sizes = shape.take_back(3);
  for (Value count : counts)
    expect(count, 0, INT32_MAX);
  report("%d x %d x %d workgroups: a count is negative or too large", counts);

  Value threads = constant(1);
  for (Value size : sizes) {
    expect(size, 1, kMaxWorkgroupThreads);
    threads = emit.createOrFold<arith::MulIOp>(threads, size);
  }
  expect(threads, 1, kMaxWorkgroupThreads);
  report("workgroups of %d x %d x %d threads: they must have from 1 to " +
             Twine(kMaxWorkgroupThreads),
         sizes);

  const auto expectKnown = [&](ArrayRef<Value> values, DenseI32ArrayAttr known) {
    for (auto [value, promised] : llvm::zip(values, known ? known : ArrayRef<int32_t>()))
      expect(value, promised, promised);
  };
  expectKnown(counts, kernel.getKnownGridSizeAttr());
  report("%d x %d x %d workgroups: the kernel has another known_grid_size", counts);
  expectKnown(sizes, kernel.getKnownBlockSizeAttr());
  report("workgroups of %d x %d x %d threads: the kernel has another known_block_size", sizes);
}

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
  SmallVector<Value> operands = llvm::map_to_vector(site.shape, [&](Value size) {
    return convertScalarToDtype(caller, caller.getLoc(), size, caller.getI64Type(),
                                /*isUnsignedCast=*/false);
  });
  checkShape(caller, operands, kernel);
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
