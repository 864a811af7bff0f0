// SPIR-V of the Kernel kind, as Level Zero and OpenCL take it. The driver's compiler optimizes it.

#include "back_end_state.h"
#include "xegpu.h"

#include "compiler/device/built_in_targets.h"
#include "compiler/device/llvm_target.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

using namespace llvm;

namespace rt::backends::level_zero {
namespace {

using device::MatrixElement;
using device::Primitive;

/// The one size that every Intel GPU has.
constexpr int kSubgroupSize = 16;
constexpr unsigned kGenericSpace = 4;
constexpr unsigned kLocalAndGlobalFence = 3;

/// The back end knows OpenCL's functions by their C++ names. `parameters` is in that mangling.
CallInst *callBuiltin(IRBuilder<> &builder, StringRef name, StringRef parameters, Type *result,
                      ArrayRef<Value *> operands) {
  const auto types = map_to_vector(operands, [](Value *operand) { return operand->getType(); });
  FunctionCallee callee = builder.GetInsertBlock()->getModule()->getOrInsertFunction(
      ("_Z" + Twine(name.size()) + name + parameters).str(),
      FunctionType::get(result, types, /*isVarArg=*/false));
  auto *function = cast<Function>(callee.getCallee());
  function->setCallingConv(CallingConv::SPIR_FUNC);
  function->setConvergent();
  CallInst *call = builder.CreateCall(callee, operands);
  call->setCallingConv(CallingConv::SPIR_FUNC);
  return call;
}

/// The back end would use OpenCL's fmin and fmax, which drop a NaN and confuse the two zeros.
Value *emitExtreme(IRBuilder<> &builder, Value *a, Value *b, bool isMaximum) {
  Type *bits = builder.getIntNTy(a->getType()->getScalarSizeInBits());
  Value *aBits = builder.CreateBitCast(a, bits), *bBits = builder.CreateBitCast(b, bits);
  Value *ifEqual = builder.CreateBitCast(
      builder.CreateBinOp(isMaximum ? Instruction::And : Instruction::Or, aBits, bBits),
      a->getType());
  Value *wins = builder.CreateFCmp(isMaximum ? CmpInst::FCMP_OGT : CmpInst::FCMP_OLT, a, b);
  Value *chosen = builder.CreateSelect(builder.CreateOr(wins, builder.CreateFCmpUNO(a, a)), a, b);
  return builder.CreateSelect(builder.CreateFCmpOEQ(a, b), ifEqual, chosen);
}

Value *substituteCall(CallInst &call) {
  IRBuilder<> builder(&call);
  const SmallVector<Value *> operands(call.args());
  const Intrinsic::ID id = call.getIntrinsicID();
  if (id == Intrinsic::maximum || id == Intrinsic::minimum)
    return emitExtreme(builder, operands[0], operands[1], id == Intrinsic::maximum);
  return nullptr;
}

/// The back end merges an extension with the truncation before it, and loses the type between them.
Value *extendWithoutTruncation(CastInst &extension) {
  auto *truncation = dyn_cast<TruncInst>(extension.getOperand(0));
  if (!truncation || !isa<ZExtInst, SExtInst>(extension))
    return nullptr;
  IRBuilder<> builder(&extension);
  Value *whole = builder.CreateZExtOrTrunc(truncation->getOperand(0), extension.getType());
  const unsigned kept = truncation->getType()->getIntegerBitWidth();
  const unsigned width = extension.getType()->getIntegerBitWidth();
  if (isa<ZExtInst>(extension))
    return builder.CreateAnd(whole, APInt::getLowBitsSet(width, kept));
  return builder.CreateAShr(builder.CreateShl(whole, width - kept), width - kept);
}

/// The back end takes any count, even a constant one, for an array of variable length.
Value *allocateAsArray(AllocaInst &stack) {
  auto *count = dyn_cast<ConstantInt>(stack.getArraySize());
  if (!count || count->isOne())
    return nullptr;
  AllocaInst *array = IRBuilder<>(&stack).CreateAlloca(
      ArrayType::get(stack.getAllocatedType(), std::max<uint64_t>(count->getZExtValue(), 1)));
  array->setAlignment(stack.getAlign());
  return array;
}

/// What stands for an instruction that the back end lacks or gets wrong; null for any other.
Value *substituteFor(Instruction &instruction) {
  return TypeSwitch<Instruction *, Value *>(&instruction)
      .Case([](CallInst *call) { return substituteCall(*call); })
      .Case([](CastInst *cast) { return extendWithoutTruncation(*cast); })
      .Case([](AllocaInst *stack) { return allocateAsArray(*stack); })
      .Default([](Instruction *) { return nullptr; });
}

/// PoCL gives each workgroup its own copy only of a variable named as clang would: "kernel.name".
void nameWorkgroupMemory(Module &module) {
  constexpr unsigned kLocalSpace = 3;
  for (GlobalVariable &variable : module.globals()) {
    if (variable.getAddressSpace() != kLocalSpace || variable.user_empty())
      continue;
    User *user = variable.user_back();
    while (isa<ConstantExpr>(user) && !user->user_empty())
      user = user->user_back();
    if (auto *instruction = dyn_cast<Instruction>(user))
      variable.setName((instruction->getFunction()->getName() + "." + variable.getName()).str());
  }
}

class SpirvTarget final : public device::LlvmTarget {
public:
  explicit SpirvTarget(StringRef chip)
      : LlvmTarget({.subgroupSize = kSubgroupSize,
                    .genericSpace = kGenericSpace,
                    .privateSpace = 0,
                    .hasF64 = chip != "dg2"}),
        chip_(chip) {}

