// Copies an operand of a contraction into panels: [panel][depth...][column in the panel]. With
// groups, neighbours in the innermost depth loop lie side by side in each column, and zeros fill
// the last group.
#pragma once

#include "compiler/cpu/contraction_plan.h"

namespace rt::codegen::cpu {

struct Panels {
  Pointer start;
  int64_t width;
  Index stride; // from one panel to the next
  int64_t group = 1;
};

/// The strides that walk `loops` of `nest` in row-major order, in steps of `unit`.
llvm::SmallVector<Index> denseStrides(const LoopNest &nest, llvm::ArrayRef<unsigned> loops,
                                      Index unit);

/// Emits the copy of `access` over the `depth` loops and the `column` loop of `nest`.
void emitPacking(Emitter &emit, const LoopNest &nest, unsigned access,
                 llvm::ArrayRef<unsigned> depth, unsigned column, const Panels &panels);

/// The elements in all panels of a plan's right operand, and the loops that put them there.
Index packedSizeOf(const ContractionPlan &plan);
void emitPackingOfAll(Emitter &emit, const ContractionPlan &plan, const Pointer &packed);

/// How to pack a constant at compile time: the panels of each batch, one after another.
class ConstantPacking {
public:
  explicit ConstantPacking(const ContractionPlan &plan);

  void pack(llvm::ArrayRef<char> source, llvm::MutableArrayRef<char> packed) const;

private:
  struct Walk {
    int64_t extent;
    int64_t stride;
  };
  static llvm::SmallVector<int64_t> offsetsOf(llvm::ArrayRef<Walk> walks);
  template <typename Element>
  void packAs(llvm::ArrayRef<char> source, char *packed) const;

  llvm::SmallVector<Walk> batch_;
  llvm::SmallVector<Walk> depth_;
  Walk column_{};
  int64_t offset_;
  int64_t width_;
  int64_t group_;
  int64_t elementBytes_;
};

} // namespace rt::codegen::cpu
