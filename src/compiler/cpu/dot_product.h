#pragma once

#include "compiler/codegen/formula.h"

namespace rt::codegen::cpu {

/// An instruction that adds, to each 32-bit lane, the products of a group of narrow elements.
class DotProduct {
public:
  /// The instruction for a root that sums the products of `left` and its other input, if any.
  static std::optional<DotProduct> match(const Formula &formula, unsigned left,
                                         const CpuModel &cpu);

  int64_t group() const { return kind_ == Kind::Bytes ? 4 : 2; }
  bool widens() const { return kind_ == Kind::Words; }
  /// VNNI multiplies an unsigned byte by a signed one. Where both are of one kind, `left` moves by
  /// 128, and the sums are too large by what a row of zeros gives.
  bool shiftsLeft() const { return kind_ == Kind::Bytes && leftUnsigned_ == rightUnsigned_; }

  /// Moves a vector of bytes, or of groups of them.
  static mlir::Value shift(Emitter &emit, mlir::Value bytes);

  /// Repeats one group for each of `lanes`.
  mlir::Value prepareLeft(Emitter &emit, mlir::Value group, int64_t lanes, bool isShifted) const;
  mlir::Value prepareRight(Emitter &emit, mlir::Value groups) const;
  mlir::Value accumulate(Emitter &emit, mlir::Value sums, mlir::Value left,
                         mlir::Value right) const;

private:
  enum class Kind : uint8_t { Bytes, Words, BFloats };

  DotProduct(Kind kind, bool leftUnsigned, bool rightUnsigned)
      : kind_(kind), leftUnsigned_(leftUnsigned), rightUnsigned_(rightUnsigned) {}
  mlir::Value widen(Emitter &emit, mlir::Value elements, bool isUnsigned) const;

  Kind kind_;
  bool leftUnsigned_;
  bool rightUnsigned_;
};

} // namespace rt::codegen::cpu
