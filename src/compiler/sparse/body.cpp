#include "compiler/sparse/body.h"

#include "compiler/checks/divisions.h"
#include "compiler/dialect/rt_dialect.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace rt::sparse {
namespace {

const Fact kZero{.zero = true};
const Fact kMissing{.zero = true, .missing = true};

bool isSemiringOp(Operation *op) {
  return isa<sparse_tensor::UnaryOp, sparse_tensor::BinaryOp, sparse_tensor::ReduceOp,
             sparse_tensor::SelectOp>(op);
}

bool isZeroAttr(Attribute attribute) {
  if (auto parts = dyn_cast<ArrayAttr>(attribute))
    return llvm::all_of(parts, isZeroAttr);
  return matchPattern(attribute, m_Zero()) || matchPattern(attribute, m_AnyZeroFloat());
}

/// Those that folding does not show, or not for every type.
bool keepsZero(Operation *op) {
  return isa<math::AbsFOp, math::AbsIOp, math::SqrtOp, math::CbrtOp, math::SinOp, math::TanOp,
             math::TanhOp, math::SinhOp, math::AsinOp, math::AtanOp, math::AsinhOp, math::AtanhOp,
             math::ErfOp, math::ExpM1Op, math::Log1pOp, math::CeilOp, math::FloorOp, math::RoundOp,
             math::RoundEvenOp, math::TruncOp, complex::AbsOp, complex::NegOp, complex::ConjOp,
             complex::ReOp, complex::ImOp, complex::CreateOp, complex::SqrtOp, complex::SinOp,
             complex::TanOp, complex::TanhOp, complex::Expm1Op, complex::Log1pOp, complex::SignOp>(
      op);
}

bool hasLanes(Operation *op) {
  auto isScalar = [](Type type) { return type.isSignlessIntOrIndexOrFloat(); };
  if (!llvm::all_of(op->getOperandTypes(), isScalar) ||
      !llvm::all_of(op->getResultTypes(), isScalar))
    return false;
  if (checks::isIntegerDivision(op) || isa<math::IPowIOp>(op))
    return false;
  return isSemiringOp(op) ||
         isa<linalg::IndexOp, linalg::YieldOp, sparse_tensor::YieldOp, arith::ConstantOp>(op) ||
         (isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
          op->hasTrait<OpTrait::Vectorizable>());
}

Value yieldedBy(Block &block) { return block.getTerminator()->getOperand(0); }

} // namespace

Case::Case(linalg::GenericOp op, ArrayRef<Value> absent) : op_(op) {
  for (Value argument : absent)
    facts_[argument] = kZero;
  result_ = visit(*op.getBody());
}

Fact Case::factOf(Value value) const {
  if (auto found = facts_.find(value); found != facts_.end())
    return found->second;
  Attribute constant;
  if (!matchPattern(value, m_Constant(&constant)))
    return {.source = value};
  if (isa<IntegerAttr, FloatAttr>(constant))
    return {.constant = cast<TypedAttr>(constant), .zero = isZeroAttr(constant)};
  return {.source = value, .zero = isa<ComplexType>(value.getType()) && isZeroAttr(constant)};
}

Fact Case::visit(Block &block) {
  for (Operation &op : block.without_terminator()) {
    if (isa<ir::CheckOp>(op))
      checks_.push_back(&op);
    if (op.getNumResults() != 1 || op.hasTrait<OpTrait::ConstantLike>())
      continue;
    std::optional<Fact> fact = isSemiringOp(&op) ? visitSemiringOp(&op) : simplify(&op);
    if (fact)
      facts_[op.getResult(0)] = *fact;
  }
  return factOf(yieldedBy(block));
}

Fact Case::enter(Region &region, ArrayRef<Fact> arguments) {
  if (region.empty())
    return kMissing;
  for (auto [argument, fact] : llvm::zip_equal(region.getArguments(), arguments))
    facts_[argument] = fact;
  Fact result = visit(region.front());
  result.stored = true;
  return result;
}

std::optional<Fact> Case::visitSemiringOp(Operation *op) {
  Fact x = factOf(op->getOperand(0));
  if (auto unary = dyn_cast<sparse_tensor::UnaryOp>(op))
    return x.isAbsent() ? enter(unary.getAbsentRegion(), {}) : enter(unary.getPresentRegion(), x);
  if (auto select = dyn_cast<sparse_tensor::SelectOp>(op)) {
    if (x.isAbsent())
      return kMissing;
    enter(select.getRegion(), x);
    x.guard = yieldedBy(select.getRegion().front());
    return x;
  }

  Fact y = factOf(op->getOperand(1));
  if (x.isAbsent() && y.isAbsent())
    return kMissing;
  if (auto binary = dyn_cast<sparse_tensor::BinaryOp>(op)) {
    if (y.isAbsent())
      return binary.getLeftIdentity() ? x : enter(binary.getLeftRegion(), x);
    if (x.isAbsent())
      return binary.getRightIdentity() ? y : enter(binary.getRightRegion(), y);
    return enter(binary.getOverlapRegion(), {x, y});
  }
  if (x.isAbsent() || y.isAbsent())
    return x.isAbsent() ? y : x;
  Value otherwise = op->getOperand(x.guard ? 1 : 0);
  Value guard = x.guard ? std::exchange(x.guard, {}) : std::exchange(y.guard, {});
  Fact result = enter(op->getRegion(0), {x, y});
  if (guard)
    std::tie(result.guard, result.otherwise) = std::pair(guard, otherwise);
  return result;
}

