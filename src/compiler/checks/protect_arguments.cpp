// Keeps bufferization from writing into the caller's tensors.
//
//   func.func @f(%x: tensor<3xi32>)
//   ->  func.func @f(%x: tensor<3xi32> {bufferization.writable = false})
#include "compiler/checks/passes.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace rt::checks {
namespace {

/// A destination that must be written in place cannot be an argument that must not be written.
void detachFromDestinations(BlockArgument argument) {
  for (OpOperand &use : llvm::make_early_inc_range(argument.getUses())) {
    auto op = dyn_cast<bufferization::MaterializeInDestinationOp>(use.getOwner());
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (!op || !type || &use != &op.getDestMutable())
      continue;
    OpBuilder builder(op);
    use.set(tensor::EmptyOp::create(builder, op.getLoc(),
                                    tensor::getMixedSizes(builder, op.getLoc(), argument),
                                    type.getElementType(), type.getEncoding()));
  }
}

struct ProtectArgumentsPass : PassWrapper<ProtectArgumentsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ProtectArgumentsPass)

  StringRef getArgument() const override { return "rt-protect-arguments"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registerCheckDialects(registry);
  }

  void runOnOperation() override {
    constexpr StringLiteral kWritable = bufferization::BufferizationDialect::kWritableAttrName;
    getOperation().walk([&](func::FuncOp function) {
      if (!function.isPublic() || function.isExternal())
        return;
      for (BlockArgument argument : function.getArguments()) {
        unsigned position = argument.getArgNumber();
        if (!isa<TensorType>(argument.getType()) || function.getArgAttr(position, kWritable))
          continue;
        function.setArgAttr(position, kWritable, BoolAttr::get(&getContext(), false));
        detachFromDestinations(argument);
      }
    });
  }
};

} // namespace

std::unique_ptr<Pass> createProtectArgumentsPass() {
  return std::make_unique<ProtectArgumentsPass>();
}

} // namespace rt::checks
