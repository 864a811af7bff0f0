#pragma once

#include "mlir/IR/Builders.h"

#include <optional>

namespace rt::codegen {

/// A size, stride or position in a kernel: `constant + scale * factor * factor...`.
///
/// Arithmetic on it folds what is known and emits ops for the rest, so one generator serves static
/// and dynamic shapes. Products stay symbolic, which shows that two loops are contiguous even when
/// their sizes are not known.
class Index {
public:
  Index(int64_t constant = 0) : constant_(constant) {}
  Index(mlir::ImplicitLocOpBuilder &builder, mlir::Value value);

  std::optional<int64_t> known() const;
  bool is(int64_t value) const { return known() == value; }
  /// True only if the two are certainly equal.
  bool sameAs(const Index &other) const;
  /// The magnitude, with a guess for each unknown factor. For heuristics only.
  double estimate() const;

  int64_t constantPart() const { return constant_; }
  Index variablePart() const { return *this - constant_; }
  mlir::Value value(mlir::ImplicitLocOpBuilder &builder) const;

  friend Index operator+(const Index &a, const Index &b);
  friend Index operator-(const Index &a, const Index &b) { return a + b * -1; }
  friend Index operator*(const Index &a, const Index &b);
  /// Division takes a dividend that is not negative and a positive divisor.
  friend Index operator/(const Index &a, const Index &b);
  friend Index operator%(const Index &a, const Index &b) { return a - a / b * b; }
  friend Index min(const Index &a, const Index &b);
  friend Index max(const Index &a, const Index &b);

private:
  template <typename Op>
  static Index emit(const Index &a, const Index &b);
  bool hasFactorsOf(const Index &other) const;

  int64_t constant_ = 0;
  int64_t scale_ = 0;
  llvm::SmallVector<mlir::Value, 2> factors_;
  mlir::ImplicitLocOpBuilder *builder_ = nullptr;
};

Index min(const Index &a, const Index &b);
Index max(const Index &a, const Index &b);
inline Index ceilDiv(const Index &a, const Index &b) { return (a + b - 1) / b; }
inline Index roundUp(const Index &a, const Index &b) { return ceilDiv(a, b) * b; }

} // namespace rt::codegen
