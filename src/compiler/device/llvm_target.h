// What the targets share that go through an LLVM back end. A subclass sees only LLVM IR, in which
// all values are scalars: i1 to i64, half, float, double and pointers. Only a wide load or store
// has a vector, of two or four i32.
#pragma once

#include "compiler/device/target.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/Support/Error.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

namespace rt::device {

inline constexpr unsigned kGlobalSpace = 1;
inline constexpr unsigned kWorkgroupSpace = 3;

struct ChipModel {
  int64_t subgroupSize = 0;
  /// The address space that takes in all the others, and that of a thread's own memory.
  unsigned genericSpace = 0;
  unsigned privateSpace = 0;
  bool hasF64 = true;
};

/// All that the `gpu` dialect is reduced to. Operands and results are i32.
enum class Primitive : uint8_t {
  ThreadId, // these four take a constant dimension
  BlockId,
  BlockSize,
  GridSize,
  LaneId,
  ReadLane, // takes a value, and the lane whose value to give
  Barrier,
};

/// One lane's share of the operands of a matrix instruction, in the order of their places.
struct MatrixOperands {
  MatrixElement element;
  /// The elements' bits, packed into i32 from the lowest bits on. An f64 takes two.
  llvm::ArrayRef<llvm::Value *> a, b;
  /// Each is a float, a double or an i32.
  llvm::ArrayRef<llvm::Value *> c;
};

/// The scalars as one vector, whose bits are then given `type` unless that is null.
llvm::Value *packVector(llvm::IRBuilder<> &builder, llvm::ArrayRef<llvm::Value *> scalars,
                        llvm::Type *type = nullptr);
/// The members of a vector or a struct.
llvm::SmallVector<llvm::Value *> unpackMembers(llvm::IRBuilder<> &builder, llvm::Value *whole);

class LlvmTarget : public Target {
public:
  explicit LlvmTarget(const ChipModel &model) : model_(model) {}

  int64_t subgroupSize() const final { return model_.subgroupSize; }
  bool supports(mlir::Type number) const final;
  std::optional<std::string> obstacleIn(mlir::Operation *op) const override;
  mlir::FailureOr<KernelImage> compile(mlir::gpu::GPUModuleOp module,
                                       llvm::StringRef textFormat) const final;

protected:
  /// Turns the ops of the vendor's dialects into the llvm dialect, before anything else is lowered.
  virtual mlir::LogicalResult lowerVendorOps(mlir::gpu::GPUModuleOp) const {
    return mlir::success();
  }
  virtual llvm::Expected<std::unique_ptr<llvm::TargetMachine>> createMachine() const = 0;
  /// `blockSize` has three numbers, or none if it is not known.
  virtual void markKernel(llvm::Function &kernel, llvm::ArrayRef<int32_t> blockSize) const = 0;
  virtual llvm::Value *emitPrimitive(llvm::IRBuilder<> &builder, Primitive primitive,
                                     llvm::Value *first, llvm::Value *second) const = 0;
  /// The instruction of `matrixUnit(operands.element)`. Returns the sums, as `operands.c` has them.
  virtual llvm::SmallVector<llvm::Value *> emitMatrixMultiply(llvm::IRBuilder<> &,
                                                              const MatrixOperands &) const {
    return {};
  }
  /// Is held while code is generated, for a back end that threads cannot share.
  virtual std::unique_lock<std::mutex> takeBackEnd() const { return {}; }
  /// The last changes before code generation.
  virtual llvm::Error finish(llvm::Module &module, llvm::TargetMachine &machine) const = 0;
  /// Makes an image of what the back end wrote.
  virtual llvm::Expected<KernelImage> package(std::string object) const = 0;

  static llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
  machineFor(llvm::StringRef triple, llvm::StringRef chip, llvm::CodeGenOptLevel level);

private:
  void replacePrimitives(llvm::Module &module) const;
  void replaceMatrixMultiplies(llvm::Module &module) const;
  llvm::Expected<KernelImage> generate(llvm::Module &module, llvm::TargetMachine &machine,
                                       llvm::StringRef textFormat) const;

  ChipModel model_;
};

} // namespace rt::device
