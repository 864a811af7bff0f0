#include "compiler/map_forall/buffers.h"

#include "compiler/lower/emitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"

using namespace mlir;

namespace rt::map_forall {
namespace {

/// What every GPU gives a workgroup, and a thread.
constexpr int64_t kMaxWorkgroupBytes = int64_t{64} << 10;
constexpr int64_t kMaxPrivateBytes = int64_t{64} << 10;

MemRefType inSpace(Type type, Attribute space) {
  return MemRefType::Builder(cast<MemRefType>(type)).setMemorySpace(space);
}

/// The space is part of the type of each view.
LogicalResult moveToSpace(Value buffer, Attribute space) {
  if (!isa<MemRefType>(buffer.getType()))
    return failure();
  buffer.setType(inSpace(buffer.getType(), space));
  for (Operation *user : buffer.getUsers()) {
    if (user->hasTrait<OpTrait::IsTerminator>() || isa<CallOpInterface>(user))
      return failure();
    if (auto store = dyn_cast<memref::StoreOp>(user); store && store.getValue() == buffer)
      return failure();
    for (Value result : user->getResults())
      if (isa<BaseMemRefType>(result.getType()) &&
          (!isa<ViewLikeOpInterface, memref::TransposeOp>(user) ||
           failed(moveToSpace(result, space))))
        return failure();
  }
  return success();
}

SmallVector<OpFoldResult> sizesOf(Operation *allocation) {
  auto type = cast<MemRefType>(allocation->getResult(0).getType());
  return getMixedValues(type.getShape(), allocation->getOperands(), type.getContext());
}

std::optional<uint64_t> mostElements(ArrayRef<OpFoldResult> sizes) {
  uint64_t count = 1;
  for (OpFoldResult size : sizes) {
    const FailureOr<int64_t> most = ValueBoundsConstraintSet::computeConstantBound(
        presburger::BoundType::UB, size, nullptr, /*closedUB=*/true);
    if (failed(most))
      return std::nullopt;
    count = llvm::SaturatingMultiply<uint64_t>(count, std::max<int64_t>(*most, 1));
  }
  return count;
}

Value viewAs(lower::Emitter &emit, Value flat, MemRefType type, ArrayRef<OpFoldResult> sizes) {
  SmallVector<OpFoldResult> strides(sizes.size());
  Value stride = arith::ConstantIndexOp::create(emit, 1);
  for (size_t dimension : llvm::reverse(llvm::seq(sizes.size()))) {
    strides[dimension] = getAsOpFoldResult(stride);
    Value size = getValueOrCreateConstantIndexOp(emit, emit.getLoc(), sizes[dimension]);
    stride = emit.createOrFold<arith::MulIOp>(stride, size);
  }
  return memref::ReinterpretCastOp::create(emit, type, flat, emit.getIndexAttr(0), sizes, strides);
}

} // namespace

bool isAllocation(Operation *op) { return isa_and_present<memref::AllocOp, memref::AllocaOp>(op); }

Value underlyingBuffer(Value buffer) {
  while (isa_and_present<ViewLikeOpInterface, memref::TransposeOp>(buffer.getDefiningOp()))
    buffer = buffer.getDefiningOp()->getOperand(0);
  return buffer;
}

Obstacle placeBuffers(gpu::LaunchOp launch, ArrayRef<Operation *> allocations,
                      gpu::AddressSpace space) {
  const bool isShared = space == gpu::AddressSpace::Workgroup;
  const int64_t limit = isShared ? kMaxWorkgroupBytes : kMaxPrivateBytes;
  auto spaceName = gpu::AddressSpaceAttr::get(launch.getContext(), space);
  int64_t bytes = 0;
  for (Operation *allocation : allocations) {
    Value buffer = allocation->getResult(0);
    auto type = cast<MemRefType>(buffer.getType());
    if (!type.getLayout().isIdentity())
      return "it allocates a buffer that is not row-major";
    const SmallVector<OpFoldResult> sizes = sizesOf(allocation);
    const std::optional<uint64_t> count = mostElements(sizes);
    if (!count)
      return "it allocates a buffer whose size has no known bound";
    const auto elements = static_cast<int64_t>(std::min<uint64_t>(*count, limit + 1));
    bytes += elements * lower::storageSize(type.getElementType());
    if (bytes > limit)
      return "its buffers need more than " + std::to_string(limit) + " bytes of " +
             (isShared ? "workgroup" : "private") + " memory";
    if (failed(moveToSpace(buffer, spaceName)))
      return "a buffer that it allocates passes through a branch, a loop or a call";

    lower::Emitter emit(allocation);
    auto flatType = MemRefType::get(elements, type.getElementType(), AffineMap(), spaceName);
    Value flat = isShared ? launch.addWorkgroupAttribution(flatType, emit.getLoc())
                          : launch.addPrivateAttribution(flatType, emit.getLoc());
    lower::replace(allocation, viewAs(emit, flat, inSpace(type, spaceName), sizes));
  }
  return std::nullopt;
}

} // namespace rt::map_forall
