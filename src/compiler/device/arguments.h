// How a value gets from the host to a kernel: as parts that are i32, i64, f32, f64 or an address.
//
//   memref<?x4xf32>  ==>  its aligned pointer, and what its type leaves open: here one size
//   complex<f16>     ==>  i32, i32
#pragma once

#include "compiler/lower/emitter.h"

namespace rt::device {

/// `!llvm.ptr<1>`
mlir::Type deviceAddressType(mlir::MLIRContext *context);

bool canBePassed(mlir::Type type);
llvm::SmallVector<mlir::Type> partTypesOf(mlir::Type type);
/// On the host: the address of each part, as abi::Services::launch takes it.
llvm::SmallVector<mlir::Value> spillParts(lower::Emitter &emit, mlir::Value value);
/// In the kernel: the value again.
mlir::Value joinParts(lower::Emitter &emit, mlir::Type type, mlir::ValueRange parts);

} // namespace rt::device
