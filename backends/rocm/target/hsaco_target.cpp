// Code objects of version 5 for AMD GPUs. They need no device library.

#include "linker.h"
#include "matrix_units.h"

#include "compiler/device/built_in_targets.h"
#include "compiler/device/llvm_target.h"
#include "compiler/driver/llvm_optimizer.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsAMDGPU.h"
#include "llvm/Support/AMDGPUAddrSpace.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

using namespace llvm;

namespace rt::backends::rocm {
namespace {

using device::Primitive;

/// Where the hidden arguments have three 32-bit counts of workgroups, and their three 16-bit sizes.
constexpr unsigned kGridSizeOffset = 0;
constexpr unsigned kBlockSizeOffset = 12;

Value *loadHidden(IRBuilder<> &builder, unsigned offset, unsigned bytes, unsigned axis) {
  Value *hidden = builder.CreateIntrinsic(Intrinsic::amdgcn_implicitarg_ptr, {});
  Value *address = builder.CreateConstGEP1_32(builder.getInt8Ty(), hidden, offset + bytes * axis);
  return builder.CreateZExt(builder.CreateLoad(builder.getIntNTy(8 * bytes), address),
                            builder.getInt32Ty());
}

/// LLVM 22 turns a 64-bit product of 24-bit numbers into an instruction that ignores its operands'
/// upper bits, and so stops computing them. If an addition follows, it then merges the two into one
/// that reads those bits. So such a product is made in 32 bits, or hidden from its users.
void guardNarrowProduct(Instruction &product) {
  if (product.getOpcode() != Instruction::Mul || !product.getType()->isIntegerTy(64))
    return;
  Value *a = product.getOperand(0), *b = product.getOperand(1);
  const unsigned aBits = ComputeMaxSignificantBits(a, product.getDataLayout());
  const unsigned bBits = ComputeMaxSignificantBits(b, product.getDataLayout());
  constexpr unsigned kWithSign = 25;
  if (std::max(aBits, bBits) > kWithSign)
    return;
  IRBuilder<> builder(&product);
  Type *word = builder.getInt32Ty(), *wide = product.getType();
  Value *guarded = nullptr;
  if (aBits + bBits <= 32) {
    Value *first = builder.CreateTrunc(a, word);
    guarded = builder.CreateSExt(builder.CreateMul(first, builder.CreateTrunc(b, word)), wide);
  } else {
    guarded = builder.CreateCall(InlineAsm::get(FunctionType::get(wide, wide, /*isVarArg=*/false),
                                                "", "=v,0", /*hasSideEffects=*/false),
                                 builder.CreateMul(a, b));
  }
  product.replaceAllUsesWith(guarded);
  product.eraseFromParent();
}

class HsacoTarget final : public device::LlvmTarget {
public:
  explicit HsacoTarget(StringRef chip)
      : LlvmTarget({.subgroupSize = chip.starts_with("gfx9") ? 64 : 32,
                    .genericSpace = AMDGPUAS::FLAT_ADDRESS,
                    .privateSpace = AMDGPUAS::PRIVATE_ADDRESS}),
        chip_(chip) {}

  std::string imageFormat() const override { return "hsaco"; }
  std::string architecture() const override { return chip_; }

  device::DeviceLimits limits() const override {
    // Those of the largest model.
    const int64_t cores =
        StringSwitch<int64_t>(chip_).Case("gfx942", 304).Case("gfx90a", 110).Default(96);
    // gfx11's matrix operands each take a run of eight registers, which leaves gaps among the 256.
    const int64_t registers = StringRef(chip_).starts_with("gfx11") ? 232 : 256;
    return {.workgroupMemoryBytes = int64_t{64} << 10,
            .registersPerThread = registers,
            .cores = cores,
            .loadsUnaligned = true};
  }

  std::optional<device::MatrixUnit> matrixUnit(device::MatrixElement element) const override {
    return matrixUnitOf(chip_, element);
  }

protected:
  SmallVector<Value *> emitMatrixMultiply(IRBuilder<> &builder,
                                          const device::MatrixOperands &operands) const override {
    // With half of the registers, the sums stay in those that all instructions can reach.
    if (subgroupSize() == 64)
      builder.GetInsertBlock()->getParent()->addFnAttr("amdgpu-waves-per-eu", "2");
    return emitMatrixInstruction(builder, chip_, operands);
  }

