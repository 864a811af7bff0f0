#include "compiler/device/records.h"

#include "compiler/device/target.h"
#include "compiler/lower/records.h"

using namespace mlir;

namespace rt::device {
namespace {

constexpr StringLiteral kFaultMessagesAttr = "rt.fault_messages";
constexpr StringLiteral kKernelsAttr = "rt.kernels";
/// The bytes, and the build flags.
constexpr StringLiteral kImageAttr = "rt.image";

std::string textOf(Attribute attribute) { return cast<StringAttr>(attribute).str(); }

/// The name, and then the fields of each argument.
KernelInfo kernelFrom(Attribute attribute) {
  ArrayRef<Attribute> parts = cast<ArrayAttr>(attribute).getValue();
  KernelInfo kernel;
  kernel.name = textOf(parts.front());
  for (Attribute part : parts.drop_front()) {
    ArrayRef<int32_t> fields = cast<DenseI32ArrayAttr>(part).asArrayRef();
    kernel.arguments.push_back({static_cast<KernelArgument::Kind>(fields[0]),
                                static_cast<uint32_t>(fields[1]), fields[2] != 0});
  }
  return kernel;
}

} // namespace

gpu::GPUModuleOp offloadedKernelsOf(ModuleOp module) {
  for (auto kernels : module.getOps<gpu::GPUModuleOp>())
    if (kernels->hasAttr(kOffloadedAttr))
      return kernels;
  return nullptr;
}

void noteFaultMessages(ModuleOp module, ArrayRef<std::string> messages) {
  module->setAttr(kFaultMessagesAttr,
                  Builder(module).getStrArrayAttr(llvm::to_vector_of<StringRef>(messages)));
}

void noteKernels(ModuleOp module, ArrayRef<KernelInfo> kernels) {
  Builder builder(module);
  SmallVector<Attribute> list;
  for (const KernelInfo &kernel : kernels) {
    SmallVector<Attribute> parts = {builder.getStringAttr(kernel.name)};
    for (const KernelArgument &argument : kernel.arguments)
      parts.push_back(
          builder.getDenseI32ArrayAttr({static_cast<int32_t>(argument.kind),
                                        static_cast<int32_t>(argument.size), argument.written}));
    list.push_back(builder.getArrayAttr(parts));
  }
  module->setAttr(kKernelsAttr, builder.getArrayAttr(list));
}

void noteImage(ModuleOp module, const KernelImage &image) {
  module->setAttr(kImageAttr, Builder(module).getStrArrayAttr({image.bytes, image.buildFlags}));
}

DeviceCode takeDeviceCode(ModuleOp module) {
  DeviceCode code;
  if (std::unique_ptr<Target> target = targetOf(module)) {
    code.imageFormat = target->imageFormat();
    code.architecture = target->architecture();
  }
  if (ArrayRef<Attribute> image = lower::listOf(module, kImageAttr); !image.empty())
    code.images.push_back({textOf(image[0]), textOf(image[1])});
  for (Attribute kernel : lower::listOf(module, kKernelsAttr))
    code.kernels.push_back(kernelFrom(kernel));
  for (Attribute message : lower::listOf(module, kFaultMessagesAttr))
    code.faultMessages.push_back(textOf(message));
  for (StringRef name : {kFaultMessagesAttr, kKernelsAttr, kImageAttr, kTextFormatAttr})
    module->removeAttr(name);
  return code;
}

} // namespace rt::device
