#include "compiler/checks/check_builder.h"

#include "compiler/dialect/rt_dialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;

namespace rt::checks {
namespace {

using Predicate = index::IndexCmpPredicate;

/// The index dialect's own folders give up on any number that needs more than 32 bits.
template <typename OpT, typename Fold>
Index binary(Index a, Index b, Fold fold) {
  if (a.constant() && b.constant())
    return a.builder->index(static_cast<int64_t>(fold(*a.constant(), *b.constant())));
  return {a.builder, a.builder->createOrFold<OpT>(a.value, b.value)};
}

Condition compare(Predicate predicate, Index a, Index b) {
  return {a.builder, index::CmpOp::create(*a.builder, predicate, a.value, b.value)};
}

/// Constants are compared directly, since their difference may overflow.
Condition ordered(Index low, Index high, bool strictly) {
  CheckBuilder &checks = *low.builder;
  if (low.constant() && high.constant())
    return checks.boolean(strictly ? low.constant() < high.constant()
                                   : low.constant() <= high.constant());
  if (checks.provesGap(high, low, strictly ? 1 : 0))
    return checks.boolean(true);
  return compare(strictly ? Predicate::SLT : Predicate::SLE, low, high);
}

} // namespace

std::optional<int64_t> Index::constant() const { return getConstantIntValue(value); }
bool Condition::isTrue() const { return matchPattern(value, m_One()); }
bool Condition::isFalse() const { return matchPattern(value, m_Zero()); }

CheckBuilder::CheckBuilder(MLIRContext *context)
    : ImplicitLocOpBuilder(UnknownLoc::get(context), context),
      prover([this](Value shaped, int64_t dim) { return sizeOf(shaped, dim).value; }) {
  setListener(this);
}

CheckBuilder::~CheckBuilder() {
  for (Operation *op : llvm::reverse(built))
    if (isOpTriviallyDead(op))
      op->erase();
}

void CheckBuilder::notifyOperationInserted(Operation *op, InsertPoint) {
  if (op->getNumRegions() == 0)
    built.push_back(op);
}

void CheckBuilder::guard(Operation *op) {
  guardedName = op->getName().getStringRef();
  setLoc(op->getLoc());
  bool isWrapped = isa<vector::MaskOp, scf::InParallelOp>(op->getParentOp());
  setInsertionPoint(isWrapped ? op->getParentOp() : op);
}

void CheckBuilder::require(Condition condition, const Twine &message, ArrayRef<Index> values) {
  if (!condition.isTrue())
    ir::CheckOp::create(*this, condition.value, getStringAttr(message),
                        llvm::map_to_vector(values, [](Index x) { return x.value; }));
}

void CheckBuilder::requireOfOp(Condition condition, const Twine &message, ArrayRef<Index> values) {
  require(condition, guardedName + ": " + message, values);
}

Index CheckBuilder::index(int64_t number) {
  return {this, arith::ConstantIndexOp::create(*this, number)};
}

Index CheckBuilder::index(OpFoldResult value) {
  if (isa<Attribute>(value))
    return index(*getConstantIntValue(value));
  auto integer = cast<Value>(value);
  if (!integer.getType().isIndex())
    integer = createOrFold<arith::IndexCastOp>(getIndexType(), integer);
  return {this, integer};
}

SmallVector<Index> CheckBuilder::indices(ArrayRef<OpFoldResult> values) {
  return llvm::map_to_vector(values, [&](OpFoldResult value) { return index(value); });
}

Condition CheckBuilder::boolean(bool holds) {
  return {this, arith::ConstantOp::create(*this, getBoolAttr(holds))};
}

Index CheckBuilder::reduce(Index count, Index initial, function_ref<Index(Index, Index)> step) {
  constexpr int64_t kMostInLine = 64;
  if (std::optional<int64_t> known = count.constant(); known && *known <= kMostInLine) {
    for (int64_t i = 0; i < *known; ++i)
      initial = step(initial, index(i));
    return initial;
  }
  auto loop = scf::ForOp::create(*this, index(0).value, count.value, index(1).value, initial.value);
  InsertionGuard restore(*this);
  setInsertionPointToStart(loop.getBody());
  Index total = step({this, loop.getRegionIterArg(0)}, {this, loop.getInductionVar()});
  scf::YieldOp::create(*this, total.value);
  return {this, loop.getResult(0)};
}

void CheckBuilder::forEach(Index count, function_ref<void(Index)> body) {
  reduce(count, count, [&](Index unchanged, Index i) {
    body(i);
    return unchanged;
  });
}

bool CheckBuilder::noteEqual(Index a, Index b) {
  Block *block = getInsertionBlock();
  return equalities.contains({block, b.value, a.value}) ||
         !equalities.insert({block, a.value, b.value}).second;
}

Index operator+(Index a, Term b) {
  return binary<index::AddOp>(a, b.in(a.builder), std::plus<uint64_t>());
}

Index operator-(Index a, Term b) {
  return binary<index::SubOp>(a, b.in(a.builder), std::minus<uint64_t>());
}

Index operator*(Index a, Term b) {
  return binary<index::MulOp>(a, b.in(a.builder), std::multiplies<uint64_t>());
}

Index floorDiv(Index a, Term b) {
  return binary<index::FloorDivSOp>(a, b.in(a.builder), [](int64_t dividend, int64_t divisor) {
    return llvm::divideFloorSigned(dividend, divisor);
  });
}

Index min(Index a, Term b) {
  return binary<index::MinSOp>(a, b.in(a.builder),
                               [](int64_t x, int64_t y) { return std::min(x, y); });
}

Index max(Index a, Term b) {
  return binary<index::MaxSOp>(a, b.in(a.builder),
                               [](int64_t x, int64_t y) { return std::max(x, y); });
}

Index countProduct(Index a, Term factor) {
  CheckBuilder &checks = *a.builder;
  Index b = factor.in(&checks);
  if (a.constant())
    std::swap(a, b);
  if (std::optional<int64_t> known = b.constant()) {
    int64_t largest = *known > 0 ? INT64_MAX / *known : INT64_MAX;
    Condition fits = *known <= 1 ? b >= 0 : a <= largest;
    return select((a >= 0) & fits, a * b, -1);
  }
  auto product = arith::MulUIExtendedOp::create(checks, a.value, b.value);
  Index low{&checks, product.getLow()}, high{&checks, product.getHigh()};
  return select((a >= 0) & (b >= 0) & equal(high, 0) & (low >= 0), low, -1);
}

Index countProduct(CheckBuilder &checks, ArrayRef<Index> counts) {
  Index product = checks.index(1);
  for (Index count : counts)
    product = countProduct(product, count);
  return product;
}

Index select(Condition condition, Term ifTrue, Term ifFalse) {
  CheckBuilder *checks = condition.builder;
  return {checks, checks->createOrFold<arith::SelectOp>(condition.value, ifTrue.in(checks).value,
                                                        ifFalse.in(checks).value)};
}

Condition operator<(Index a, Term b) { return ordered(a, b.in(a.builder), /*strictly=*/true); }
Condition operator<=(Index a, Term b) { return ordered(a, b.in(a.builder), /*strictly=*/false); }
Condition operator>(Index a, Term b) { return b.in(a.builder) < a; }
Condition operator>=(Index a, Term b) { return b.in(a.builder) <= a; }

Condition equal(Index a, Term other) {
  CheckBuilder &checks = *a.builder;
  Index b = other.in(&checks);
  if (a.constant() && b.constant())
    return checks.boolean(a.constant() == b.constant());
  if (checks.provesGap(a, b, 0) && checks.provesGap(b, a, 0))
    return checks.boolean(true);
  return compare(Predicate::EQ, a, b);
}

Condition within(Index index, Term limit) {
  Index size = limit.in(index.builder);
  Condition proved = (index >= 0) & (index < size);
  return proved.isTrue() || proved.isFalse() ? proved : compare(Predicate::ULT, index, size);
}

Condition operator&(Condition a, Condition b) {
  if (a.isTrue() || b.isFalse())
    return b;
  if (b.isTrue() || a.isFalse())
    return a;
  return {a.builder, arith::AndIOp::create(*a.builder, a.value, b.value)};
}

Condition operator|(Condition a, Condition b) {
  if (a.isTrue() || b.isFalse())
    return a;
  if (b.isTrue() || a.isFalse())
    return b;
  return {a.builder, arith::OrIOp::create(*a.builder, a.value, b.value)};
}

Condition isEmpty(CheckBuilder &checks, ArrayRef<Index> sizes) {
  Condition empty = checks.boolean(false);
  for (Index size : sizes)
    empty = empty | equal(size, 0);
  return empty;
}

} // namespace rt::checks