  std::string imageFormat() const override { return "spirv"; }
  std::string architecture() const override { return ""; }

  std::optional<std::string> obstacleIn(mlir::Operation *op) const override {
    if (isXeGpuOp(op) && chip_ != "dg2" && chip_ != "mtl")
      return std::nullopt;
    return LlvmTarget::obstacleIn(op);
  }

  device::DeviceLimits limits() const override {
    return {.workgroupMemoryBytes = int64_t{hasWideRegisters() ? 64 : 32} << 10,
            .registersPerThread = hasWideRegisters() ? 128 : 64,
            .cores = chip_ == "pvc" ? 128 : 32};
  }

  /// DPAS, of 8 rows. The earlier chips have it only for subgroups of 8 lanes.
  std::optional<device::MatrixUnit> matrixUnit(MatrixElement element) const override {
    if (!hasWideRegisters() || element == MatrixElement::F32 || element == MatrixElement::F64)
      return std::nullopt;
    const device::FragmentLayout byColumn{{{0, 1}, {0, 2}, {0, 4}, {0, 8}},
                                          {{1, 0}, {2, 0}, {4, 0}}};
    device::MatrixUnit unit{8, kSubgroupSize, 16, byColumn, byColumn, byColumn};
    unit.b.placeBits.push_back({8, 0});
    if (element == MatrixElement::I8) {
      unit.depth = 32;
      unit.a = {{{0, 2}, {0, 4}, {0, 8}, {0, 16}}, {{0, 1}, {1, 0}, {2, 0}, {4, 0}}};
      unit.b.placeBits.push_back({16, 0});
    }
    return unit;
  }

protected:
  SmallVector<Value *> emitMatrixMultiply(IRBuilder<> &builder,
                                          const device::MatrixOperands &operands) const override {
    const bool isBytes = operands.element == MatrixElement::I8;
    const StringRef name = isBytes ? "intel_sub_group_i8_i8_matrix_mad_k32"
                           : operands.element == MatrixElement::F16
                               ? "intel_sub_group_f16_f16_matrix_mad_k16"
                               : "intel_sub_group_bf16_bf16_matrix_mad_k16";
    Value *a =
        device::packVector(builder, operands.a, FixedVectorType::get(builder.getInt16Ty(), 8));
    Value *b = device::packVector(builder, operands.b);
    Value *c = device::packVector(builder, operands.c);
    return device::unpackMembers(builder, callBuiltin(builder, name,
                                                      isBytes ? "Dv8_sDv8_iS0_" : "Dv8_sDv8_iDv8_f",
                                                      c->getType(), {a, b, c}));
  }

