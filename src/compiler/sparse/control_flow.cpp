// Passes a sparse tensor's flat values wherever the tensor was passed.
//
//   func.func @f(%a: tensor<?x8xf32, #csr>)
//     ==>  func.func @f(%rows: index, %positions: tensor<?xi64>, %coordinates: tensor<?xi64>,
//                       %values: tensor<?xf32>)
#include "compiler/sparse/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace rt::sparse {
namespace {

void flattenArguments(Block &block) {
  for (BlockArgument argument : llvm::to_vector(block.getArguments())) {
    if (!isSparse(argument.getType()))
      continue;
    SmallVector<Value> flat;
    for (Type type : flatTypesOf(argument.getType()))
      flat.push_back(block.insertArgument(argument.getArgNumber(), type, argument.getLoc()));
    auto builder = Builder::atBlockBegin(argument.getLoc(), &block);
    argument.replaceAllUsesWith(fromFlatValues(builder, argument.getType(), flat));
    block.eraseArgument(argument.getArgNumber());
  }
}

/// A tensor's attributes go to each of its arrays.
SmallVector<Attribute> flattenAttributes(TypeRange types, ArrayAttr attributes) {
  SmallVector<Attribute> flat;
  for (auto [type, attribute] :
       llvm::zip(types, attributes ? attributes.getValue() : ArrayRef<Attribute>()))
    for (Type part : flatTypesOf(type))
      flat.push_back(part == type || isa<TensorType>(part)
                         ? attribute
                         : DictionaryAttr::get(type.getContext()));
  return flat;
}

void flattenFunction(func::FuncOp function) {
  FunctionType type = function.getFunctionType();
  SmallVector<Attribute> arguments =
      flattenAttributes(type.getInputs(), function.getArgAttrsAttr());
  SmallVector<Attribute> results = flattenAttributes(type.getResults(), function.getResAttrsAttr());
  function.setFunctionType(flatTypeOf(type));
  if (!arguments.empty())
    function.setArgAttrsAttr(ArrayAttr::get(type.getContext(), arguments));
  if (!results.empty())
    function.setResAttrsAttr(ArrayAttr::get(type.getContext(), results));
}

void flattenSelect(arith::SelectOp op) {
  Builder builder(op.getLoc(), op);
  SmallVector<Value> then = flatValuesOf(builder, op.getTrueValue()), flat;
  for (auto [a, b] : llvm::zip_equal(then, flatValuesOf(builder, op.getFalseValue())))
    flat.push_back(arith::SelectOp::create(builder, op.getCondition(), a, b));
  op.replaceAllUsesWith(fromFlatValues(builder, op.getType(), flat));
  op.erase();
}

void flattenOp(Operation *op) {
  Builder builder(op->getLoc(), op);
  OperationState state(op->getLoc(), op->getName());
  state.addAttributes(op->getAttrs());
  for (Value operand : op->getOperands())
    state.addOperands(flatValuesOf(builder, operand));
  for (Type type : op->getResultTypes())
    state.addTypes(flatTypesOf(type));
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  ValueRange flat = builder.OpBuilder::create(state)->getResults();
  for (Value result : op->getResults()) {
    size_t count = flatTypesOf(result.getType()).size();
    result.replaceAllUsesWith(fromFlatValues(builder, result.getType(), flat.take_front(count)));
    flat = flat.drop_front(count);
  }
  op->erase();
}

} // namespace

bool passesOn(Operation *op) {
  if (auto select = dyn_cast<arith::SelectOp>(op))
    return !isa<TensorType>(select.getCondition().getType());
  return isa<func::FuncOp, func::CallOp, func::ReturnOp, scf::ForOp, scf::IfOp, scf::WhileOp,
             scf::IndexSwitchOp, scf::ExecuteRegionOp, scf::YieldOp, scf::ConditionOp>(op);
}

void flattenControlFlow(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (passesOn(op) && touchesSparse(op))
      ops.push_back(op);
  });
  for (Operation *op : ops) {
    for (Region &region : op->getRegions())
      if (!region.empty())
        flattenArguments(region.front());
    if (auto function = dyn_cast<func::FuncOp>(op))
      flattenFunction(function);
    else if (auto select = dyn_cast<arith::SelectOp>(op))
      flattenSelect(select);
    else
      flattenOp(op);
  }
}

} // namespace rt::sparse
