// Chooses the tiles of products and attentions: the largest that fit the registers and the
// workgroup memory, unless they would be mostly empty or leave cores idle. Nothing here emits code.
#pragma once

#include "compiler/gpu/tile_layout.h"

namespace rt::codegen::grid {

/// What all plans start from.
struct TileRequest {
  device::DeviceLimits limits;
  int64_t subgroupSize = 0;
  /// The matrix unit, if there is one for the operands.
  std::optional<Instruction> unit;
  int64_t sumBytes = 0;
  /// With a guess for what is not known.
  double batch = 1, rows = 1, columns = 1, depth = 1;
};

struct ContractionRequest : TileRequest {
  OperandShape left, right;
  /// The last slab may end after any step, so each is multiplied one step at a time.
  bool stepsSingly = false;
  /// The sums of each operand's elements are needed too.
  bool sumsOperands = false;
};

struct ContractionTiles {
  TileLayout product;
  /// There are two of each: one can be filled while the other is still being multiplied.
  SlabLayout left, right;

  int64_t slabBytes() const { return 2 * (left.bytes + right.bytes); }
};

ContractionTiles planContractionTiles(const ContractionRequest &request);

/// Its rows are the queries, its depth is theirs, and its columns are those of the values.
struct AttentionRequest : TileRequest {
  OperandShape queries, keys, values;
  double keyCount = 1;
  bool isDepthKnown = false;
};

/// Each subgroup has queries of its own, so the scores become weights without leaving it.
struct AttentionTiles {
  TileLayout scores, outputs;
  SlabLayout queries, keys, values;
  /// One slab holds the whole depth, so the queries are copied only once.
  bool keepsQueries = false;

  int64_t slabBytes() const { return queries.bytes + keys.bytes + values.bytes; }
};

AttentionTiles planAttentionTiles(const AttentionRequest &request);

} // namespace rt::codegen::grid