  mlir::LogicalResult lowerVendorOps(mlir::gpu::GPUModuleOp kernels) const override {
    // Upstream knows the layouts of these two chips, and Lunar Lake has Battlemage's.
    return lowerXeGpu(kernels, chip_ == "bmg" || chip_ == "lnl" ? "bmg" : "pvc");
  }

  Expected<std::unique_ptr<TargetMachine>> createMachine() const override {
    static std::once_flag initialized;
    std::call_once(initialized, [] {
      LLVMInitializeSPIRVTargetInfo();
      LLVMInitializeSPIRVTarget();
      LLVMInitializeSPIRVTargetMC();
      LLVMInitializeSPIRVAsmPrinter();
    });
    return machineFor("spirv64-unknown-unknown", "", CodeGenOptLevel::None);
  }

  void markKernel(Function &kernel, ArrayRef<int32_t>) const override {
    kernel.setCallingConv(CallingConv::SPIR_KERNEL);
    IRBuilder<> builder(kernel.getContext());
    kernel.setMetadata(
        "intel_reqd_sub_group_size",
        MDNode::get(kernel.getContext(), ConstantAsMetadata::get(builder.getInt32(kSubgroupSize))));
  }

  Value *emitPrimitive(IRBuilder<> &builder, Primitive primitive, Value *first,
                       Value *second) const override {
    Type *word = builder.getInt32Ty();
    const auto alongAxis = [&](StringRef name) {
      return builder.CreateTrunc(callBuiltin(builder, name, "j", builder.getInt64Ty(), first),
                                 word);
    };
    switch (primitive) {
    case Primitive::ThreadId:
      return alongAxis("get_local_id");
    case Primitive::BlockId:
      return alongAxis("get_group_id");
    case Primitive::BlockSize:
      return alongAxis("get_local_size");
    case Primitive::GridSize:
      return alongAxis("get_num_groups");
    case Primitive::LaneId:
      return callBuiltin(builder, "get_sub_group_local_id", "v", word, {});
    case Primitive::ReadLane:
      return callBuiltin(builder, "sub_group_shuffle", "ij", word, {first, second});
    case Primitive::Barrier:
      break;
    }
    return callBuiltin(builder, "barrier", "j", builder.getVoidTy(),
                       builder.getInt32(kLocalAndGlobalFence));
  }

  std::unique_lock<std::mutex> takeBackEnd() const override { return takeFreshBackEnd(); }

  Error finish(Module &module, TargetMachine &) const override {
    const SyncScope::ID wholeDevice = module.getContext().getOrInsertSyncScopeID("device");
    for (Function &function : module) {
      for (Instruction &instruction : make_early_inc_range(instructions(function))) {
        if (instruction.isAtomic())
          setAtomicSyncScopeID(&instruction, wholeDevice);
        if (Value *substitute = substituteFor(instruction)) {
          instruction.replaceAllUsesWith(substitute);
          instruction.eraseFromParent();
        }
      }
    }
    for (Function &function : make_early_inc_range(module))
      if (function.isDeclaration() && function.use_empty())
        function.eraseFromParent();
    nameWorkgroupMemory(module);
    return Error::success();
  }

  Expected<KernelImage> package(std::string object) const override {
    return KernelImage{std::move(object), "-cl-fp32-correctly-rounded-divide-sqrt"};
  }

private:
  /// Whether a register holds 16 words, and not 8.
  bool hasWideRegisters() const { return chip_ == "pvc" || chip_ == "bmg" || chip_ == "lnl"; }

  std::string chip_;
};

} // namespace

device::TargetFamily targets() {
  return {"level_zero",
          "spirv",
          {"pvc", "dg2", "mtl", "lnl", "bmg", "generic"},
          [](StringRef chip) -> std::unique_ptr<device::Target> {
            return std::make_unique<SpirvTarget>(chip);
          }};
}

} // namespace rt::backends::level_zero
