// LLVM's fast instruction selector hands each block with an aggregate in it to the slow one. This
// is the little of InstCombine that prevents it.
//
//   %d = load { ptr, i64 }, ptr %p              %at = getelementptr i8, ptr %p, i64 8
//   %n = extractvalue %d, 1              ==>    %n = load i64, ptr %at
#include "compiler/driver/split_aggregates.h"

#include "llvm/IR/ConstantFold.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

#include <map>

using namespace llvm;

namespace rt {
namespace {

/// A long array is better copied whole.
constexpr uint64_t kMaxSplitBytes = 256;

class AggregateSplitter {
public:
  explicit AggregateSplitter(Function &function)
      : function_(function), layout_(function.getDataLayout()) {}

  void run() {
    SmallVector<Instruction *> uses;
    for (Instruction &instruction : instructions(function_))
      if (isa<ExtractValueInst, StoreInst>(instruction))
        uses.push_back(&instruction);
    for (Instruction *use : uses) {
      if (auto *store = dyn_cast<StoreInst>(use))
        splitStore(*store);
      else if (!use->getType()->isAggregateType())
        use->replaceAllUsesWith(fieldOf(use, {}));
    }
    eraseDead();
  }

private:
  using Path = SmallVector<unsigned, 4>;

  /// The scalar or vector at `path` in `value`.
  Value *fieldOf(Value *value, Path path) {
    while (true) {
      if (auto *extract = dyn_cast<ExtractValueInst>(value)) {
        path.insert(path.begin(), extract->idx_begin(), extract->idx_end());
        value = extract->getAggregateOperand();
      } else if (auto *insert = dyn_cast<InsertValueInst>(value)) {
        const bool isInserted =
            ArrayRef(path).take_front(insert->getNumIndices()) == insert->getIndices();
        if (isInserted)
          path.erase(path.begin(), path.begin() + insert->getNumIndices());
        value = isInserted ? insert->getInsertedValueOperand() : insert->getAggregateOperand();
      } else {
        break;
      }
    }
    if (path.empty())
      return value;
    if (auto *constant = dyn_cast<Constant>(value))
      return ConstantFoldExtractValueInstruction(constant, path);
    Value *&field = fields_[{value, path}];
    if (!field)
      makeField(value, path, field);
    return field;
  }

  void makeField(Value *value, const Path &path, Value *&field) {
    Type *type = ExtractValueInst::getIndexedType(value->getType(), path);
    if (auto *phi = dyn_cast<PHINode>(value)) {
      auto *merged = PHINode::Create(type, phi->getNumIncomingValues(), "", phi->getIterator());
      field = merged; // first, since a loop leads back here
      for (auto [incoming, block] : zip(phi->incoming_values(), phi->blocks()))
        merged->addIncoming(fieldOf(incoming, path), block);
      return;
    }
    if (auto *load = dyn_cast<LoadInst>(value); load && load->isSimple()) {
      IRBuilder<> builder(load);
      auto [address, alignment] =
          addressOf(builder, load->getType(), load->getPointerOperand(), load->getAlign(), path);
      field = builder.CreateAlignedLoad(type, address, alignment);
      return;
    }
    auto *instruction = dyn_cast<Instruction>(value);
    field = ExtractValueInst::Create(value, path, "",
                                     instruction ? std::next(instruction->getIterator())
                                                 : function_.getEntryBlock().getFirstInsertionPt());
  }

  std::pair<Value *, Align> addressOf(IRBuilder<> &builder, Type *whole, Value *start,
                                      Align alignment, const Path &path) {
    SmallVector<Value *> indices{builder.getInt32(0)};
    for (unsigned index : path)
      indices.push_back(builder.getInt32(index));
    const int64_t offset = layout_.getIndexedOffsetInType(whole, indices);
    return {offset == 0 ? start : builder.CreatePtrAdd(start, builder.getInt64(offset)),
            commonAlignment(alignment, offset)};
  }

  void splitStore(StoreInst &store) {
    Type *type = store.getValueOperand()->getType();
    if (!type->isAggregateType() || !store.isSimple() ||
        layout_.getTypeAllocSize(type) > kMaxSplitBytes)
      return;
    storeFields(store, type, {});
    store.eraseFromParent();
  }

  void storeFields(StoreInst &store, Type *type, Path path) {
    Value *whole = store.getValueOperand();
    if (!type->isAggregateType()) {
      IRBuilder<> builder(&store);
      auto [address, alignment] =
          addressOf(builder, whole->getType(), store.getPointerOperand(), store.getAlign(), path);
      builder.CreateAlignedStore(fieldOf(whole, path), address, alignment);
      return;
    }
    const uint64_t count =
        type->isArrayTy() ? type->getArrayNumElements() : type->getStructNumElements();
    for (path.push_back(0); path.back() < count; ++path.back())
      storeFields(store, ExtractValueInst::getIndexedType(type, path.back()), path);
  }

  /// By marking what lives, since dead phis may use one another.
  void eraseDead() {
    SmallPtrSet<Instruction *, 32> live;
    SmallVector<Instruction *> pending;
    for (Instruction &instruction : instructions(function_))
      if (instruction.isTerminator() || instruction.mayHaveSideEffects())
        pending.push_back(&instruction);
    live.insert_range(pending);
    while (!pending.empty())
      for (Value *operand : pending.pop_back_val()->operands())
        if (auto *source = dyn_cast<Instruction>(operand); source && live.insert(source).second)
          pending.push_back(source);
    for (Instruction &instruction : instructions(function_))
      if (!live.contains(&instruction)) {
        instruction.dropAllReferences();
        pending.push_back(&instruction);
      }
    for (Instruction *dead : pending)
      dead->eraseFromParent();
  }

  Function &function_;
  const DataLayout &layout_;
  std::map<std::pair<Value *, Path>, Value *> fields_;
};

} // namespace

void splitAggregates(Function &function) {
  // The result of an invoke has no one place after it.
  if (function.isDeclaration() || function.hasPersonalityFn())
    return;
  EliminateUnreachableBlocks(function);
  AggregateSplitter(function).run();
}

} // namespace rt
