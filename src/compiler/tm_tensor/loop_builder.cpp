#include "compiler/tm_tensor/loop_builder.h"

#include "compiler/stages.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace rt::tm_tensor {

Value LoopBuilder::index(int64_t number) { return arith::ConstantIndexOp::create(*this, number); }

Values LoopBuilder::sizesOf(Value buffer) {
  Values sizes;
  for (int64_t dimension : llvm::seq(cast<MemRefType>(buffer.getType()).getRank()))
    sizes.push_back(createOrFold<memref::DimOp>(buffer, dimension));
  return sizes;
}

Value LoopBuilder::less(Value a, Value b) {
  return apply<arith::CmpIOp>(arith::CmpIPredicate::slt, a, b);
}

Value LoopBuilder::negate(Value condition) {
  Value yes = arith::ConstantOp::create(*this, getBoolAttr(true));
  return apply<arith::XOrIOp>(condition, yes);
}

Value LoopBuilder::select(Value condition, Value ifTrue, Value ifFalse) {
  return apply<arith::SelectOp>(condition, ifTrue, ifFalse);
}

Value LoopBuilder::load(Value buffer, ValueRange position) {
  auto access = memref::LoadOp::create(*this, buffer, position);
  access->setAttr(kUncheckedAttr, getUnitAttr());
  return access;
}

void LoopBuilder::store(Value element, Value buffer, ValueRange position) {
  memref::StoreOp::create(*this, element, buffer, position)->setAttr(kUncheckedAttr, getUnitAttr());
}

Value LoopBuilder::callBody(ValueRange arguments) {
  Block &body = op->getRegion(0).front();
  IRMapping mapping;
  mapping.map(body.getArguments(), arguments);
  for (Operation &nested : body.without_terminator())
    clone(nested, mapping);
  return mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
}

// MLIR hands its callbacks the builder that it was given, so the bodies below build through `this`.

void LoopBuilder::when(Value condition, function_ref<void()> body) {
  scf::IfOp::create(*this, condition, [&](OpBuilder &, Location) {
    body();
    scf::YieldOp::create(*this);
  });
}

void LoopBuilder::forEach(Value begin, Value end, function_ref<void(Value)> body, Value step) {
  scf::ForOp::create(*this, begin, end, step ? step : index(1), ValueRange(),
                     [&](OpBuilder &, Location, Value i, ValueRange) {
                       body(i);
                       scf::YieldOp::create(*this);
                     });
}

Values LoopBuilder::repeat(ValueRange initial, function_ref<Value(ValueRange)> test,
                           function_ref<Values(ValueRange)> step) {
  return scf::WhileOp::create(
             *this, initial.getTypes(), initial,
             [&](OpBuilder &, Location, ValueRange state) {
               scf::ConditionOp::create(*this, test(state), state);
             },
             [&](OpBuilder &, Location, ValueRange state) {
               scf::YieldOp::create(*this, step(state));
             })
      .getResults();
}

void LoopBuilder::inParallel(ValueRange sizes, ValueRange steps,
                             function_ref<void(ValueRange)> body) {
  if (sizes.empty())
    return body({});
  scf::ParallelOp::create(*this, Values(sizes.size(), index(0)), sizes, steps,
                          [&](OpBuilder &, Location, ValueRange position) { body(position); });
}

Values inserted(ValueRange others, size_t dimension, Value index) {
  Values all = others;
  all.insert(all.begin() + dimension, index);
  return all;
}

Values without(ValueRange all, size_t dimension) {
  Values others = all;
  others.erase(others.begin() + dimension);
  return others;
}

} // namespace rt::tm_tensor
