// One-Shot Bufferize must know whom a call reaches. So a function value whose type holds a tensor
// becomes a number, and a call of one becomes a choice among the functions that it can be.
//
//   %f = func.constant @g            =>   %f = arith.constant 0 : index
//   %y = func.call_indirect %f(%x)        %y = scf.index_switch %f case 0 { func.call @g(%x) } ...
#include "compiler/memory/passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/Pass.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace rt {
namespace {

bool isTensorFunction(Type type) {
  return isa<FunctionType>(type) &&
         type.walk([](TensorType) { return WalkResult::interrupt(); }).wasInterrupted();
}

Type numbered(Type type) {
  return isTensorFunction(type) ? IndexType::get(type.getContext()) : type;
}

void callOneOf(func::CallIndirectOp call, ArrayRef<StringAttr> callees) {
  ImplicitLocOpBuilder builder(call.getLoc(), call);
  auto cases = llvm::to_vector(llvm::seq<int64_t>(std::ssize(callees) - 1));
  auto choice = scf::IndexSwitchOp::create(builder, call.getResultTypes(), call->getOperand(0),
                                           cases, cases.size());
  for (auto [number, callee] : llvm::enumerate(callees)) {
    builder.createBlock(number < cases.size() ? &choice.getCaseRegions()[number]
                                              : &choice.getDefaultRegion());
    auto direct =
        func::CallOp::create(builder, callee, call.getResultTypes(), call.getCalleeOperands());
    scf::YieldOp::create(builder, direct.getResults());
  }
  call.replaceAllUsesWith(choice.getResults());
  call.erase();
}

void numberFunctionValues(Operation *op) {
  auto retype = [](ValueRange values) {
    for (Value value : values)
      value.setType(numbered(value.getType()));
  };
  retype(op->getResults());
  for (Region &region : op->getRegions())
    for (Block &block : region)
      retype(block.getArguments());
  auto function = dyn_cast<func::FuncOp>(op);
  if (!function)
    return;
  auto type = FunctionType::get(op->getContext(),
                                llvm::map_to_vector(function.getArgumentTypes(), numbered),
                                llvm::map_to_vector(function.getResultTypes(), numbered));
  // The host has no function values to pass, and must not pass numbers for them.
  if (type != function.getFunctionType())
    function.setPrivate();
  function.setType(type);
}

LogicalResult resolveIndirectCalls(ModuleOp module) {
  DenseMap<Type, llvm::SmallSetVector<StringAttr, 4>> callees;
  SmallVector<std::pair<func::ConstantOp, int64_t>> constants;
  SmallVector<std::pair<func::CallIndirectOp, Type>> calls;
  auto functions = module.getOps<func::FuncOp>();
  for (func::FuncOp function : functions)
    function.walk([&](Operation *op) {
      if (auto constant = dyn_cast<func::ConstantOp>(op);
          constant && isTensorFunction(constant.getType())) {
        auto &known = callees[constant.getType()];
        known.insert(constant.getValueAttr().getAttr());
        constants.emplace_back(constant, llvm::find(known, constant.getValueAttr().getAttr()) -
                                             known.begin());
      } else if (auto call = dyn_cast<func::CallIndirectOp>(op);
                 call && isTensorFunction(call.getCallee().getType())) {
        calls.emplace_back(call, call.getCallee().getType());
      }
    });
  if (constants.empty() && calls.empty())
    return success();
  for (auto [call, type] : calls)
    if (!callees.contains(type))
      return call.emitOpError("passes tensors, so its callee must come from a func.constant of "
                              "this module, and none has the type ")
             << type;

  for (auto [constant, number] : constants) {
    IRRewriter rewriter(constant);
    rewriter.replaceOpWithNewOp<arith::ConstantIndexOp>(constant, number);
  }
  for (func::FuncOp function : functions)
    function.walk(numberFunctionValues);
  for (auto [call, type] : calls)
    callOneOf(call, callees[type].getArrayRef());
  return success();
}

struct ResolveIndirectCallsPass : PassWrapper<ResolveIndirectCallsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ResolveIndirectCallsPass)
  StringRef getArgument() const override { return "rt-resolve-indirect-calls"; }

  void runOnOperation() override {
    auto resolve = [](ModuleOp module) { return WalkResult(resolveIndirectCalls(module)); };
    if (getOperation().walk(resolve).wasInterrupted())
      signalPassFailure();
  }
};

} // namespace

std::unique_ptr<Pass> createResolveIndirectCallsPass() {
  return std::make_unique<ResolveIndirectCallsPass>();
}

} // namespace rt
