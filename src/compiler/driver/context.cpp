#include "compiler/driver/context.h"

#include "compiler/dialect/rt_dialect.h"
#include "compiler/driver/schedule_passes.h"
#include "compiler/driver/stage_passes.h"
#include "compiler/driver/versions/retired_ops.h"
#include "compiler/tm_tensor/passes.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"

#include <mutex>

using namespace mlir;

namespace rt {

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
  // The source line says more than a generic print of the op, which may hold a model's weights.
  context->printOpOnDiagnostic(false);
  return context;
}

} // namespace rt
