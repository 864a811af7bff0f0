#include "compiler/lower/lane_access.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::lower {

std::optional<LaneAccess> LaneAccess::of(Operation *any) {
  using namespace vector;
  return TypeSwitch<Operation *, std::optional<LaneAccess>>(any)
      .Case([](LoadOp op) { return LaneAccess{op.getBase(), op.getIndices()}; })
      .Case([](StoreOp op) {
        return LaneAccess{op.getBase(), op.getIndices(), op.getValueToStore()};
      })
      .Case<MaskedLoadOp, ExpandLoadOp>([](auto op) {
        return LaneAccess{op.getBase(), op.getIndices(), op.getPassThru(),
                          op.getMask(), nullptr,         isa<ExpandLoadOp>(*op)};
      })
      .Case<MaskedStoreOp, CompressStoreOp, TransferWriteOp>([](auto op) {
        return LaneAccess{op.getBase(), op.getIndices(), op.getValueToStore(),
                          op.getMask(), nullptr,         isa<CompressStoreOp>(*op)};
      })
      .Case([](TransferReadOp op) {
        return LaneAccess{op.getBase(), op.getIndices(), op.getPadding(), op.getMask()};
      })
      .Case([](GatherOp op) {
        return LaneAccess{op.getBase(), op.getOffsets(), op.getPassThru(), op.getMask(),
                          op.getIndices()};
      })
      .Case([](ScatterOp op) {
        return LaneAccess{op.getBase(), op.getOffsets(), op.getValueToStore(), op.getMask(),
                          op.getIndices()};
      })
      .Default([](Operation *) { return std::nullopt; });
}

} // namespace rt::lower
