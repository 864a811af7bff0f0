// Groups neighbouring linalg ops on buffers into kernels. It knows nothing of the target.
#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace rt::graph {

/// One op of a fused group.
struct Member {
  mlir::linalg::GenericOp op;
  /// From the root's loops to this op's.
  mlir::AffineMap loops;

  /// From the root's loops to the operand's indices.
  mlir::AffineMap mapOf(mlir::OpOperand &operand) const;
};

/// Ops that run as one loop nest: a root, the elementwise ops that set its start values, and those
/// that go on from its results. All reach a written buffer at the same element, so values pass from
/// one to the next in registers.
struct FusedOps {
  llvm::SmallVector<Member> members;
  unsigned rootPosition = 0;

  mlir::linalg::GenericOp root() const { return members[rootPosition].op; }
  /// Whether the root has a loop that stays on one element of its results.
  bool reduces() const;
};

/// Loop nests that run one after another on a block of rows while it is in the cache. The rows are
/// the first dimensions of every buffer that one of them writes and another uses.
struct Kernel {
  llvm::SmallVector<FusedOps, 1> parts;
  /// If there are several parts, the loops with which each walks the rows.
  llvm::SmallVector<llvm::SmallVector<unsigned>, 1> rowLoops = {};

  llvm::SmallVector<mlir::linalg::GenericOp> ops() const;
  /// The buffers that it writes, and all that it uses.
  llvm::SetVector<mlir::Value> written() const;
  llvm::SetVector<mlir::Value> buffers() const;
  /// The buffers that one part writes and another uses.
  llvm::SetVector<mlir::Value> passed() const;
  /// Whether `buffer` is a temporary that nothing else uses.
  bool owns(mlir::Value buffer) const;
};

enum class Fusion : uint8_t {
  None,
  Rows,
  /// Also the two products around a softmax.
  Attention,
  /// The same, but only where the softmax may be online.
  OnlineAttention,
};

/// The kernels of a block, in order. Each may run in the place of its last op, provided that its
/// `possibleOverlaps` do not occur. An op in no kernel is left to plain loops.
llvm::SmallVector<Kernel, 0> formKernels(mlir::Block &block, Fusion fusion);

/// Whether kernels can load and store elements of this type.
bool isPlainElement(mlir::Type type);

/// `constant + sum(coefficients[i] * loop i)`
struct LinearForm {
  llvm::SmallVector<int64_t> coefficients;
  int64_t constant = 0;
};
std::optional<LinearForm> linearForm(mlir::AffineExpr expr, unsigned loopCount);

/// Whether an op with a reduction reads two inputs, each of them more than once.
bool reusesInputs(mlir::linalg::GenericOp op);

} // namespace rt::graph
