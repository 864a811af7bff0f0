// The back end computes `frem` as `x - trunc(x / y) * y`, which is far off once the quotient is
// rounded. This is long division, in which every step is exact:
//
//   rest = |x|; step = |y|
//   while 2 * step <= rest: step *= 2
//   while rest >= |y|: (if rest >= step: rest -= step); step /= 2

#include "rewrites.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;

namespace rt::backends::cuda {
namespace {

void expandRemainder(Instruction &remainder) {
  Type *type = remainder.getType();
  Value *x = remainder.getOperand(0);
  BasicBlock *before = remainder.getParent(), *after = before->splitBasicBlock(&remainder);
  const auto newBlock = [&] {
    return BasicBlock::Create(type->getContext(), "", before->getParent(), after);
  };
  BasicBlock *grow = newBlock(), *shrink = newBlock();

  before->getTerminator()->eraseFromParent();
  IRBuilder<> builder(before);
  Value *dividend = builder.CreateUnaryIntrinsic(Intrinsic::fabs, x);
  Value *divisor = builder.CreateUnaryIntrinsic(Intrinsic::fabs, remainder.getOperand(1));
  Value *isDefined =
      builder.CreateAnd(builder.CreateFCmpOLT(dividend, ConstantFP::getInfinity(type)),
                        builder.CreateFCmpOGT(divisor, ConstantFP::getZero(type)));
  Value *start = builder.CreateSelect(isDefined, dividend, ConstantFP::getNaN(type));
  builder.CreateCondBr(builder.CreateFCmpOGE(start, divisor), grow, after);

  builder.SetInsertPoint(grow);
  PHINode *largest = builder.CreatePHI(type, 2);
  Value *doubled = builder.CreateFAdd(largest, largest);
  builder.CreateCondBr(builder.CreateFCmpOLE(doubled, start), grow, shrink);
  largest->addIncoming(divisor, before);
  largest->addIncoming(doubled, grow);

  builder.SetInsertPoint(shrink);
  PHINode *rest = builder.CreatePHI(type, 2), *step = builder.CreatePHI(type, 2);
  Value *fits = builder.CreateFCmpOGE(rest, step);
  Value *less = builder.CreateSelect(fits, builder.CreateFSub(rest, step), rest);
  Value *halved = builder.CreateFMul(step, ConstantFP::get(type, 0.5));
  builder.CreateCondBr(builder.CreateFCmpOGE(less, divisor), shrink, after);
  rest->addIncoming(start, grow);
  rest->addIncoming(less, shrink);
  step->addIncoming(largest, grow);
  step->addIncoming(halved, shrink);

  builder.SetInsertPoint(&remainder);
  PHINode *magnitude = builder.CreatePHI(type, 2);
  magnitude->addIncoming(start, before);
  magnitude->addIncoming(less, shrink);
  remainder.replaceAllUsesWith(builder.CreateCopySign(magnitude, x));
  remainder.eraseFromParent();
}

} // namespace

void expandFloatRemainders(Function &kernel) {
  for (Instruction *instruction : to_vector(make_pointer_range(instructions(kernel))))
    if (instruction->getOpcode() == Instruction::FRem)
      expandRemainder(*instruction);
}

} // namespace rt::backends::cuda
