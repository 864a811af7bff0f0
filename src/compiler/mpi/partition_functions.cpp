// Replaces each annotated function with what one rank runs. A public one also gets a twin that
// takes and gives whole tensors, which is what other functions call.
//
//   func.func @f(%x: tensor<8xf32>) { shard.shard %x to <split over 4 ranks> ... }
//     ==>  func.func @f(%x: tensor<2xf32>)
//          func.func @f.whole(%x: tensor<8xf32>)
#include "compiler/mpi/partitioner.h"
#include "compiler/mpi/steps.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace rt::spmd {
namespace {

bool isAnnotated(func::FuncOp function) {
  return function.walk([](shard::ShardOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

/// The result is beside `original`, and under its name until one of them is erased or renamed.
func::FuncOp partition(func::FuncOp original, Declarations &declarations, bool takesWhole) {
  OpBuilder builder(original);
  auto local = cast<func::FuncOp>(builder.cloneWithoutRegions(*original));
  local.getBody().emplaceBlock();
  if (failed(Partitioner(declarations, local, takesWhole).run(original))) {
    local.erase();
    return nullptr;
  }
  local.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
  return local;
}

} // namespace

LogicalResult partitionFunctions(ModuleOp module, Declarations &declarations) {
  const auto originals = llvm::filter_to_vector(module.getOps<func::FuncOp>(), isAnnotated);
  SmallVector<std::pair<func::FuncOp, func::FuncOp>> versions;
  for (func::FuncOp original : originals) {
    func::FuncOp local = partition(original, declarations, /*takesWhole=*/!original.isPublic());
    if (!local)
      return failure();
    auto &[first, twin] = versions.emplace_back(local, nullptr);
    if (!original.isPublic())
      continue;
    // A sparse result cannot be gathered. That matters only if the twin is called.
    std::optional<ScopedDiagnosticHandler> silence;
    const bool isCalled = !SymbolTable::symbolKnownUseEmpty(original, module);
    if (!isCalled)
      silence.emplace(module.getContext(), [](Diagnostic &) { return success(); });
    twin = partition(original, declarations, /*takesWhole=*/true);
    if (!twin && isCalled)
      return failure();
  }

  for (auto [original, version] : llvm::zip_equal(originals, versions)) {
    auto [local, twin] = version;
    auto name = StringAttr::get(module.getContext(), local.getName() + ".whole");
    if (twin && declarations.symbols.lookup(name))
      return local.emitError("the name @")
             << name.getValue() << " is needed for this function's twin";
    declarations.symbols.erase(original);
    declarations.symbols.insert(local);
    if (!twin)
      continue;
    twin.setName(name);
    declarations.symbols.insert(twin);
    if (failed(SymbolTable::replaceAllSymbolUses(local, name, module)))
      return failure();
  }
  return success();
}

} // namespace rt::spmd
