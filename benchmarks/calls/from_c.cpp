// The cost of calling a tiny function from C, beside stock MLIR's ExecutionEngine.
#include "runtime/runtime.hpp"

#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/ExecutionEngine/OptUtils.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"
#include "llvm/Support/TargetSelect.h"

#include <benchmark/benchmark.h>

#include <array>

namespace {

constexpr const char *kSource = R"(
func.func @add(%a: memref<4xf32>, %b: memref<4xf32>, %sum: memref<4xf32>)
    attributes {llvm.emit_c_interface} {
  linalg.add ins(%a, %b : memref<4xf32>, memref<4xf32>) outs(%sum : memref<4xf32>)
  return
})";

using Elements = std::array<float, 4>;

struct Buffer {
  explicit Buffer(Elements values) : elements(values) {}

  Elements elements;
  /// A descriptor, as MLIR lays it out.
  struct {
    float *allocated, *aligned;
    int64_t offset, size, stride;
  } descriptor{elements.data(), elements.data(), 0, 4, 1};
};

struct Operands {
  Buffer a{{1, 2, 3, 4}}, b{{10, 20, 30, 40}}, sum{{}};
};

/// `call` tells whether it succeeded.
template <typename Call>
void measure(benchmark::State &state, const Operands &operands, Call call) {
  if (!call() || operands.sum.elements != Elements{11, 22, 33, 44})
    return state.SkipWithError("the sum is wrong");
  for ([[maybe_unused]] auto iteration : state)
    benchmark::DoNotOptimize(call());
}

const rt_function *ourFunction() {
  static const libruntime::Module module = libruntime::Context().compile(kSource);
  return rt_module_function_at(module.get(), 0);
}

void checkedCall(benchmark::State &state) {
  Operands operands;
  std::array args{rt_memref_value(RT_F32, 1, &operands.a.descriptor),
                  rt_memref_value(RT_F32, 1, &operands.b.descriptor),
                  rt_memref_value(RT_F32, 1, &operands.sum.descriptor)};
  const rt_function *function = ourFunction();
  measure(state, operands, [&] {
    return rt_call(function, args.data(), args.size(), nullptr, 0, nullptr) == nullptr;
  });
}

void uncheckedCall(benchmark::State &state) {
  Operands operands;
  std::array<void *, 3> args{&operands.a.descriptor, &operands.b.descriptor,
                             &operands.sum.descriptor};
  rt_unchecked_entry entry = rt_function_unchecked_entry(ourFunction());
  rt_frame *frame = nullptr;
  libruntime::check(rt_frame_begin(ourFunction(), nullptr, &frame));
  measure(state, operands, [&] { return entry(frame, args.data(), nullptr) == RT_OK; });
  libruntime::check(rt_frame_end(frame));
}

std::unique_ptr<mlir::ExecutionEngine> stockEngine() {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  mlir::registerAllPasses();
  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  mlir::registerAllToLLVMIRTranslations(registry);
  mlir::MLIRContext context(registry);
  auto module = mlir::parseSourceString<mlir::ModuleOp>(kSource, &context);
  mlir::PassManager passes(&context);
  constexpr const char *kPasses =
      "convert-linalg-to-loops,convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts";
  if (!module || mlir::failed(mlir::parsePassPipeline(kPasses, passes)) ||
      mlir::failed(passes.run(*module)))
    return nullptr;
  auto optimize = mlir::makeOptimizingTransformer(3, 0, nullptr);
  mlir::ExecutionEngineOptions options;
  options.transformer = optimize;
  options.enablePerfNotificationListener = false;
  return llvm::cantFail(mlir::ExecutionEngine::create(*module, options));
}

void invokePacked(benchmark::State &state) {
  // Its destructor compiles, which fails once LLVM's own static objects are gone.
  static mlir::ExecutionEngine *const engine = stockEngine().release();
  Operands operands;
  std::array<void *, 3> descriptors{&operands.a.descriptor, &operands.b.descriptor,
                                    &operands.sum.descriptor};
  std::array<void *, 3> args{&descriptors[0], &descriptors[1], &descriptors[2]};
  measure(state, operands, [&] {
    return engine && !llvm::errorToBool(engine->invokePacked("_mlir_ciface_add", args));
  });
}

BENCHMARK(checkedCall)->Name("checked call");
BENCHMARK(uncheckedCall)->Name("unchecked call");
BENCHMARK(invokePacked)->Name("invokePacked");

} // namespace

BENCHMARK_MAIN();
