#include "compiler/raise/loop_program.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"
#include "llvm/ADT/SetOperations.h"

using namespace mlir;

namespace rt::raising {
namespace {

using MaybeIndex = std::optional<LinearIndex>;

bool isSafeArithmetic(Operation *op) {
  // Upstream calls these pure, though they may divide by zero.
  return isa_and_nonnull<arith::ArithDialect, math::MathDialect>(op->getDialect()) && isPure(op) &&
         !isa<arith::RemSIOp, arith::RemUIOp, arith::FloorDivSIOp, math::IPowIOp>(op) &&
         llvm::all_of(op->getResultTypes(), [](Type type) { return type.isIntOrIndexOrFloat(); });
}

bool isHarmless(Operation *op) {
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op))
    return apply.getMap().getResult(0).isPureAffine();
  return isSafeArithmetic(op) || (isa<memref::DimOp>(op) && isPure(op));
}

MaybeIndex sumOf(MaybeIndex a, const MaybeIndex &b) {
  if (!a || !b)
    return std::nullopt;
  a->offset = a->offset + b->offset;
  for (auto [loop, step] : b->steps)
    if (auto [entry, isNew] = a->steps.emplace(loop, step); !isNew)
      entry->second = entry->second + step;
  return a;
}

MaybeIndex productOf(MaybeIndex a, MaybeIndex b) {
  if (!a || !b || (!a->steps.empty() && !b->steps.empty()))
    return std::nullopt;
  if (a->steps.empty())
    std::swap(a, b);
  a->offset = a->offset * b->offset;
  for (auto &[loop, step] : a->steps)
    step = step * b->offset;
  return a;
}

class ProgramReader {
public:
  explicit ProgramReader(Operation *outermost) : outermost_(outermost) {}

  std::optional<LoopProgram> read() {
    if (!readLoop(outermost_))
      return std::nullopt;
    for (Value result : outermost_->getResults())
      program_.results.push_back(elements_.lookup(result).reference);
    return program_;
  }

private:
  /// A value that is an element for as long as its buffer has this version.
  struct Element {
    Reference reference;
    int version = 0;
  };

  bool isOutside(Value value) const {
    return !outermost_->isAncestor(value.getParentRegion()->getParentOp());
  }
  LinearIndex constant(int64_t value) const {
    return {getAffineConstantExpr(value, outermost_->getContext()), {}};
  }

