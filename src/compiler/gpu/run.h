#pragma once

#include "compiler/codegen/emitter.h"

namespace rt::codegen::grid {

/// Neighbouring elements that one access moves. Several stay packed in 32-bit words, since each
/// would take a register of its own.
struct Run {
  /// Unless `isAligned`, the address need only be that of an element.
  static Run load(Emitter &emit, const Pointer &from, int64_t length, bool isAligned = true);
  /// Every element has these bits.
  static Run filled(Emitter &emit, mlir::Type element, int64_t length, uint64_t bits);

  void store(Emitter &emit, const Pointer &to) const;
  mlir::Value at(Emitter &emit, int64_t position) const;

  mlir::Type element;
  int64_t length;
  /// The words, or the one element itself.
  Values parts;
};

/// The bits of elements, as whole words. The first is lowest.
Values packWords(Emitter &emit, llvm::ArrayRef<mlir::Value> elements);

} // namespace rt::codegen::grid
