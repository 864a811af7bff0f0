#include "compiler/sparse/callee.h"

#include "compiler/dialect/rt_dialect.h"
#include "compiler/sparse/call_op.h"
#include "compiler/stages.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace rt::sparse {
namespace {

ModuleOp moduleAround(Builder &builder) {
  return builder.getInsertionBlock()->getParent()->getParentOfType<ModuleOp>();
}

/// The bodies of the user's ops come with tensors, which are buffers here.
void readBuffersForTensors(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  function.walk([&](Operation *op) {
    rewriter.setInsertionPoint(op);
    if (isa<tensor::ExtractOp>(op))
      rewriter.replaceOpWithNewOp<memref::LoadOp>(op, op->getOperand(0),
                                                  op->getOperands().drop_front());
    else if (isa<tensor::DimOp>(op))
      rewriter.replaceOpWithNewOp<memref::DimOp>(op, op->getOperand(0), op->getOperand(1));
  });
}

} // namespace

Callee::Callee(Builder &caller, StringRef name, Role role)
    : emit(caller.getLoc(), Settings::of(moduleAround(caller)), codegen::Addressing::RawPointers),
      caller_(caller), function_(func::FuncOp::create(caller.getLoc(), ("rt.sparse." + name).str(),
                                                      caller.getFunctionType({}, {}))) {
  function_.setPrivate();
  function_->setAttr(kUncheckedAttr, emit.getUnitAttr());
  if (role == Role::Kernel)
    function_->setAttr(kKernelAttr, emit.getUnitAttr());
  SymbolTable(moduleAround(caller)).insert(function_);
  emit.setInsertionPointToStart(function_.addEntryBlock());
}

Callee::Callee(Callee &driver, StringRef name) : Callee(driver.emit, name, Role::Kernel) {
  driver_ = &driver;
}

Value Callee::addArgument(Value outer) {
  if (driver_ && !driver_->function_.getBody().isAncestor(outer.getParentRegion()))
    outer = driver_->take(outer);
  operands_.push_back(outer);
  return function_.front().addArgument(bufferTypeOf(outer.getType()), emit.getLoc());
}

Value Callee::take(Value outer) {
  if (Value known = taken_.lookup(outer))
    return known;
  if (isa<ShapedType>(outer.getType()) || !matchPattern(outer, m_Constant()))
    return taken_[outer] = addArgument(outer);
  return taken_[outer] = OpBuilder::atBlockBegin(&function_.front())
                             .clone(*outer.getDefiningOp())
                             ->getResult(0);
}

Index Callee::index(OpFoldResult outer) {
  if (std::optional<int64_t> known = getConstantIntValue(outer))
    return *known;
  return {emit, take(cast<Value>(outer))};
}

Pointer Callee::pointer(Value outer) {
  Value buffer = take(outer);
  OpBuilder::InsertionGuard guard(emit);
  emit.setInsertionPointToStart(&function_.front());
  return emit.pointerTo(buffer);
}

Pointer Callee::pointerToWrite(Value outer) {
  written_.push_back(operands_.size());
  Value buffer = addArgument(outer);
  OpBuilder::InsertionGuard guard(emit);
  emit.setInsertionPointToStart(&function_.front());
  return emit.pointerTo(buffer);
}

void Callee::keepChecks() { function_->removeAttr(kUncheckedAttr); }

SmallVector<Value> Callee::call(ValueRange returned) {
  func::ReturnOp::create(emit, returned);
  readBuffersForTensors(function_);
  function_.setType(emit.getFunctionType(function_.front().getArgumentTypes(), returned));
  for (unsigned position : written_)
    function_.setArgAttr(position, kWrittenAttr, emit.getUnitAttr());
  if (driver_)
    return func::CallOp::create(caller_, function_, operands_).getResults();

  SmallVector<Type> types;
  std::optional<unsigned> updated;
  if (!written_.empty()) {
    updated = written_.front();
    types.push_back(operands_[*updated].getType());
  }
  for (Type type : returned.getTypes())
    types.push_back(memref::getTensorTypeFromMemRefType(type));
  return CallOnBuffersOp::create(caller_, function_.getNameAttr(), types, operands_, updated)
      ->getResults();
}

