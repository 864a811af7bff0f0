// Turns ml_program's globals into memref globals, or into constants if they are not mutable. A load
// copies, because a tensor keeps its value whatever is stored later.
//
//   %t = ml_program.global_load @g       =>   %c = memref.alloc; memref.copy @g, %c
//                                             %t = to_tensor %c restrict writable
//   ml_program.global_store @g = %u      =>   materialize_in_destination %u in writable @g
#include "compiler/import/passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;

namespace rt {
namespace {

/// The type of the global's value, which may say more than the global's own.
Type valueTypeOf(ml_program::GlobalOp global) {
  auto initial = dyn_cast_or_null<ElementsAttr>(global.getValueAttr());
  return initial && !global.getIsMutable() ? initial.getType() : global.getType();
}

/// Null if the global cannot have a buffer of a fixed size.
MemRefType bufferTypeOf(ml_program::GlobalOp global) {
  Type type = valueTypeOf(global);
  if (type.isIntOrIndexOrFloat())
    return MemRefType::get({}, type);
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.hasStaticShape()
             ? MemRefType::get(tensor.getShape(), tensor.getElementType())
             : MemRefType();
}

bool isConstant(ml_program::GlobalOp global) {
  return !global.getIsMutable() &&
         isa_and_nonnull<ElementsAttr, IntegerAttr, FloatAttr>(global.getValueAttr());
}

Value bufferOf(ImplicitLocOpBuilder &builder, ml_program::GlobalOp global) {
  return memref::GetGlobalOp::create(builder, bufferTypeOf(global), global.getSymName());
}

Value load(ImplicitLocOpBuilder &builder, ml_program::GlobalOp global) {
  if (isConstant(global)) {
    Value constant = arith::ConstantOp::create(builder, cast<TypedAttr>(global.getValueAttr()));
    if (constant.getType() == global.getType())
      return constant;
    return tensor::CastOp::create(builder, global.getType(), constant);
  }
  Value buffer = bufferOf(builder, global);
  if (!isa<TensorType>(global.getType()))
    return memref::LoadOp::create(builder, buffer);
  if (global.getIsMutable()) {
    Value copy = memref::AllocOp::create(builder, bufferTypeOf(global));
    memref::CopyOp::create(builder, buffer, copy);
    buffer = copy;
  }
  return bufferization::ToTensorOp::create(builder, global.getType(), buffer, /*restrict=*/true,
                                           /*writeable=*/global.getIsMutable());
}

void store(ImplicitLocOpBuilder &builder, ml_program::GlobalOp global, Value value) {
  Value buffer = bufferOf(builder, global);
  if (!isa<TensorType>(value.getType()))
    memref::StoreOp::create(builder, value, buffer);
  else
    bufferization::MaterializeInDestinationOp::create(builder, value, buffer).setWritable(true);
}

void defineBuffer(ml_program::GlobalOp global) {
  OpBuilder builder(global);
  MemRefType type = bufferTypeOf(global);
  auto tensorType = RankedTensorType::get(type.getShape(), type.getElementType());
  Attribute initial = global.getValueAttr();
  if (!initial)
    initial = builder.getUnitAttr();
  else if (isa<ml_program::ExternAttr>(initial))
    initial = {};
  else if (!isa<ElementsAttr>(initial))
    initial = DenseElementsAttr::get(tensorType, initial);
  memref::GlobalOp::create(builder, global.getLoc(), global.getSymName(),
                           builder.getStringAttr("private"), type, initial,
                           /*constant=*/!global.getIsMutable(), /*alignment=*/IntegerAttr());
}

struct ImportGlobalsPass : PassWrapper<ImportGlobalsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ImportGlobalsPass)
  StringRef getArgument() const override { return "rt-import-globals"; }

  void runOnOperation() override {
    auto globals = llvm::to_vector(getOperation().getOps<ml_program::GlobalOp>());
    if (globals.empty())
      return markAllAnalysesPreserved();
    for (ml_program::GlobalOp global : globals)
      if (!bufferTypeOf(global)) {
        global.emitError() << "the global @" << global.getSymName()
                           << " must be a number or a tensor of a static shape, not "
                           << global.getType();
        return signalPassFailure();
      }

    SymbolTableCollection symbols;
    getOperation().walk([&](Operation *op) {
      if (!isa<ml_program::GlobalLoadOp, ml_program::GlobalLoadConstOp, ml_program::GlobalStoreOp>(
              op))
        return;
      auto global = symbols.lookupNearestSymbolFrom<ml_program::GlobalOp>(
          op, op->getAttrOfType<SymbolRefAttr>("global"));
      ImplicitLocOpBuilder builder(op->getLoc(), op);
      if (isa<ml_program::GlobalStoreOp>(op))
        store(builder, global, op->getOperand(0));
      else
        op->getResult(0).replaceAllUsesWith(load(builder, global));
      op->erase();
    });
    for (ml_program::GlobalOp global : globals) {
      if (!isConstant(global))
        defineBuffer(global);
      global.erase();
    }
  }
};

} // namespace

std::unique_ptr<Pass> createImportGlobalsPass() { return std::make_unique<ImportGlobalsPass>(); }

} // namespace rt
