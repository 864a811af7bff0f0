// Says which ops and types no kernel may hold. LLVM's GPU back ends end the process on some of
// them, and write invalid code for others.

#include "compiler/device/legalize/steps.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace rt::legalize {
namespace {

using Obstacle = std::optional<std::string>;

bool isKnownSpace(Attribute space) {
  if (auto number = dyn_cast_if_present<IntegerAttr>(space))
    return llvm::is_contained({1, 3, 5}, number.getValue().getSExtValue());
  auto named = dyn_cast_if_present<gpu::AddressSpaceAttr>(space);
  return !space || named;
}

bool hasLowering(Operation *op) {
  if (auto reduce = dyn_cast<gpu::AllReduceOp>(op))
    return reduce.getOp() || reduce.getBody().hasOneBlock();
  if (auto truncation = dyn_cast<arith::TruncFOp>(op))
    return !truncation.getRoundingmode();
  const StringRef dialect = op->getName().getDialectNamespace();
  if (dialect == "memref")
    return isa<memref::LoadOp, memref::StoreOp, memref::AllocaOp, memref::GetGlobalOp,
               memref::CopyOp, memref::CastOp, memref::MemorySpaceCastOp, memref::SubViewOp,
               memref::ViewOp, memref::ReinterpretCastOp, memref::ExpandShapeOp,
               memref::CollapseShapeOp, memref::TransposeOp, memref::ExtractStridedMetadataOp,
               memref::AssumeAlignmentOp, memref::RankOp, memref::DimOp, memref::AtomicRMWOp,
               memref::GenericAtomicRMWOp, memref::AtomicYieldOp>(op);
  if (dialect == "gpu")
    return isa<gpu::GPUFuncOp, gpu::ReturnOp, gpu::LaunchOp, gpu::TerminatorOp, gpu::YieldOp,
               gpu::ThreadIdOp, gpu::BlockIdOp, gpu::BlockDimOp, gpu::GridDimOp, gpu::GlobalIdOp,
               gpu::LaneIdOp, gpu::SubgroupIdOp, gpu::SubgroupSizeOp, gpu::NumSubgroupsOp,
               gpu::BarrierOp, gpu::ShuffleOp, gpu::RotateOp, gpu::SubgroupReduceOp>(op);
  if (dialect == "vector")
    return !isa<vector::PrintOp, vector::VectorScaleOp>(op);
  return isa<linalg::YieldOp, linalg::IndexOp>(op) ||
         llvm::is_contained(
             {"affine", "arith", "cf", "complex", "index", "math", "rt", "scf", "ub"}, dialect);
}

/// Expands a copy of a math or complex op, to see what it turns out to need.
Obstacle obstacleWithoutF64(Operation *op) {
  OwningOpRef<ModuleOp> trial = createDeviceModule(op);
  auto builder = OpBuilder::atBlockEnd(trial->getBody());
  IRMapping mapping;
  for (Value operand : op->getOperands()) {
    if (matchPattern(operand, m_Constant()))
      builder.clone(*operand.getDefiningOp(), mapping);
    else
      mapping.map(operand, UnrealizedConversionCastOp::create(builder, op->getLoc(),
                                                              operand.getType(), ValueRange())
                               .getResult(0));
  }
  builder.clone(*op, mapping);
  if (failed(expandMath(*trial)))
    return "cannot be expanded";

  Obstacle found;
  trial->walk([&](Operation *part) {
    if (llvm::any_of(part->getResultTypes(),
                     [](Type type) { return getElementTypeOrSelf(type).isF64(); }))
      found = "is computed in f64, which this GPU lacks";
  });
  return found;
}

Obstacle obstacleInUse(Operation *op, const device::ChipModel &model) {
  if (!hasLowering(op))
    return "has no form on this GPU";
  if (isa<gpu::LaunchOp>(op))
    return std::nullopt;
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  for (Type type : types) {
    if (isSupported(type, model))
      continue;
    std::string text;
    llvm::raw_string_ostream(text) << "uses the type " << type << ", which this GPU lacks";
    return text;
  }

  if (isa<memref::AtomicRMWOp, memref::GenericAtomicRMWOp>(op) && !types.back().isIndex() &&
      types.back().getIntOrFloatBitWidth() < 32)
    return "needs elements of 32 or 64 bits on a GPU";
  int64_t lanes = 0;
  APInt width;
  if (auto shuffle = dyn_cast<gpu::ShuffleOp>(op);
      shuffle && matchPattern(shuffle.getWidth(), m_ConstantInt(&width)))
    lanes = width.getSExtValue();
  else if (auto rotate = dyn_cast<gpu::RotateOp>(op))
    lanes = rotate.getWidth();
  else if (auto reduce = dyn_cast<gpu::SubgroupReduceOp>(op))
    lanes = int64_t{reduce.getClusterSize().value_or(1)} * reduce.getClusterStride();
  if (lanes > model.subgroupSize)
    return "spans " + std::to_string(lanes) + " lanes, but a subgroup of this GPU has " +
           std::to_string(model.subgroupSize);

  if (!model.hasF64 &&
      isa_and_present<math::MathDialect, complex::ComplexDialect>(op->getDialect()))
    return obstacleWithoutF64(op);
  return std::nullopt;
}

} // namespace

bool isSupported(Type type, const device::ChipModel &model) {
  if (auto buffer = dyn_cast<MemRefType>(type))
    return buffer.isStrided() && isKnownSpace(buffer.getMemorySpace()) &&
           !isa<ShapedType>(buffer.getElementType()) && isSupported(buffer.getElementType(), model);
  if (auto vector = dyn_cast<VectorType>(type))
    return !vector.isScalable() && isSupported(vector.getElementType(), model);
  if (auto complex = dyn_cast<ComplexType>(type))
    return isa<Float32Type, Float64Type>(complex.getElementType()) &&
           isSupported(complex.getElementType(), model);
  if (auto integer = dyn_cast<IntegerType>(type))
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U}, integer.getWidth());
  return isa<IndexType, Float16Type, BFloat16Type, Float32Type>(type) ||
         (type.isF64() && model.hasF64);
}

Obstacle obstacleIn(Operation *op, const device::ChipModel &model) {
  if (Obstacle obstacle = obstacleInUse(op, model))
    return "'" + op->getName().getStringRef().str() + "' " + *obstacle;
  return std::nullopt;
}

} // namespace rt::legalize
