// Builds the code that each rank runs: its place in a grid, and calls of artifact/mpi_calls.h.
#pragma once

#include "artifact/mpi_calls.h"
#include "compiler/checks/check_builder.h"
#include "runtime/types.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"

namespace rt::spmd {

using checks::Condition;
using checks::Index;
using checks::Term;

struct Range {
  Index offset;
  Index size;
};
using Box = llvm::SmallVector<Range>;

/// The ranks that differ from one rank only along some axes of a grid.
struct Group {
  struct Axis {
    Index size;
    Index stride;
    Index coordinate;
  };
  llvm::SmallVector<Axis> axes;
  Index size;
  /// The rank's row-major position among them.
  Index me;
};

/// A `shard.grid`, and where this rank is in it.
struct Grid {
  llvm::SmallVector<Group::Axis> axes;
  Index rank;
};

/// What the builders of one module have added to it.
struct Declarations {
  explicit Declarations(mlir::ModuleOp module) : symbols(module) {}

  mlir::SymbolTable symbols;
  llvm::DenseMap<std::pair<mlir::Attribute, mlir::Type>, mlir::Operation *> known;
};

/// Of a call: a number, or a buffer or tensor.
struct Argument {
  Argument(Index number) : value(number.value) {}
  Argument(Condition flag) : Argument(select(flag, 1, 0)) {}
  Argument(mlir::Value value, bool isWritten = false) : value(value), isWritten(isWritten) {}
  Argument(int64_t constant) : constant(constant) {}

  mlir::Value value;
  int64_t constant = 0;
  bool isWritten = false;
};

/// No op may be erased while it lives.
class RankBuilder : public checks::CheckBuilder {
public:
  /// `entry` is that of the function that it builds in.
  RankBuilder(Declarations &declarations, mlir::Block &entry)
      : CheckBuilder(declarations.symbols.getOp()->getContext()), declarations_(declarations),
        entry_(entry) {}

  Index call(llvm::StringRef prefix, llvm::StringRef name, llvm::ArrayRef<Argument> arguments);

  /// The first use checks it against the communicator, where the function starts.
  Grid grid(mlir::FlatSymbolRefAttr name);
  Group group(const Grid &grid, llvm::ArrayRef<int16_t> axes);
  /// The sum of `value` over all members, or over those before this rank.
  Index total(const Group &group, Index value);
  Index totalBefore(const Group &group, Index value);
  /// Member `me`'s share of `size` elements. The last members get one more, as in MLIR's
  /// shard.shard_shape.
  Range share(Index size, const Group &group);

  struct Move {
    mlir::Value from;
    llvm::SmallVector<Index> fromOffsets;
    Box to;
    abi::Cover cover = abi::Cover::Exact;
    std::optional<Condition> offers = std::nullopt;
    std::optional<Condition> wants = std::nullopt;
  };
  /// Gives the tensor for `move.to`.
  mlir::Value move(const Group &group, const Move &move);
  /// Gives a new tensor for a tensor, and a new buffer for a buffer.
  mlir::Value allReduce(const Group &group, mlir::Value input, rt_element_type type,
                        abi::Reduction reduction);
  void send(const Group &group, mlir::Value data, Index member);
  /// Gives a new tensor like `otherwise`, or fills that buffer.
  mlir::Value receive(const Group &group, mlir::Value otherwise, Index member);

  Box boxOf(mlir::Value shaped);
  /// Of a tensor or a buffer.
  mlir::Value slice(mlir::Value shaped, const Box &box);
  mlir::Value insertSlice(mlir::Value part, mlir::Value tensor, const Box &box);
  /// A tensor with the element type and the encoding of `like`.
  mlir::Value empty(mlir::Type like, const Box &box);
  /// A tensor or buffer of `element`, with `compute` of each element of `input`.
  mlir::Value map(mlir::Value input, mlir::Type element,
                  llvm::function_ref<mlir::Value(mlir::Value)> compute);
  /// Only changes which sizes are static.
  mlir::Value castTo(mlir::Value shaped, mlir::Type type);

private:
  mlir::Value place();
  mlir::Value list(llvm::ArrayRef<Index> numbers);
  mlir::Value describe(const Group &group);
  mlir::Value allocate(mlir::Type element, const Box &box);
  mlir::Value toTensor(mlir::Value buffer);

  Declarations &declarations_;
  mlir::Block &entry_;
  llvm::DenseMap<mlir::Attribute, Grid> grids_;
};

/// A constant where the number is one.
mlir::OpFoldResult folded(Index number);
llvm::SmallVector<Index> offsetsOf(const Box &box);
/// In bytes.
int64_t widthOf(mlir::Value shaped);
/// Reports an error at `op` unless the engine can reduce such elements in this way.
mlir::FailureOr<rt_element_type> reducibleType(mlir::Operation *op, mlir::Type element,
                                               abi::Reduction reduction);

} // namespace rt::spmd
