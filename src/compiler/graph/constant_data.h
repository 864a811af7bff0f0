// The bytes behind constants. A model's weights must not be held twice, so whatever makes one
// constant from another gives the first one's memory back.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"

#include <functional>
#include <optional>

namespace rt::graph {

/// On the top module: no copy of it shares its constants, so one that it has dropped is gone.
inline constexpr const char *kOwnsConstantsAttr = "rt.owns_constants";

/// The row-major bytes of a dense or resource constant of whole-byte integers or floats. Nothing
/// for a splat, and for a blob that is missing or too short.
std::optional<llvm::ArrayRef<char>> rawDataOf(mlir::Attribute constant);

/// Frees each constant after its last read, unless some op around `scope` still names it.
class ConstantReleaser {
public:
  /// `reads` has a constant once for each time that it will be read.
  ConstantReleaser(mlir::Operation *scope, llvm::ArrayRef<mlir::Attribute> reads);

  void finishRead(mlir::Attribute constant);

private:
  /// By the address of the data, which constants of several types may share.
  llvm::DenseMap<const char *, int64_t> readsLeft_;
};

/// Makes constants from constants. Their bytes are computed only at the end, when it is known which
/// of the sources are still needed.
class DerivedConstants {
public:
  using Fill = std::function<void(llvm::MutableArrayRef<char> bytes)>;

  /// `fill` may read `sources`, which may be earlier results. Nothing else may read the result
  /// before finish().
  mlir::DenseResourceElementsAttr make(mlir::ShapedType type,
                                       llvm::ArrayRef<mlir::Attribute> sources, Fill fill);
  /// To be called once the ops that named the sources to no end are erased.
  void finish(mlir::Operation *scope);

private:
  struct Job {
    llvm::MutableArrayRef<char> bytes;
    llvm::SmallVector<mlir::Attribute, 2> sources;
    Fill fill;
  };
  std::vector<Job> jobs_;
};

} // namespace rt::graph