/// An absent entry times or divided by anything is absent, even by an infinity or by zero.
std::optional<Fact> Case::simplify(Operation *op) const {
  if (op->getNumOperands() == 0 || op->getNumRegions() != 0)
    return std::nullopt;
  SmallVector<Fact, 3> facts =
      llvm::map_to_vector<3>(op->getOperands(), [&](Value operand) { return factOf(operand); });
  auto absent = [&](size_t operand) { return facts[operand].isAbsent(); };
  if (isa<arith::MulFOp, arith::MulIOp, arith::AndIOp, complex::MulOp>(op) &&
      (absent(0) || absent(1)))
    return kZero;
  if (isa<arith::DivFOp, arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
          arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp, complex::DivOp>(op) &&
      absent(0))
    return kZero;
  bool adds = isa<arith::AddFOp, arith::AddIOp, arith::OrIOp, arith::XOrIOp, complex::AddOp>(op);
  if ((adds || isa<arith::SubFOp, arith::SubIOp, complex::SubOp>(op)) && absent(1))
    return facts[0];
  if (adds && absent(0))
    return facts[1];
  if (isa<math::FmaOp>(op) && (absent(0) || absent(1)))
    return facts[2];
  if (isa<arith::SelectOp>(op) && absent(1) && absent(2))
    return kZero;
  if (keepsZero(op) && llvm::all_of(facts, std::mem_fn(&Fact::isAbsent)))
    return kZero;
  return fold(op);
}

std::optional<Fact> Case::fold(Operation *op) const {
  SmallVector<Attribute> constants;
  bool stored = false;
  for (Value operand : op->getOperands()) {
    Fact fact = factOf(operand);
    stored |= fact.stored;
    bool isPlainZero = fact.zero && !fact.constant && operand.getType().isIntOrIndexOrFloat();
    constants.push_back(fact.guard    ? TypedAttr()
                        : isPlainZero ? OpBuilder(op).getZeroAttr(operand.getType())
                                      : fact.constant);
  }
  if (llvm::none_of(constants, [](Attribute constant) { return constant; }))
    return std::nullopt;
  // Folding may change the op.
  OwningOpRef<Operation *> copy = op->clone();
  SmallVector<OpFoldResult> folded;
  if (failed(copy->fold(constants, folded)) || folded.size() != 1)
    return std::nullopt;
  if (auto value = dyn_cast<Value>(folded.front()))
    return value.getDefiningOp() == *copy ? std::nullopt : std::optional(factOf(value));
  auto constant = cast<Attribute>(folded.front());
  if (!isa<IntegerAttr, FloatAttr>(constant))
    return std::nullopt;
  return Fact{
      .constant = cast<TypedAttr>(constant), .zero = isZeroAttr(constant), .stored = stored};
}

/// Emits only what the result needs.
class CaseEmitter {
public:
  CaseEmitter(const Case &body, Emitter &emit, int64_t width, function_ref<Value(Value)> supply)
      : body_(body), op_(body.op_), emit_(emit), width_(width), supply_(supply) {}

  Value valueOf(Value value) {
    Fact fact = body_.factOf(value);
    Value plain = unguarded(fact, value.getType());
    if (!fact.guard)
      return plain;
    Value otherwise =
        fact.otherwise ? valueOf(fact.otherwise) : emit_.zero(value.getType(), width_);
    return arith::SelectOp::create(emit_, valueOf(fact.guard), plain, otherwise);
  }

  Value unguarded(const Fact &fact, Type type) {
    if (fact.constant)
      return emit_.constant(fact.constant, width_);
    if (!fact.source)
      return emit_.zero(type, width_);
    if (!emitted_.contains(fact.source)) {
      Operation *op = fact.source.getDefiningOp();
      if (op && op_->isProperAncestor(op) && !isa<linalg::IndexOp>(op))
        clone(op);
      else
        emitted_[fact.source] = supply_(fact.source);
    }
    return emitted_[fact.source];
  }