Variable::Variable(Emitter &emit, Value initial) : emit_(&emit), width_(codegen::widthOf(initial)) {
  Type element = getElementTypeOrSelf(initial);
  slot_ = {stackRoom(emit, codegen::bytesOf(element) * width_), element, 0};
  set(initial);
}

Value stackRoom(Emitter &emit, int64_t bytes) {
  return LLVM::AllocaOp::create(emit, emit.getType<LLVM::LLVMPointerType>(),
                                LLVM::LLVMArrayType::get(emit.getI8Type(), bytes),
                                LLVM::ConstantOp::create(emit, emit.getI64Type(), 1), 16);
}

Value truth(Emitter &emit, bool value) { return arith::ConstantIntOp::create(emit, value, 1); }

Value compare(Emitter &emit, arith::CmpIPredicate predicate, const Index &a, const Index &b) {
  Value left = a.value(emit);
  return emit.createOrFold<arith::CmpIOp>(predicate, left, b.value(emit));
}

Value isLess(Emitter &emit, const Index &a, const Index &b) {
  return compare(emit, arith::CmpIPredicate::slt, a, b);
}

Index choose(Emitter &emit, Value condition, const Index &then, const Index &otherwise) {
  Value first = then.value(emit);
  return {emit, emit.createOrFold<arith::SelectOp>(condition, first, otherwise.value(emit))};
}

void when(Emitter &emit, Value condition, Action then, Action otherwise) {
  auto choice = scf::IfOp::create(emit, condition, static_cast<bool>(otherwise));
  OpBuilder::InsertionGuard guard(emit);
  emit.setInsertionPoint(choice.thenYield());
  then();
  if (!otherwise)
    return;
  emit.setInsertionPoint(choice.elseYield());
  otherwise();
}

void whileLoop(Emitter &emit, function_ref<Value()> condition, Action body) {
  auto loop = scf::WhileOp::create(emit, TypeRange(), ValueRange());
  OpBuilder::InsertionGuard guard(emit);
  emit.createBlock(&loop.getBefore());
  scf::ConditionOp::create(emit, condition(), ValueRange());
  emit.createBlock(&loop.getAfter());
  body();
  scf::YieldOp::create(emit);
}

Index partitionPoint(Emitter &emit, const Index &begin, const Index &end,
                     function_ref<Value(const Index &)> isBefore) {
  Variable low(emit, begin), high(emit, end);
  whileLoop(
      emit, [&] { return isLess(emit, low.index(), high.index()); },
      [&] {
        Index middle = (low.index() + high.index()) / 2;
        Value before = isBefore(middle);
        low.set(choose(emit, before, middle + 1, low.index()));
        high.set(choose(emit, before, high.index(), middle));
      });
  return low.index();
}

Index asIndex(Emitter &emit, Value integer) {
  return {emit, emit.createOrFold<arith::IndexCastUIOp>(emit.getIndexType(), integer)};
}

Index loadIndex(Emitter &emit, const Pointer &from) {
  return asIndex(emit, codegen::load(emit, from));
}

void storeIndex(Emitter &emit, const Index &value, const Pointer &to) {
  codegen::store(emit, emit.createOrFold<arith::IndexCastOp>(to.element, value.value(emit)), to);
}

Value addressOf(Emitter &emit, const Pointer &pointer) {
  return LLVM::PtrToIntOp::create(emit, emit.getI64Type(), codegen::resolved(emit, pointer).base);
}

Pointer pointerAt(Emitter &emit, Value address, Type element) {
  return {LLVM::IntToPtrOp::create(emit, emit.getType<LLVM::LLVMPointerType>(), address), element,
          0};
}

