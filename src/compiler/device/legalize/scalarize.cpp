// Leaves only scalars in LLVM IR, and gives each pointer the address space that it came from.
//
//   %d = phi { ptr, i64 } ...; %p = extractvalue %d, 0   ==>  %p = phi ptr addrspace(1) ...
//   fadd <5 x float> %a, %b                              ==>  five fadd float

#include "compiler/device/legalize/steps.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Scalar/ADCE.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/InferAddressSpaces.h"
#include "llvm/Transforms/Scalar/InstSimplifyPass.h"
#include "llvm/Transforms/Scalar/Scalarizer.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"
#include "llvm/Transforms/Utils/Local.h"

#include <map>

using namespace llvm;

namespace rt::legalize {
namespace {

/// Follows the members of structs and arrays back to where they were made.
class MemberFinder {
public:
  using Path = SmallVector<unsigned, 4>;

  Value *find(Value *whole, ArrayRef<unsigned> path) {
    while (auto *insert = dyn_cast<InsertValueInst>(whole)) {
      const bool isInside = path.take_front(insert->getNumIndices()) == insert->getIndices();
      whole = isInside ? insert->getInsertedValueOperand() : insert->getAggregateOperand();
      path = path.drop_front(isInside ? insert->getNumIndices() : 0);
    }
    if (path.empty())
      return whole;
    if (auto *constant = dyn_cast<Constant>(whole))
      return find(constant->getAggregateElement(path.front()), path.drop_front());
    Value *&member = found_[{whole, Path(path)}];
    if (!member)
      split(cast<Instruction>(whole), path, member);
    return member;
  }

  void splitStore(StoreInst *store, const Path &path = {}) {
    Value *whole = store->getValueOperand();
    Type *type = ExtractValueInst::getIndexedType(whole->getType(), path);
    IRBuilder<> builder(store);
    if (!type->isAggregateType()) {
      builder.CreateStore(find(whole, path),
                          addressOf(builder, whole->getType(), store->getPointerOperand(), path));
      return;
    }
    const uint64_t count =
        type->isArrayTy() ? type->getArrayNumElements() : type->getStructNumElements();
    for (unsigned index = 0; index < count; ++index) {
      Path longer = path;
      longer.push_back(index);
      splitStore(store, longer);
    }
  }

private:
  static Value *addressOf(IRBuilder<> &builder, Type *type, Value *start, ArrayRef<unsigned> path) {
    SmallVector<Value *> indices = {builder.getInt32(0)};
    for (unsigned index : path)
      indices.push_back(builder.getInt32(index));
    return builder.CreateGEP(type, start, indices);
  }

  void split(Instruction *whole, ArrayRef<unsigned> path, Value *&member) {
    Type *type = ExtractValueInst::getIndexedType(whole->getType(), path);
    IRBuilder<> builder(whole);
    if (auto *phi = dyn_cast<PHINode>(whole)) {
      PHINode *part = builder.CreatePHI(type, phi->getNumIncomingValues());
      member = part; // first, since a loop leads back here
      for (auto [value, block] : zip(phi->incoming_values(), phi->blocks()))
        part->addIncoming(find(value, path), block);
    } else if (auto *choice = dyn_cast<SelectInst>(whole)) {
      Value *ifTrue = find(choice->getTrueValue(), path);
      Value *ifFalse = find(choice->getFalseValue(), path);
      if (!member)
        member = builder.CreateSelect(choice->getCondition(), ifTrue, ifFalse);
    } else if (auto *extract = dyn_cast<ExtractValueInst>(whole)) {
      Path longer(extract->getIndices());
      append_range(longer, path);
      member = find(extract->getAggregateOperand(), longer);
    } else if (auto *load = dyn_cast<LoadInst>(whole)) {
      member = builder.CreateLoad(
          type, addressOf(builder, load->getType(), load->getPointerOperand(), path));
    } else {
      builder.SetInsertPoint(whole->getNextNode());
      member = builder.CreateExtractValue(whole, path);
    }
  }

  std::map<std::pair<Value *, Path>, Value *> found_;
};

void splitAggregates(Function &function) {
  MemberFinder members;
  SmallVector<std::pair<Instruction *, WeakTrackingVH>> replacements;
  for (Instruction *instruction : to_vector(make_pointer_range(instructions(function)))) {
    if (auto *extract = dyn_cast<ExtractValueInst>(instruction);
        extract && !extract->getType()->isAggregateType()) {
      replacements.emplace_back(
          extract, members.find(extract->getAggregateOperand(), extract->getIndices()));
    } else if (auto *store = dyn_cast<StoreInst>(instruction);
               store && store->getValueOperand()->getType()->isAggregateType()) {
      members.splitStore(store);
      store->eraseFromParent();
    }
  }
  for (auto &[old, member] : replacements)
    if (old != member)
      old->replaceAllUsesWith(member);
}

/// Upstream's addresses claim never to wrap, but an index or a stride may be negative.
void dropAddressFlags(Function &function) {
  for (Instruction &instruction : instructions(function)) {
    if (isa<GetElementPtrInst>(instruction))
      instruction.dropPoisonGeneratingFlags();
    else if (isa<OverflowingBinaryOperator>(instruction))
      instruction.setHasNoUnsignedWrap(false);
  }
}

} // namespace

void scalarize(Module &module, const device::ChipModel &model) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager callGraphs;
  ModuleAnalysisManager modules;
  PassBuilder builder;
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(functions);
  builder.crossRegisterProxies(loops, functions, callGraphs, modules);

  FunctionPassManager passes;
  passes.addPass(ADCEPass());
  passes.addPass(ScalarizerPass());
  passes.addPass(InstSimplifyPass());
  passes.addPass(InferAddressSpacesPass(model.genericSpace));
  passes.addPass(EarlyCSEPass());
  passes.addPass(SimplifyCFGPass());
  passes.addPass(ADCEPass());
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    removeUnreachableBlocks(function);
    dropAddressFlags(function);
    splitAggregates(function);
    passes.run(function, functions);
  }
}

} // namespace rt::legalize
