// A compiler that links its own MLIR. Its pass lowers its own op, and libruntime does the rest.
#include <mlir/Bytecode/BytecodeWriter.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Parser/Parser.h>
#include <mlir/Pass/Pass.h>
#include <mlir/Pass/PassManager.h>
#include <runtime/runtime.hpp>

#include <array>
#include <iostream>

namespace {

constexpr const char *kSource = R"(
func.func @activate(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = "host.leaky_relu"(%x) {slope = 0.25 : f32} : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
})";

/// host.leaky_relu(x) becomes max(x, slope * x).
struct LowerLeakyRelu : mlir::PassWrapper<LowerLeakyRelu, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerLeakyRelu)

  void runOnOperation() override {
    getOperation().walk([](mlir::Operation *op) {
      if (op->getName().getStringRef() != "host.leaky_relu")
        return;
      mlir::OpBuilder builder(op);
      mlir::Location location = op->getLoc();
      mlir::Value x = op->getOperand(0);
      auto slopes = mlir::DenseElementsAttr::get(mlir::cast<mlir::ShapedType>(x.getType()),
                                                 op->getAttr("slope"));
      mlir::Value slope = mlir::arith::ConstantOp::create(builder, location, slopes);
      mlir::Value scaled = mlir::arith::MulFOp::create(builder, location, x, slope);
      op->replaceAllUsesWith(mlir::arith::MaximumFOp::create(builder, location, x, scaled));
      op->erase();
    });
  }
};

std::string lowerToBytecode() {
  mlir::MLIRContext context;
  context.loadDialect<mlir::arith::ArithDialect, mlir::func::FuncDialect>();
  context.allowUnregisteredDialects(); // a real host would define its dialect
  auto module = mlir::parseSourceString<mlir::ModuleOp>(kSource, &context);
  mlir::PassManager passes(&context);
  passes.addPass(std::make_unique<LowerLeakyRelu>());
  if (!module || mlir::failed(passes.run(*module)))
    throw std::runtime_error("the program cannot be lowered");

  // Up to version 4, bytecode names each attribute, so the two MLIRs need not be one release.
  mlir::BytecodeWriterConfig config;
  config.setDesiredBytecodeVersion(4);
  std::string bytecode;
  llvm::raw_string_ostream stream(bytecode);
  if (mlir::failed(mlir::writeBytecodeToFile(*module, stream, config)))
    throw std::runtime_error("the bytecode cannot be written");
  return bytecode;
}

} // namespace

int main() {
  try {
    // Even in the same process, the two copies of MLIR do not meet.
    libruntime::Context context(libruntime::Options{{"isolation", "none"}});
    libruntime::Function activate = context.compile(lowerToBytecode())["activate"];

    const std::array<float, 4> x{-8, -1, 0, 3};
    auto results = activate(libruntime::Value::view(x.data(), {4}));
    for (size_t i = 0; i < x.size(); ++i)
      std::cout << x[i] << " -> " << results[0].data<float>()[i] << '\n';
  } catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