  MaybeIndex linear(Value value) {
    if (std::optional<int64_t> known = getConstantIntValue(value))
      return constant(*known);
    if (isOutside(value)) {
      program_.symbols.insert(value);
      auto position = llvm::find(program_.symbols, value) - program_.symbols.begin();
      return LinearIndex{getAffineSymbolExpr(position, value.getContext()), {}};
    }
    for (unsigned loop : open_)
      if (const Loop &around = program_.loops[loop]; around.counter == value)
        return LinearIndex{around.first, {{loop, constant(around.step).offset}}};
    Operation *op = value.getDefiningOp();
    if (auto apply = dyn_cast_if_present<affine::AffineApplyOp>(op))
      return linear(apply.getMap(), apply.getMap().getResult(0), apply.getOperands());
    if (!isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
      return std::nullopt;
    MaybeIndex a = linear(op->getOperand(0));
    MaybeIndex b = linear(op->getOperand(1));
    if (isa<arith::MulIOp>(op))
      return productOf(a, b);
    return sumOf(a, isa<arith::SubIOp>(op) ? productOf(b, constant(-1)) : b);
  }

  MaybeIndex linear(AffineMap map, AffineExpr expr, ValueRange operands) {
    if (auto known = dyn_cast<AffineConstantExpr>(expr))
      return constant(known.getValue());
    if (auto dimension = dyn_cast<AffineDimExpr>(expr))
      return linear(operands[dimension.getPosition()]);
    if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
      return linear(operands[map.getNumDims() + symbol.getPosition()]);
    auto binary = cast<AffineBinaryOpExpr>(expr);
    MaybeIndex a = linear(map, binary.getLHS(), operands);
    MaybeIndex b = linear(map, binary.getRHS(), operands);
    if (expr.getKind() == AffineExprKind::Add)
      return sumOf(a, b);
    return expr.getKind() == AffineExprKind::Mul ? productOf(a, b) : std::nullopt;
  }

  MaybeIndex bound(AffineMap map, ValueRange operands) {
    return map.getNumResults() == 1 ? linear(map, map.getResult(0), operands) : std::nullopt;
  }

  std::optional<Loop> rangeOf(Operation *op) {
    MaybeIndex first, end;
    std::optional<int64_t> step;
    if (auto loop = dyn_cast<affine::AffineForOp>(op)) {
      first = bound(loop.getLowerBoundMap(), loop.getLowerBoundOperands());
      end = bound(loop.getUpperBoundMap(), loop.getUpperBoundOperands());
      step = loop.getStepAsInt();
    } else if (auto loop = cast<scf::ForOp>(op);
               loop.getStep().getType().isIndex() && !loop.getUnsignedCmp()) {
      first = linear(loop.getLowerBound());
      end = linear(loop.getUpperBound());
      step = getConstantIntValue(loop.getStep());
    }
    if (!first || !end || !first->steps.empty() || !end->steps.empty() || !(step > 0))
      return std::nullopt;
    return Loop{op->getRegion(0).getArgument(0), first->offset,
                (end->offset - first->offset).ceilDiv(*step), *step};
  }

  static Value storedTo(Operation *op) {
    return isa<affine::AffineStoreOp, memref::StoreOp>(op) ? op->getOperand(1) : Value();
  }

  std::optional<Reference> referenceOf(Operation *access) {
    ValueRange operands = access->getOperands().drop_front(storedTo(access) ? 1 : 0);
    auto type = cast<MemRefType>(operands.front().getType());
    if (!isOutside(operands.front()) || !type.isStrided() || type.getMemorySpace() ||
        !type.getElementType().isIntOrIndexOrFloat())
      return std::nullopt;
    auto written = access->getAttrOfType<AffineMapAttr>("map");
    AffineMap map = written ? written.getValue()
                            : AffineMap::getMultiDimIdentityMap(type.getRank(), type.getContext());
    Reference reference{operands.front(), {}};
    for (AffineExpr expr : map.getResults()) {
      MaybeIndex index = linear(map, expr, operands.drop_front());
      if (!index)
        return std::nullopt;
      reference.indices.push_back(*index);
    }
    return reference;
  }

  void noteElement(Value value, const Reference &reference) {
    elements_[value] = {reference, versions_[reference.buffer]};
  }

  /// Null if `value` is no element, or if that has been written since.
  const Reference *currentElement(Value value) {
    auto found = elements_.find(value);
    if (found == elements_.end())
      return nullptr;
    const auto &[reference, version] = found->second;
    return versions_[reference.buffer] == version ? &reference : nullptr;
  }

  bool trace(Value value, Assignment &assignment) {
    if (const Reference *reference = currentElement(value)) {
      assignment.reads.insert({value, *reference});
      return true;
    }
    if (isOutside(value) ||
        llvm::any_of(open_, [&](unsigned loop) { return program_.loops[loop].counter == value; }))
      return true;
    Operation *op = value.getDefiningOp();
    if (!op || !isSafeArithmetic(op))
      return false;
    if (!assignment.ops.contains(op) &&
        !llvm::all_of(op->getOperands(), [&](Value used) { return trace(used, assignment); }))
      return false;
    assignment.ops.insert(op);
    return true;
  }

  bool assign(const Reference &target, Value value) {
    if (const Reference *same = currentElement(value); same && *same == target)
      return target.isCarried(); // in memory, this may undo a store through another memref
    Assignment assignment{open_, target, value, {}, {}};
    if (!trace(value, assignment))
      return false;
    program_.assignments.push_back(std::move(assignment));
    ++versions_[target.buffer];
    return true;
  }

  /// An inner loop that goes on with an outer loop's value shares its array.
  Reference arrayFor(Value carried, Value start) {
    if (const Reference *outer = currentElement(start);
        outer && outer->isCarried() && isa<BlockArgument>(start) && start.hasOneUse() &&
        start.getParentBlock() == carried.getParentBlock()->getParentOp()->getBlock())
      return *outer;
    Reference array{carried, {}};
    for (unsigned loop : open_)
      array.indices.push_back({constant(0).offset, {{loop, constant(1).offset}}});
    return array;
  }

  bool readLoop(Operation *op) {
    std::optional<Loop> range = rangeOf(op);
    if (!range)
      return false;
    auto loop = cast<LoopLikeOpInterface>(op);
    SmallVector<Reference> arrays;
    for (auto [carried, start] : llvm::zip_equal(loop.getRegionIterArgs(), loop.getInits()))
      if (!carried.getType().isIntOrIndexOrFloat() ||
          !assign(arrays.emplace_back(arrayFor(carried, start)), start))
        return false;

    // What was read before the loop may be stale in its second iteration.
    op->walk([&](Operation *nested) { ++versions_[storedTo(nested)]; });
    for (auto [carried, array] : llvm::zip_equal(loop.getRegionIterArgs(), arrays)) {
      ++versions_[array.buffer];
      noteElement(carried, array);
    }
    open_.push_back(program_.loops.size());
    program_.loops.push_back(*range);
    Block &body = op->getRegion(0).front();
    if (!llvm::all_of(body.without_terminator(),
                      [&](Operation &nested) { return readOp(&nested); }))
      return false;
    for (auto [array, next, result] :
         llvm::zip_equal(arrays, body.getTerminator()->getOperands(), op->getResults())) {
      if (!assign(array, next))
        return false;
      noteElement(result, array);
    }
    open_.pop_back();
    return true;
  }

  bool readOp(Operation *op) {
    if (isa<affine::AffineForOp, scf::ForOp>(op))
      return readLoop(op);
    if (!storedTo(op) && !isa<affine::AffineLoadOp, memref::LoadOp>(op))
      return isHarmless(op);
    std::optional<Reference> reference = referenceOf(op);
    if (reference && storedTo(op))
      return assign(*reference, op->getOperand(0));
    if (reference)
      noteElement(op->getResult(0), *reference);
    return reference.has_value();
  }

  Operation *outermost_;
  LoopProgram program_;
  SmallVector<unsigned> open_;
  DenseMap<Value, Element> elements_;
  DenseMap<Value, int> versions_;
};

/// Whether two assignments meet at one element only within one iteration of the loops they share.
bool meetInOneIteration(const Assignment &writer, const Assignment &other, const Reference &used) {
  if (used.buffer != writer.target.buffer)
    return true;
  if (&writer == &other)
    return used == writer.target;
  return llvm::all_of(writer.loops, [&](unsigned loop) {
    return !llvm::is_contained(other.loops, loop) ||
           llvm::any_of(llvm::zip_equal(writer.target.indices, used.indices), [&](auto pair) {
             auto &[written, read] = pair;
             return written == read && written.steps.contains(loop);
           });
  });
}

/// Each loop needs an operand to give its size, and no array may outgrow what is computed from it.
bool fitsOneOp(const Assignment &assignment) {
  SetVector<unsigned> moving = assignment.target.loops();
  SetVector<unsigned> sized = moving;
  for (const auto &[value, read] : assignment.reads) {
    sized.insert_range(read.loops());
    if (read.isCarried() && !llvm::set_is_subset(read.loops(), moving))
      return false;
  }
  return sized.size() == assignment.loops.size();
}

} // namespace

