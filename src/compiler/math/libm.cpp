#include "compiler/math/libm.h"

#include "compiler/math/double_functions.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"

using namespace mlir;

namespace rt::numerics {
namespace {

SmallVector<Expr, 4> widened(ArrayRef<Expr> operands) {
  return llvm::map_to_vector<4>(operands, [](Expr x) { return x.toF64(); });
}

Value emitCall(StringRef name, Type result, ArrayRef<Expr> operands) {
  auto arguments = llvm::map_to_vector(operands, [](Expr x) { return x.toF64().value(); });
  return LLVM::CallOp::create(operands.front().builder(), result, (kLibmPrefix + name).str(),
                              arguments)
      .getResult();
}

} // namespace

bool lacksLibm(ExprBuilder &builder) {
  return builder.getBlock()->getParent()->getParentOfType<ModuleOp>()->hasAttr(kWithoutLibmAttr);
}

Expr callLibm(StringRef name, ArrayRef<Expr> operands) {
  return piecewise(operands, /*rank=*/0, [&](ArrayRef<Expr> lane) {
    ExprBuilder &builder = lane.front().builder();
    if (lacksLibm(builder))
      return f64::realFunction(name, widened(lane)).to(lane.front().type());
    return Expr(builder, emitCall(name, builder.getF64Type(), lane)).to(lane.front().type());
  });
}

std::pair<Expr, Expr> callComplexLibm(StringRef name, ArrayRef<Expr> operands) {
  ExprBuilder &builder = operands.front().builder();
  if (lacksLibm(builder))
    return f64::complexFunction(name, widened(operands));
  // On x86-64 and AArch64 a `double complex` travels as two doubles do.
  Type f64 = builder.getF64Type();
  Value parts =
      emitCall(name, LLVM::LLVMStructType::getLiteral(builder.getContext(), {f64, f64}), operands);
  auto part = [&](int64_t index) {
    return Expr(builder, LLVM::ExtractValueOp::create(builder, parts, index));
  };
  return {part(0), part(1)};
}

void declareLibmFunctions(Operation *symbolTable) {
  llvm::MapVector<StringRef, LLVM::LLVMFunctionType> called;
  symbolTable->walk([&](LLVM::CallOp call) {
    std::optional<StringRef> name = call.getCallee();
    if (name && name->starts_with(kLibmPrefix) &&
        SymbolTable::getNearestSymbolTable(call) == symbolTable)
      called.try_emplace(*name, call.getCalleeFunctionType());
  });
  auto builder = OpBuilder::atBlockBegin(&symbolTable->getRegion(0).front());
  for (auto [name, type] : called) {
    if (SymbolTable::lookupSymbolIn(symbolTable, name))
      continue;
    auto function = LLVM::LLVMFuncOp::create(builder, builder.getUnknownLoc(), name, type);
    // Nothing reads errno, so LLVM may move, merge and drop these calls.
    constexpr auto kNone = LLVM::ModRefInfo::NoModRef;
    function.setMemoryEffectsAttr(
        builder.getAttr<LLVM::MemoryEffectsAttr>(kNone, kNone, kNone, kNone, kNone, kNone));
    function.setNoUnwind(true);
    function.setWillReturn(true);
  }
}

} // namespace rt::numerics
