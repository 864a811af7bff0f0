#pragma once

#include "compiler/device/launch_site.h"

namespace rt::device {

/// What keeps a kernel on the host.
struct Obstacle {
  mlir::Location loc;
  std::string what;

  static Obstacle at(mlir::Operation *op, const llvm::Twine &why);
};

struct KernelCopy {
  LaunchSite site;
  mlir::gpu::GPUFuncOp kernel;
  std::optional<Obstacle> obstacle;
};

/// Copies what launches run into one gpu.module, as kernels that call and allocate nothing. The
/// launches still do what they did, so that any of them can stay on the host.
class KernelCopier {
public:
  KernelCopier(mlir::ModuleOp host, mlir::gpu::GPUModuleOp kernels)
      : host_(host), symbols_(kernels) {}

  KernelCopy copy(mlir::gpu::LaunchOp launch);
  KernelCopy copy(mlir::gpu::LaunchFuncOp launch);

private:
  void adopt(KernelCopy &copy, mlir::Operation *origin, llvm::StringRef name);
  std::optional<Obstacle> inlineCalls(mlir::Region &body, mlir::Operation *origin);
  std::optional<Obstacle> copySymbols(mlir::Operation *user, mlir::Operation *origin);

  mlir::ModuleOp host_;
  mlir::SymbolTable symbols_;
  mlir::SymbolTableCollection origins_;
  llvm::DenseMap<mlir::Operation *, mlir::StringAttr> copiedSymbols_;
  llvm::SmallVector<mlir::Operation *> beingInlined_;
  int64_t count_ = 0;
};

} // namespace rt::device