bool Reference::isCarried() const { return !isa<MemRefType>(buffer.getType()); }

SetVector<unsigned> Reference::loops() const {
  SetVector<unsigned> all;
  for (const LinearIndex &index : indices)
    all.insert_range(llvm::make_first_range(index.steps));
  return all;
}

std::optional<LoopProgram> readLoopProgram(Operation *outermost) {
  outermost->walk([](LoopLikeOpInterface loop) {
    if (isa<affine::AffineForOp, scf::ForOp>(loop))
      moveLoopInvariantCode(
          loop.getLoopRegions(),
          [&](Value value, Region *) { return loop.isDefinedOutsideOfLoop(value); },
          [](Operation *op, Region *) { return isHarmless(op); },
          [&](Operation *op, Region *) { loop.moveOutOfLoop(op); });
  });
  return ProgramReader(outermost).read();
}

bool canDistribute(const LoopProgram &program) {
  for (const Assignment &writer : program.assignments)
    for (const Assignment &other : program.assignments)
      if (!meetInOneIteration(writer, other, other.target) ||
          !llvm::all_of(llvm::make_second_range(other.reads), [&](const Reference &read) {
            return meetInOneIteration(writer, other, read);
          }))
        return false;
  return llvm::all_of(program.assignments, fitsOneOp);
}

} // namespace rt::raising
