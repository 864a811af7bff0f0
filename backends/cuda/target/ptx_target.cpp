// PTX for NVIDIA GPUs. It needs no libdevice, and no toolkit.

#include "../ptx_image.h"
#include "mma.h"
#include "rewrites.h"

#include "compiler/device/built_in_targets.h"
#include "compiler/device/llvm_target.h"
#include "compiler/driver/llvm_optimizer.h"

#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/NVPTXAddrSpace.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

using namespace llvm;

namespace rt::backends::cuda {
namespace {

using device::Primitive;

constexpr int64_t kWarpSize = 32;
constexpr int64_t kMostThreads = 1024;

class PtxTarget final : public device::LlvmTarget {
public:
  // The back end itself moves a thread's memory out of the generic space.
  explicit PtxTarget(const Chip &chip)
      : LlvmTarget({.subgroupSize = kWarpSize,
                    .genericSpace = NVPTXAS::ADDRESS_SPACE_GENERIC,
                    .privateSpace = NVPTXAS::ADDRESS_SPACE_GENERIC}),
        chip_(chip) {}

  std::string imageFormat() const override { return "ptx"; }
  std::string architecture() const override { return std::string(chip_.name); }

  /// Every later device has that much workgroup memory too, and room for two such workgroups.
  device::DeviceLimits limits() const override {
    return {.workgroupMemoryBytes = kMostDeclaredWorkgroupBytes,
            .registersPerThread = 255,
            .cores = chip_.cores,
            .loadsUnaligned = false};
  }

  std::optional<device::MatrixUnit> matrixUnit(device::MatrixElement element) const override {
    return describeMma(chip_.capability, element);
  }

protected:
  Expected<std::unique_ptr<TargetMachine>> createMachine() const override {
    static std::once_flag initialized;
    std::call_once(initialized, [] {
      LLVMInitializeNVPTXTargetInfo();
      LLVMInitializeNVPTXTarget();
      LLVMInitializeNVPTXTargetMC();
      LLVMInitializeNVPTXAsmPrinter();
    });
    auto oldest = machineFor("nvptx64-nvidia-cuda", chip_.name, CodeGenOptLevel::Default);
    // LLVM picks the oldest version of PTX that has the chip, which its every driver takes. That
    // of sm_75 lacks its `mma.sync`, so the chips before CUDA 11 get that release's version.
    if (!oldest || chip_.capability >= 80)
      return oldest;
    const TargetMachine &model = **oldest;
    return std::unique_ptr<TargetMachine>(model.getTarget().createTargetMachine(
        model.getTargetTriple(), chip_.name, "+ptx70", model.Options, model.getRelocationModel()));
  }

  void markKernel(Function &kernel, ArrayRef<int32_t> blockSize) const override {
    kernel.setCallingConv(CallingConv::PTX_Kernel);
    // Without a bound the driver may use so many registers that a large workgroup cannot start.
    const int64_t threads =
        blockSize.empty() ? kMostThreads : int64_t{blockSize[0]} * blockSize[1] * blockSize[2];
    kernel.addFnAttr("nvvm.maxntid", std::to_string(std::clamp<int64_t>(threads, 1, kMostThreads)));
  }

  Value *emitPrimitive(IRBuilder<> &builder, Primitive primitive, Value *first,
                       Value *second) const override {
    using namespace Intrinsic;
    const auto alongAxis = [&](std::array<ID, 3> ids) {
      return builder.CreateIntrinsic(ids[cast<ConstantInt>(first)->getZExtValue()], {});
    };
    switch (primitive) {
    case Primitive::ThreadId:
      return alongAxis(
          {nvvm_read_ptx_sreg_tid_x, nvvm_read_ptx_sreg_tid_y, nvvm_read_ptx_sreg_tid_z});
    case Primitive::BlockId:
      return alongAxis(
          {nvvm_read_ptx_sreg_ctaid_x, nvvm_read_ptx_sreg_ctaid_y, nvvm_read_ptx_sreg_ctaid_z});
    case Primitive::BlockSize:
      return alongAxis(
          {nvvm_read_ptx_sreg_ntid_x, nvvm_read_ptx_sreg_ntid_y, nvvm_read_ptx_sreg_ntid_z});
    case Primitive::GridSize:
      return alongAxis(
          {nvvm_read_ptx_sreg_nctaid_x, nvvm_read_ptx_sreg_nctaid_y, nvvm_read_ptx_sreg_nctaid_z});
    case Primitive::LaneId:
      return builder.CreateIntrinsic(nvvm_read_ptx_sreg_laneid, {});
    case Primitive::ReadLane: // narrowShuffleMasks corrects the mask
      return builder.CreateIntrinsic(nvvm_shfl_sync_idx_i32, {builder.getInt32(~0U), first, second,
                                                              builder.getInt32(kWarpSize - 1)});
    case Primitive::Barrier:
      break;
    }
    return builder.CreateIntrinsic(nvvm_barrier_cta_sync_aligned_all, {builder.getInt32(0)});
  }

  SmallVector<Value *> emitMatrixMultiply(IRBuilder<> &builder,
                                          const device::MatrixOperands &operands) const override {
    return emitMma(builder, chip_.capability, operands);
  }

  Error finish(Module &module, TargetMachine &machine) const override {
    for (Function &function : module)
      orderAtomics(function);
    // The driver optimizes the PTX again.
    optimizeLlvmModule(module, machine, /*level=*/1);
    for (Function &kernel : module) {
      if (kernel.isDeclaration())
        continue;
      expandFloatRemainders(kernel);
      narrowShuffleMasks(kernel, machine);
      if (Error error = placeWorkgroupMemory(kernel, chip_))
        return error;
    }
    return Error::success();
  }

  /// The back end leaves a call of a library for what it has no instruction for.
  Expected<KernelImage> package(std::string text) const override {
    if (const size_t at = text.find(".extern .func"); at != std::string::npos)
      return createStringError("the PTX needs a function that no driver has: " +
                               text.substr(at, text.find('\n', at) - at));
    return KernelImage{std::move(text), ""};
  }

private:
  Chip chip_;
};

} // namespace

device::TargetFamily targets() {
  std::vector<StringRef> names;
  for (const Chip &chip : kChips)
    names.emplace_back(chip.name);
  return {"cuda", "ptx", std::move(names), [](StringRef name) -> std::unique_ptr<device::Target> {
            return std::make_unique<PtxTarget>(
                *std::ranges::find(kChips, std::string_view(name), &Chip::name));
          }};
}

} // namespace rt::backends::cuda
