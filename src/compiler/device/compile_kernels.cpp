// Hands the kernels to the target.
//
//   module { gpu.module @rt.device { ... } }  ==>  module attributes {rt.image = [...]} {}

#include "compiler/device/passes.h"
#include "compiler/device/records.h"
#include "compiler/device/target.h"

using namespace mlir;

namespace rt::device {

LogicalResult compileKernels(ModuleOp module) {
  gpu::GPUModuleOp kernels = offloadedKernelsOf(module);
  const std::unique_ptr<Target> target = targetOf(module);
  if (!kernels || !target)
    return success();
  // The target's passes see the settings, and none of the host's code.
  OwningOpRef<ModuleOp> scratch = ModuleOp::create(module.getLoc());
  (*scratch)->setDiscardableAttrs(module->getDiscardableAttrDictionary());
  kernels->moveBefore(scratch->getBody(), scratch->end());

  auto format = module->getAttrOfType<StringAttr>(kTextFormatAttr);
  const FailureOr<KernelImage> image = target->compile(kernels, format ? format.getValue() : "");
  if (failed(image))
    return failure();
  noteImage(module, *image);
  return success();
}

} // namespace rt::device