void copyElements(Emitter &emit, const Pointer &from, const Pointer &to, const Index &count) {
  Value bytes = emit.createOrFold<arith::IndexCastOp>(
      emit.getI64Type(), (count * codegen::bytesOf(from.element)).value(emit));
  Value target = codegen::resolved(emit, to).base;
  LLVM::MemcpyOp::create(emit, target, codegen::resolved(emit, from).base, bytes, false);
}

// Each piece has an address, a length and a place in the whole.
constexpr int64_t kWordsPerPiece = 3;

Pieces::Pieces(Callee &driver, ArrayRef<Type> elements, int64_t mostPieces)
    : driver_(driver), elements_(elements), mostPieces_(mostPieces) {
  table_ = memref::AllocOp::create(
      driver.emit, MemRefType::get(*slotOf(mostPieces, 0).known(), driver.emit.getI64Type()));
}

Index Pieces::slotOf(const Index &piece, size_t array) const {
  return (piece * static_cast<int64_t>(elements_.size()) + static_cast<int64_t>(array)) *
         kWordsPerPiece;
}

Pointer Pieces::tableIn(Callee &kernel) const {
  Pointer table = kernel.pointerToWrite(table_);
  kernel.emit.loop(0, slotOf(mostPieces_, 0), 1,
                   [&](const Index &word) { storeIndex(kernel.emit, 0, table + word); });
  return table;
}

void Pieces::note(Emitter &emit, const Pointer &table, const Index &piece, size_t array,
                  const Pointer &block, const Index &length) const {
  Pointer slot = table + slotOf(piece, array);
  codegen::store(emit, addressOf(emit, block), slot);
  storeIndex(emit, length, slot + 1);
}

SmallVector<Value> Pieces::join() {
  Callee measure(driver_, "measure");
  SmallVector<Value> lengths;
  Pointer table = measure.pointerToWrite(table_);
  for (size_t array = 0; array < elements_.size(); ++array) {
    Emitter &emit = measure.emit;
    Variable total(emit, Index(0));
    emit.loop(0, mostPieces_, 1, [&](const Index &piece) {
      Pointer slot = table + slotOf(piece, array);
      storeIndex(emit, total.index(), slot + 2);
      total.set(total.index() + loadIndex(emit, slot + 1));
    });
    lengths.push_back(total.get());
  }
  SmallVector<Value> arrays;
  for (auto [element, length] : llvm::zip_equal(elements_, measure.call(lengths)))
    arrays.push_back(memref::AllocOp::create(
        driver_.emit, MemRefType::get(ShapedType::kDynamic, element), ValueRange(length)));

  Callee join(driver_, "join");
  Emitter &emit = join.emit;
  table = join.pointer(table_);
  auto blockOf = [&](const Index &piece, size_t array) {
    return pointerAt(emit, codegen::load(emit, table + slotOf(piece, array)), elements_[array]);
  };
  // The pieces in use come first.
  Index used = partitionPoint(emit, 0, mostPieces_, [&](const Index &piece) {
    return compare(emit, arith::CmpIPredicate::ne, loadIndex(emit, table + slotOf(piece, 0)), 0);
  });
  emit.parallelLoop(mostPieces_ == 1 ? Index(1) : used, [&](const Index &piece) {
    for (auto [array, whole] : llvm::enumerate(arrays)) {
      Pointer slot = table + slotOf(piece, array);
      copyElements(emit, blockOf(piece, array),
                   join.pointerToWrite(whole) + loadIndex(emit, slot + 2),
                   loadIndex(emit, slot + 1));
    }
  });
  emit.loop(0, used, 1, [&](const Index &piece) {
    for (size_t array = 0; array < arrays.size(); ++array)
      ir::ReleaseOp::create(emit, blockOf(piece, array).base);
  });
  join.call();
  return arrays;
}

} // namespace rt::sparse
