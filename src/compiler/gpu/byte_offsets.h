// Matrix units are given signed bytes only. An unsigned byte with its top bit flipped is a signed
// one, less 128, and a zero point is another such offset. Modulo 2^32, for K terms:
//
//   sum((a + p) * (b + q)) = sum(a * b) + q * sum(a) + p * sum(b) + K * p * q
#pragma once

#include "compiler/gpu/tile_product.h"
#include "compiler/graph/products.h"

namespace rt::codegen::grid {

/// The sums of a tile of bytes. Those of each operand follow them if the other has an offset.
class ByteOffsets {
public:
  ByteOffsets(Emitter &emit, const TileLayout &tile, const graph::ProductFactor &left,
              const graph::ProductFactor &right)
      : emit_(emit), tile_(tile), left_(left), right_(right) {}

  static bool isNeededFor(const graph::ProductFactor &factor) {
    return factor.isUnsigned || factor.hasZeroPoint;
  }
  /// The stored byte that the unit sees as zero.
  static uint8_t paddingFor(const graph::ProductFactor &factor) {
    return factor.isUnsigned ? 0x80 : 0;
  }

  Values start() const;
  void multiply(Fragments lefts, Fragments rights, Values &sums) const;
  /// The sums, in `type`, of `terms` products as `written` computes them from stored bytes.
  Values finish(const Values &sums, const Index &terms, mlir::Type type, MultiplyAdd written) const;

private:
  int64_t leftSums() const;
  int64_t rightSums() const;

  Emitter &emit_;
  const TileLayout &tile_;
  graph::ProductFactor left_, right_;
};

} // namespace rt::codegen::grid