  Expected<std::unique_ptr<TargetMachine>> createMachine() const override {
    static std::once_flag initialized;
    std::call_once(initialized, [] {
      LLVMInitializeAMDGPUTargetInfo();
      LLVMInitializeAMDGPUTarget();
      LLVMInitializeAMDGPUTargetMC();
      LLVMInitializeAMDGPUAsmPrinter();
    });
    return machineFor("amdgcn-amd-amdhsa", chip_, CodeGenOptLevel::Default);
  }

  void markKernel(Function &kernel, ArrayRef<int32_t> blockSize) const override {
    kernel.setCallingConv(CallingConv::AMDGPU_KERNEL);
    kernel.setVisibility(GlobalValue::ProtectedVisibility);
    kernel.addFnAttr("uniform-work-group-size", "true");
    const std::string threads =
        blockSize.empty() ? "1024"
                          : std::to_string(std::clamp<int64_t>(
                                int64_t{blockSize[0]} * blockSize[1] * blockSize[2], 1, 1024));
    kernel.addFnAttr("amdgpu-flat-work-group-size", "1," + threads);
  }

  Value *emitPrimitive(IRBuilder<> &builder, Primitive primitive, Value *first,
                       Value *second) const override {
    using namespace Intrinsic;
    const auto axis = [&] { return cast<ConstantInt>(first)->getZExtValue(); };
    const auto alongAxis = [&](std::array<ID, 3> ids) {
      return builder.CreateIntrinsic(ids[axis()], {});
    };
    switch (primitive) {
    case Primitive::ThreadId:
      return alongAxis({amdgcn_workitem_id_x, amdgcn_workitem_id_y, amdgcn_workitem_id_z});
    case Primitive::BlockId:
      return alongAxis({amdgcn_workgroup_id_x, amdgcn_workgroup_id_y, amdgcn_workgroup_id_z});
    case Primitive::BlockSize:
      return loadHidden(builder, kBlockSizeOffset, 2, axis());
    case Primitive::GridSize:
      return loadHidden(builder, kGridSizeOffset, 4, axis());
    case Primitive::LaneId: {
      Value *all = builder.getInt32(~0U);
      Value *low = builder.CreateIntrinsic(amdgcn_mbcnt_lo, {all, builder.getInt32(0)});
      return subgroupSize() == 32 ? low : builder.CreateIntrinsic(amdgcn_mbcnt_hi, {all, low});
    }
    case Primitive::ReadLane:
      return builder.CreateIntrinsic(amdgcn_ds_bpermute, {builder.CreateShl(second, 2), first});
    case Primitive::Barrier:
      break;
    }
    const SyncScope::ID workgroup = builder.getContext().getOrInsertSyncScopeID("workgroup");
    builder.CreateFence(AtomicOrdering::Release, workgroup);
    builder.CreateIntrinsic(amdgcn_s_barrier, {});
    return builder.CreateFence(AtomicOrdering::Acquire, workgroup);
  }

  Error finish(Module &module, TargetMachine &machine) const override {
    module.addModuleFlag(Module::Error, "amdhsa_code_object_version", 500);
    // Only the device's own threads share its memory while a kernel runs.
    const SyncScope::ID agent = module.getContext().getOrInsertSyncScopeID("agent");
    for (Function &function : module)
      for (Instruction &instruction : instructions(function))
        if (instruction.isAtomic() && !isa<FenceInst>(instruction))
          setAtomicSyncScopeID(&instruction, agent);
    // The higher levels add little but vectorizers, and each thread is a lane already.
    optimizeLlvmModule(module, machine, /*level=*/1);
    for (Function &function : module)
      for (Instruction &instruction : make_early_inc_range(instructions(function)))
        guardNarrowProduct(instruction);
    return Error::success();
  }

  Expected<KernelImage> package(std::string object) const override {
    Expected<std::string> linked = linkCodeObject(object);
    if (!linked)
      return linked.takeError();
    return KernelImage{std::move(*linked), ""};
  }

private:
  std::string chip_;
};

} // namespace

device::TargetFamily targets() {
  return {"rocm",
          "hsaco",
          {"gfx942", "gfx90a", "gfx1100", "gfx1201"},
          [](StringRef chip) -> std::unique_ptr<device::Target> {
            return std::make_unique<HsacoTarget>(chip);
          }};
}

} // namespace rt::backends::rocm
