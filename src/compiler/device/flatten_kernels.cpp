// Leaves kernels whose arguments any driver can set, and notes what those are.
//
//   gpu.func @k(%b: memref<?xf32>, %flag: i1)
//     ==>  gpu.func @k(%data: !llvm.ptr<1>, %size: i64, %bits: i32) { <%b and %flag again> }

#include "compiler/device/arguments.h"
#include "compiler/device/passes.h"
#include "compiler/device/records.h"
#include "compiler/stages.h"

using namespace mlir;

namespace rt::device {
namespace {

KernelInfo flatten(gpu::GPUFuncOp kernel) {
  using Kind = KernelArgument::Kind;
  KernelInfo info;
  info.name = kernel.getName().str();
  Block &entry = kernel.front();
  lower::Emitter emit(&entry.front());
  SmallVector<Type> flat;
  for (auto [position, type] : llvm::enumerate(kernel.getArgumentTypes())) {
    if (kernel.getArgAttr(position, kFaultAttr)) {
      info.arguments.push_back({Kind::Fault});
      flat.push_back(type);
      continue;
    }
    BlockArgument whole = entry.getArgument(flat.size());
    SmallVector<Value> parts;
    for (Type part : partTypesOf(type)) {
      const bool isBuffer = isa<LLVM::LLVMPointerType>(part);
      info.arguments.push_back({isBuffer ? Kind::Buffer : Kind::Scalar,
                                static_cast<uint32_t>(lower::storageSize(part)),
                                isBuffer && kernel.getArgAttr(position, kWrittenAttr)});
      parts.push_back(entry.insertArgument(flat.size(), part, whole.getLoc()));
      flat.push_back(part);
    }
    whole.replaceAllUsesWith(joinParts(emit, type, parts));
    entry.eraseArgument(whole.getArgNumber());
  }
  kernel.removeArgAttrsAttr();
  kernel.setFunctionType(emit.getFunctionType(flat, {}));
  return info;
}

} // namespace

LogicalResult flattenKernels(ModuleOp module) {
  if (gpu::GPUModuleOp kernels = offloadedKernelsOf(module))
    noteKernels(module, llvm::map_to_vector(kernels.getOps<gpu::GPUFuncOp>(), flatten));
  return success();
}

} // namespace rt::device
