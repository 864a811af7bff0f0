// Gives each buffer the back end's number for its address space, and spells out copies and the
// atomic updates of floats, which not every GPU has.
//
//   memref.alloca() : memref<4xf32>
//     ==>  memref.memory_space_cast (memref.alloca() : memref<4xf32, private>) to <4xf32, generic>

#include "compiler/device/legalize/steps.h"
#include "compiler/lower/copies.h"
#include "compiler/lower/emitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace rt::legalize {
namespace {

MemRefType inSpace(MemRefType type, Attribute space) {
  return MemRefType::Builder(type).setMemorySpace(space);
}

MemRefType inSpace(MemRefType type, gpu::AddressSpace space) {
  return inSpace(type, gpu::AddressSpaceAttr::get(type.getContext(), space));
}

/// Memory is always in some space, even if its users do not say in which.
void placeUnlessPlaced(TypedValue<MemRefType> buffer, gpu::AddressSpace space) {
  const MemRefType type = buffer.getType();
  if (type.getMemorySpace())
    return;
  OpBuilder builder(buffer.getContext());
  builder.setInsertionPointAfterValue(buffer);
  buffer.setType(inSpace(type, space));
  auto generic = memref::MemorySpaceCastOp::create(builder, buffer.getLoc(), type, buffer);
  buffer.replaceAllUsesExcept(generic, generic);
}

unsigned numberOf(Attribute space, const device::ChipModel &model) {
  if (!space)
    return model.genericSpace;
  if (auto named = dyn_cast<gpu::AddressSpaceAttr>(space)) {
    if (named.getValue() == gpu::AddressSpace::Private)
      return model.privateSpace;
    return named.getValue() == gpu::AddressSpace::Workgroup ? device::kWorkgroupSpace
                                                            : device::kGlobalSpace;
  }
  const uint64_t number = cast<IntegerAttr>(space).getValue().getZExtValue();
  return number == device::kGlobalSpace || number == device::kWorkgroupSpace ? number
                                                                             : model.privateSpace;
}

void numberSpaces(ModuleOp module, const device::ChipModel &model) {
  for (auto stack : lower::collect<memref::AllocaOp>(module))
    placeUnlessPlaced(stack.getMemref(), gpu::AddressSpace::Private);
  for (auto use : lower::collect<memref::GetGlobalOp>(module))
    placeUnlessPlaced(use.getResult(), gpu::AddressSpace::Global);
  for (auto global : module.getOps<memref::GlobalOp>()) {
    global.setPrivate();
    if (!global.getType().getMemorySpace())
      global.setType(inSpace(global.getType(), gpu::AddressSpace::Global));
  }

  Builder builder(module);
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](MemRefType type) -> Type {
    return inSpace(type, builder.getI64IntegerAttr(numberOf(type.getMemorySpace(), model)));
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  for (auto change : lower::collect<memref::MemorySpaceCastOp>(module))
    if (change.getSource().getType() == change.getType())
      lower::replace(change, change.getSource());
}

void makeGeneric(memref::AtomicRMWOp atomic) {
  lower::Emitter emit(atomic);
  auto generic = memref::GenericAtomicRMWOp::create(emit, atomic.getMemref(), atomic.getIndices());
  emit.setInsertionPointToStart(&generic.getRegion().front());
  Value updated = atomic.getValue();
  if (atomic.getKind() != arith::AtomicRMWKind::assign)
    updated = arith::getReductionOp(atomic.getKind(), emit, emit.getLoc(),
                                    generic.getCurrentValue(), updated);
  memref::AtomicYieldOp::create(emit, updated);
  lower::replace(atomic, generic.getResult());
}

/// Upstream indexes a stack copy of the sizes, which it puts in the wrong address space.
void selectSize(memref::DimOp query) {
  lower::Emitter emit(query);
  Value size = arith::ConstantIndexOp::create(emit, 0);
  auto metadata = memref::ExtractStridedMetadataOp::create(emit, query.getSource());
  for (auto [dimension, candidate] : llvm::enumerate(metadata.getSizes())) {
    Value isMeant = arith::CmpIOp::create(emit, arith::CmpIPredicate::eq, query.getIndex(),
                                          arith::ConstantIndexOp::create(emit, dimension));
    size = arith::SelectOp::create(emit, isMeant, candidate, size);
  }
  lower::replace(query, size);
}

} // namespace

void lowerMemory(ModuleOp module, const device::ChipModel &model) {
  for (auto copy : lower::collect<memref::CopyOp>(module)) {
    lower::Emitter emit(copy);
    lower::copyRanked(emit, copy.getSource(), copy.getTarget());
    copy.erase();
  }
  for (auto atomic : lower::collect<memref::AtomicRMWOp>(module))
    if (isa<FloatType>(atomic.getType()))
      makeGeneric(atomic);
  for (auto hint : lower::collect<memref::AssumeAlignmentOp>(module))
    lower::replace(hint, hint.getMemref());
  numberSpaces(module, model);
}

void lowerSizeQueries(ModuleOp module) { module.walk(selectSize); }

} // namespace rt::legalize
