// The ways in which the memory plan provides and frees buffers.
#pragma once

#include "compiler/memory/lifetimes.h"

#include <optional>

namespace rt {

/// A buffer of a known size, of which one instance is alive at a time.
struct StaticBuffer {
  mlir::Operation *allocation;
  int64_t bytes;
  int64_t alignment;
  Span span;
};

/// Describes an allocation whose size is known and reasonable.
std::optional<StaticBuffer> describeStatic(mlir::Operation *allocation);

struct ArenaLayout {
  llvm::SmallVector<int64_t> offsets;
  int64_t bytes = 0;
  int64_t alignment = 1;
};

/// Gives buffers that are alive at the same time separate bytes.
ArenaLayout layOutArena(llvm::ArrayRef<StaticBuffer> buffers);

/// Allocates an arena for the buffers in `task` and frees it again. Returns a view for each, made
/// just before its allocation.
llvm::SmallVector<mlir::Value> emitArena(mlir::Region &task, llvm::ArrayRef<StaticBuffer> buffers,
                                         const Lifetimes &lifetimes);

/// Frees the buffers that `owners` allocate, once none of `holders` needs them.
struct Pool {
  llvm::SmallVector<Carrier *> owners;
  /// The owners and all carriers of their task that they reach.
  llvm::SetVector<Carrier *> holders;
};
void emitPool(mlir::Region &task, const Pool &pool, const Lifetimes &lifetimes);

} // namespace rt
