// rt-cpu: turns each kernel into tiled, vectorized, parallel loops.
//
//   linalg.matmul ins(%a, %b) outs(%c)    ==>    call @rt.contraction(%a, %b, %c)

#include "compiler/cpu/contraction.h"
#include "compiler/cpu/generator.h"
#include "compiler/cpu/packing.h"
#include "compiler/cpu/rows.h"
#include "compiler/cpu/small_contraction.h"
#include "compiler/graph/rewrites.h"
#include "compiler/raise/raise_loops.h"
#include "compiler/stages.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace rt::codegen::cpu {
namespace {

/// LLVM unrolls this many iterations of plain loops by itself.
constexpr int64_t kTinyIterations = 16;

bool isTiny(linalg::GenericOp op) {
  double iterations = 1;
  for (int64_t extent : op.getStaticLoopRanges())
    iterations *= ShapedType::isDynamic(extent) ? HUGE_VAL : static_cast<double>(extent);
  return !(iterations > kTinyIterations);
}

StringRef emitKernel(const KernelBody &body) {
  if (body.parts.size() > 1) {
    emitRowBlocks(body);
    return graph::reusesInputs(body.kernel.parts.front().root()) ? "attention" : "rows";
  }
  const Formula &formula = body.parts.front();
  SmallVector<linalg::GenericOp> ops = body.kernel.ops();
  if (auto borders = ops.front()->getAttrOfType<DenseI64ArrayAttr>(graph::kBordersAttr);
      borders && ops.size() == 1) {
    emitBorders(body.emit, formula, borders);
    return "borders";
  }
  std::optional<ContractionPlan> plan =
      planContraction(formula, body.emit.settings.cpu,
                      [&](unsigned access) { return body.isConstant(formula.bufferOf(access)); });
  if (!plan) {
    emitLoops(body.emit, formula, formula.nest(), Threading::Parallel);
    return body.kernel.parts.front().reduces() ? "reduction" : "map";
  }
  Pointer prepacked;
  if (plan->source == RightSource::Prepacked) {
    ConstantPacking packing(*plan);
    prepacked = body.packed(
        formula.bufferOf(plan->right),
        {*packedSizeOf(*plan).known(), std::bind_front(&ConstantPacking::pack, packing)});
  }
  emitSmallContractionOr(body.emit, formula, *plan, [&] {
    emitContraction(body.emit, formula, *plan, prepacked, Threading::Parallel);
  });
  return "contraction";
}

struct EmitCpuKernelsPass : PassWrapper<EmitCpuKernelsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(EmitCpuKernelsPass)
  StringRef getArgument() const override { return "rt-emit-cpu-kernels"; }

  void runOnOperation() override {
    if (!Settings::of(getOperation()).scheduled)
      raising::raiseLoops(getOperation());
    getOperation().walk([](ModuleOp module) {
      outlineKernels(module, generalizeHostOps(module, kTinyIterations + 1),
                     graph::Fusion::Attention, generatorFor);
    });
  }
};

} // namespace

const Generator *generatorFor(const graph::Kernel &kernel) {
  static constexpr Generator kGenerator{Addressing::RawPointers, emitKernel};
  return llvm::all_of(kernel.ops(), isTiny) ? nullptr : &kGenerator;
}

} // namespace rt::codegen::cpu

void rt::addCpuStage(OpPassManager &passes) {
  addBufferizeStep(passes);
  passes.addPass(std::make_unique<codegen::cpu::EmitCpuKernelsPass>());
}
