#include "compiler/codegen/index.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <cmath>

using namespace mlir;

namespace rt::codegen {
namespace {

constexpr double kGuessedSize = 192;

// Shapes too large to allocate still reach the generator, and must not overflow in it.
int64_t wrappingAdd(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

int64_t wrappingMul(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

} // namespace

Index::Index(ImplicitLocOpBuilder &builder, Value value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value)) {
    constant_ = *constant;
    return;
  }
  scale_ = 1;
  factors_ = {value};
  builder_ = &builder;
}

std::optional<int64_t> Index::known() const {
  return scale_ == 0 ? std::optional(constant_) : std::nullopt;
}

bool Index::hasFactorsOf(const Index &other) const {
  return std::is_permutation(factors_.begin(), factors_.end(), other.factors_.begin(),
                             other.factors_.end());
}

bool Index::sameAs(const Index &other) const {
  return constant_ == other.constant_ && scale_ == other.scale_ &&
         (scale_ == 0 || hasFactorsOf(other));
}

double Index::estimate() const {
  return std::abs(static_cast<double>(constant_)) +
         std::abs(static_cast<double>(scale_)) * std::pow(kGuessedSize, factors_.size());
}

Value Index::value(ImplicitLocOpBuilder &builder) const {
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, value);
  };
  if (known())
    return constant(constant_);
  Value result = factors_.front();
  for (Value factor : llvm::drop_begin(factors_))
    result = arith::MulIOp::create(builder, result, factor);
  if (scale_ != 1)
    result = arith::MulIOp::create(builder, result, constant(scale_));
  if (constant_ != 0)
    result = arith::AddIOp::create(builder, result, constant(constant_));
  return result;
}

template <typename Op>
Index Index::emit(const Index &a, const Index &b) {
  ImplicitLocOpBuilder &builder = a.builder_ ? *a.builder_ : *b.builder_;
  Value left = a.value(builder);
  Value right = b.value(builder);
  return {builder, Op::create(builder, left, right)};
}

Index operator+(const Index &a, const Index &b) {
  Index sum = a.known() ? b : a;
  if (!a.known() && !b.known()) {
    if (a.hasFactorsOf(b))
      sum.scale_ = wrappingAdd(a.scale_, b.scale_);
    else
      sum = Index::emit<arith::AddIOp>(a.variablePart(), b.variablePart());
  }
  sum.constant_ = wrappingAdd(a.constant_, b.constant_);
  return sum;
}

Index operator*(const Index &a, const Index &b) {
  if (a.known() || b.known()) {
    Index product = a.known() ? b : a;
    int64_t factor = a.known() ? a.constant_ : b.constant_;
    product.constant_ = wrappingMul(product.constant_, factor);
    product.scale_ = wrappingMul(product.scale_, factor);
    return product;
  }
  if (a.constant_ != 0 || b.constant_ != 0)
    return Index::emit<arith::MulIOp>(a, b);
  Index product = a * b.scale_;
  llvm::append_range(product.factors_, b.factors_);
  return product;
}

Index operator/(const Index &a, const Index &b) {
  if (b.is(1) || a.is(0))
    return a;
  if (a.known() && b.known())
    return b.is(0) ? 0 : a.constant_ / b.constant_;
  if (b.known() && b.constant_ > 0 && a.constant_ >= 0 && a.scale_ % b.constant_ == 0) {
    Index quotient = a;
    quotient.constant_ /= b.constant_;
    quotient.scale_ /= b.constant_;
    return quotient;
  }
  // Element checks leave index.divu in a kernel alone.
  return Index::emit<index::DivUOp>(a, b);
}

Index min(const Index &a, const Index &b) {
  if (a.variablePart().sameAs(b.variablePart()))
    return a.constant_ < b.constant_ ? a : b;
  return Index::emit<arith::MinSIOp>(a, b);
}

Index max(const Index &a, const Index &b) {
  if (a.variablePart().sameAs(b.variablePart()))
    return a.constant_ > b.constant_ ? a : b;
  return Index::emit<arith::MaxSIOp>(a, b);
}

} // namespace rt::codegen
