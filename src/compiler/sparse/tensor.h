// A sparse tensor taken apart into dense values.
#pragma once

#include "artifact/sparse_layout.h"
#include "compiler/sparse/passes.h"

#include "mlir/IR/Builders.h"

namespace rt::sparse {

using Builder = mlir::ImplicitLocOpBuilder;
using Sizes = llvm::SmallVector<mlir::OpFoldResult>;

struct Tensor {
  SparseEncoding encoding;
  Sizes sizes;
  /// Tensors of rank 1, as `fieldsOf` lists them.
  llvm::SmallVector<mlir::Value> fields;

  mlir::Value values() const { return fields.back(); }
  mlir::Type element() const;
  mlir::Value positions(size_t level) const;
  /// The array that holds the level's coordinates, and where in it the first one is.
  std::pair<mlir::Value, int64_t> coordinates(size_t level) const;
  mlir::OpFoldResult levelSize(Builder &builder, size_t level) const;
};

bool isSparse(mlir::Type type);
/// The rt_element_type of one that kernels can load and store; otherwise RT_TYPE_NONE.
rt_element_type elementCodeOf(mlir::Type element);
mlir::RankedTensorType fieldTypeOf(const SparseEncoding &encoding, SparseField field,
                                   mlir::Type element);

rt_sparse_level levelOf(rt_level_format format, int64_t dimension, uint32_t flags = 0);
/// Row-major, with no arrays but the values.
SparseEncoding denseEncoding(int64_t rank);
/// An array of coordinates for each dimension. `flags` go on every level.
SparseEncoding listEncoding(int64_t rank, uint32_t flags);

/// Of any ranked tensor. Those of a sparse one that is empty are had without taking it apart.
Sizes sizesOf(Builder &builder, mlir::Value tensor);
/// Whether the tensor has been given no element yet.
bool isUnset(mlir::Value tensor);
mlir::Value lengthOf(Builder &builder, mlir::Value array);
/// An array of unknown length from a dense tensor of any shape, and back.
mlir::Value flatten(Builder &builder, mlir::Value tensor);
mlir::Value unflatten(Builder &builder, mlir::Value array, const Sizes &sizes);
mlir::Value filled(Builder &builder, const Sizes &sizes, mlir::Value scalar);
mlir::Value zeroOf(Builder &builder, mlir::Type element);
mlir::Value castTo(Builder &builder, mlir::Value tensor, mlir::Type type);

// Until every op has been lowered, casts stand between a sparse value and its flat form.
llvm::SmallVector<mlir::Value> flatValuesOf(Builder &builder, mlir::Value value);
mlir::Value fromFlatValues(Builder &builder, mlir::Type type, mlir::ValueRange flat);
Tensor unpack(Builder &builder, mlir::Value value);
/// Converts the tensor, unless it has the type's encoding.
mlir::Value pack(Builder &builder, mlir::Type type, const Tensor &tensor);

// These call the engine.
Tensor convert(Builder &builder, const Tensor &tensor, const SparseEncoding &encoding,
               bool dropsZeros = false);
/// Ends the call with an error unless the arrays are what the encoding says.
void validate(Builder &builder, const Tensor &tensor);

} // namespace rt::sparse