  void clone(Operation *op) {
    SetVector<Value> used(op->operand_begin(), op->operand_end());
    getUsedValuesDefinedAbove(op->getRegions(), used);
    IRMapping operands;
    for (Value value : used)
      operands.map(value, valueOf(value));
    Operation *copy = emit_.clone(*op, operands);
    for (auto [original, result] : llvm::zip_equal(op->getResults(), copy->getResults())) {
      result.setType(codegen::withWidth(result.getType(), width_));
      emitted_[original] = result;
    }
    // In lanes a sum goes in another order, and may overflow on its way.
    if (width_ > 1 && isa<arith::AddIOp, arith::MulIOp>(op))
      copy->setAttr("overflowFlags", emit_.getAttr<arith::IntegerOverflowFlagsAttr>(
                                         arith::IntegerOverflowFlags::none));
    if (isa<arith::MulFOp, arith::AddFOp, arith::SubFOp>(op) && !emit_.settings.strictFp &&
        !emit_.settings.reference && op_.getNumReductionLoops() > 0)
      copy->setAttr("fastmath",
                    emit_.getAttr<arith::FastMathFlagsAttr>(arith::FastMathFlags::contract));
  }

private:
  const Case &body_;
  linalg::GenericOp op_;
  Emitter &emit_;
  int64_t width_;
  function_ref<Value(Value)> supply_;
  DenseMap<Value, Value> emitted_;
};

Outcome Case::emit(Emitter &emit, int64_t width, function_ref<Value(Value)> supply) const {
  CaseEmitter emitter(*this, emit, width, supply);
  for (Operation *check : checks_)
    emitter.clone(check);
  linalg::GenericOp op = op_;
  return {emitter.unguarded(result_, yieldedBy(*op.getBody()).getType()),
          result_.guard ? emitter.valueOf(result_.guard) : Value()};
}

bool usesSemiring(linalg::GenericOp op) {
  auto check = [](Operation *nested) {
    return isSemiringOp(nested) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return op.getBody()->walk(check).wasInterrupted();
}

bool isSelfContained(linalg::GenericOp op) {
  auto isVisited = [&](Operation *nested) {
    Operation *parent = nested->getParentOp();
    return parent == op || isSemiringOp(parent);
  };
  auto check = [&](Operation *nested) -> WalkResult {
    if (isSemiringOp(nested) || isa<linalg::IndexOp, ir::CheckOp>(nested))
      return success(isVisited(nested));
    if (isa<tensor::ExtractOp, tensor::DimOp>(nested)) {
      Type source = nested->getOperand(0).getType();
      return success(isa<RankedTensorType>(source) && !isSparse(source));
    }
    return success(isMemoryEffectFree(nested) &&
                   llvm::none_of(nested->getOperandTypes(), llvm::IsaPred<ShapedType>) &&
                   llvm::none_of(nested->getResultTypes(), llvm::IsaPred<ShapedType>));
  };
  return !op.getBody()->walk(check).wasInterrupted();
}

int64_t widthOfBody(linalg::GenericOp op, const Settings &settings) {
  int64_t widest = 4;
  auto check = [&](Operation *nested) -> WalkResult {
    if (!hasLanes(nested))
      return failure();
    for (Type type : nested->getOperandTypes())
      widest = std::max(widest, codegen::bytesOf(type));
    return success();
  };
  if (op.getBody()->walk(check).wasInterrupted())
    return 1;
  return std::max<int64_t>(settings.cpu.vectorBytes / widest, 1);
}

Operation *combinerOf(linalg::GenericOp op, const Settings &settings) {
  Value running = op.getRegionOutputArgs().front(), next = yieldedBy(*op.getBody());
  if (auto reduce = next.getDefiningOp<sparse_tensor::ReduceOp>()) {
    if (!running.hasOneUse() || *running.user_begin() != reduce || running == reduce.getIdentity())
      return nullptr;
    running = reduce.getRegion().getArgument(running.use_begin()->getOperandNumber());
    next = yieldedBy(reduce.getRegion().front());
  }
  Operation *combiner = next.getDefiningOp();
  if (!running.hasOneUse() || *running.user_begin() != combiner ||
      !arith::getNeutralElement(combiner) ||
      (settings.strictFp && isa<arith::AddFOp, arith::MulFOp>(combiner)))
    return nullptr;
  return combiner;
}

Value identityOf(linalg::GenericOp op) {
  auto reduce = yieldedBy(*op.getBody()).getDefiningOp<sparse_tensor::ReduceOp>();
  if (!reduce)
    return {};
  Value identity = reduce.getIdentity();
  bool isOutside = !op.getRegion().isAncestor(identity.getParentRegion());
  return isOutside || matchPattern(identity, m_Constant()) ? identity : Value();
}

} // namespace rt::sparse
