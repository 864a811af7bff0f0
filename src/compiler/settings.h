#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <cstdint>

namespace rt {

/// What the code generator needs to know of a CPU.
struct CpuModel {
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  bool hasFma = false;
  /// A load under a mask costs no more than a whole one.
  bool hasMasks = false;
  /// x86's dot products within a lane: of 16-bit integers, of bytes (VNNI) and of bf16.
  bool hasWordDot = false;
  bool hasByteDot = false;
  bool hasBf16Dot = false;
  int64_t l1Bytes = int64_t{32} << 10;
  int64_t l2Bytes = int64_t{512} << 10;
};

/// A compile's options as passes see them. They ride on the top module as an attribute, so that our
/// stages are plain names in a textual pipeline.
struct Settings {
  CpuModel cpu;
  bool strictFp = false;
  bool checks = true;
  /// The `reference` pipeline: loops in order, math by libm.
  bool reference = false;
  /// A schedule has been applied, so the loops in the module may be its work.
  bool scheduled = false;
  /// The GPU's; where its kernels run on the CPU, the one that they see.
  int64_t subgroupSize = 32;

  /// The settings of the outermost module around `op`, or the defaults.
  static Settings of(mlir::Operation *op);
  void attachTo(mlir::ModuleOp module) const;
};

} // namespace rt
