#include "compiler/driver/context.h"

#include "compiler/dialect/rt_dialect.h"
#include "compiler/driver/schedule_passes.h"
#include "compiler/driver/stage_passes.h"
#include "compiler/driver/versions/retired_ops.h"
#include "compiler/per_context.h"
#include "compiler/sparse/passes.h"
#include "compiler/tm_tensor/passes.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"

#include <atomic>
#include <mutex>

using namespace mlir;

namespace rt {
namespace {

/// A context never frees a type or an attribute. Each compile is charged its source, and a share
/// for what the passes make.
constexpr size_t kMaxServedBytes = size_t{4} << 20;
constexpr size_t kChargePerCompile = size_t{8} << 10;

struct Service {
  explicit Service(MLIRContext *) {}
  size_t servedBytes = 0;
};

/// Not under a lock, which a fork might copy while it is held.
std::atomic<MLIRContext *> spareContext = nullptr;

bool hasResources(MLIRContext *context) {
  bool found = false;
  DenseResourceElementsHandle::getManagerInterface(context).getBlobManager().getBlobMap(
      [&](const auto &entries) { found = !entries.empty(); });
  return found;
}

std::unique_ptr<MLIRContext> createContext() {
  static std::once_flag passesRegistered;
  std::call_once(passesRegistered, [] {
    registerAllPasses();
    registerStagePasses();
    registerSchedulePasses();
  });

  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerAllToLLVMIRTranslations(registry);
  registry.insert<ir::RtDialect>();
  tm_tensor::registerDialect(registry);

  auto context = std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  context->loadAllAvailableDialects();
  registerRetiredOps(*context);
  sparse::registerOps(*context);
  // The source line says more than a generic print of the op, which may hold a model's weights.
  context->printOpOnDiagnostic(false);
  return context;
}

} // namespace

std::unique_ptr<MLIRContext> takeContext() {
  std::unique_ptr<MLIRContext> context(spareContext.exchange(nullptr));
  return context ? std::move(context) : createContext();
}

void offerContext(std::unique_ptr<MLIRContext> context, size_t sourceBytes) {
  size_t &served = perContext<Service>(context.get()).servedBytes;
  served += sourceBytes + kChargePerCompile;
  if (served <= kMaxServedBytes && !hasResources(context.get()))
    context.reset(spareContext.exchange(context.release()));
}

} // namespace rt
