// Keeps bufferization from writing into the caller's tensors.
//
//   func.func @f(%x: tensor<3xi32>)
//   ->  func.func @f(%x: tensor<3xi32> {bufferization.writable = false})
#include "compiler/checks/passes.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace rt::checks {
namespace {

struct ProtectArgumentsPass : PassWrapper<ProtectArgumentsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ProtectArgumentsPass)

  StringRef getArgument() const override { return "rt-protect-arguments"; }

  void runOnOperation() override {
    constexpr StringLiteral kWritable = bufferization::BufferizationDialect::kWritableAttrName;
    getOperation().walk([&](func::FuncOp function) {
      if (!function.isPublic() || function.isExternal())
        return;
      for (auto [position, type] : llvm::enumerate(function.getArgumentTypes()))
        if (isa<TensorType>(type) && !function.getArgAttr(position, kWritable))
          function.setArgAttr(position, kWritable, BoolAttr::get(&getContext(), false));
    });
  }
};

} // namespace

std::unique_ptr<Pass> createProtectArgumentsPass() {
  return std::make_unique<ProtectArgumentsPass>();
}

} // namespace rt::checks
