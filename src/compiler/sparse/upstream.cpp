// Upstream's sparsifier, for the ops that we do not lower and in users' pipelines. It leaves a
// tensor as its buffers, whose sizes are capacities, and a struct of level sizes and used lengths.
//
//   func.func @f(%positions, %coordinates, %values, %specifier: !llvm.struct<...>)
//     ==>  func.func @f(%rows: index, %positions, %coordinates, %values) { call @f.sparsified }
#include "compiler/import/passes.h"
#include "compiler/memory/passes.h"
#include "compiler/sparse/steps.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SparseTensor/Transforms/Passes.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace rt::sparse {
namespace {

constexpr int64_t kLevelSizes = 0, kUsedLengths = 1;

/// The types that the engine passes for `written`, if upstream has made `current` of it.
std::optional<SmallVector<Type>> engineTypesOf(TypeRange written, TypeRange current) {
  SmallVector<Type> types;
  for (Type type : written) {
    std::optional<SparseEncoding> encoding = encodingOf(type);
    size_t count = encoding ? fieldsOf(encoding->levels).size() : 1;
    if (current.size() < count + encoding.has_value())
      return std::nullopt;
    if (encoding) {
      auto isArray = [](Type field) {
        return isa<MemRefType>(field) && cast<MemRefType>(field).getRank() == 1;
      };
      if (!llvm::all_of(current.take_front(count), isArray) ||
          !isa<LLVM::LLVMStructType>(current[count]))
        return std::nullopt;
      types.append(cast<ShapedType>(type).getNumDynamicDims(), IndexType::get(type.getContext()));
    }
    llvm::append_range(types, current.take_front(count));
    current = current.drop_front(count + encoding.has_value());
  }
  return current.empty() ? std::optional(types) : std::nullopt;
}

/// Takes one tensor's flat values from the front of `flat`.
void addUpstreamArgument(Builder &builder, Type type, ValueRange &flat, TypeRange wanted,
                         SmallVectorImpl<Value> &arguments) {
  size_t dynamic = cast<ShapedType>(type).getNumDynamicDims(), count = flatTypesOf(type).size();
  Tensor tensor{
      *encodingOf(type),
      getMixedValues(cast<ShapedType>(type).getShape(), flat.take_front(dynamic), builder),
      flat.slice(dynamic, count - dynamic)};
  flat = flat.drop_front(count);
  llvm::append_range(arguments, tensor.fields);
  Value specifier = LLVM::ZeroOp::create(builder, wanted[arguments.size()]);
  auto set = [&](int64_t list, size_t index, OpFoldResult size) {
    Value word = builder.createOrFold<arith::IndexCastOp>(
        builder.getI64Type(), getValueOrCreateConstantIndexOp(builder, builder.getLoc(), size));
    specifier = LLVM::InsertValueOp::create(builder, specifier, word,
                                            ArrayRef<int64_t>{list, static_cast<int64_t>(index)});
  };
  for (size_t level = 0; level < tensor.encoding.levels.size(); ++level)
    set(kLevelSizes, level, tensor.levelSize(builder, level));
  for (auto [index, field] : llvm::enumerate(tensor.fields))
    set(kUsedLengths, index, builder.createOrFold<memref::DimOp>(field, 0));
  arguments.push_back(specifier);
}

/// Takes one tensor's buffers and struct from the front of `raw`.
void addEngineResult(Builder &builder, Type type, ValueRange &raw,
                     SmallVectorImpl<Value> &results) {
  SparseEncoding encoding = *encodingOf(type);
  size_t count = fieldsOf(encoding.levels).size();
  auto get = [&](int64_t list, size_t index) -> Value {
    return arith::IndexCastOp::create(
        builder, builder.getIndexType(),
        LLVM::ExtractValueOp::create(builder, raw[count],
                                     ArrayRef<int64_t>{list, static_cast<int64_t>(index)}));
  };
  for (auto [dimension, size] : llvm::enumerate(cast<ShapedType>(type).getShape()))
    for (auto [index, level] : llvm::enumerate(encoding.levels))
      if (ShapedType::isDynamic(size) && std::cmp_equal(level.dimension, dimension) &&
          !isInBlock(level))
        results.push_back(builder.createOrFold<arith::MulIOp>(
            get(kLevelSizes, index),
            arith::ConstantIndexOp::create(builder, std::max<int64_t>(level.block, 1))));
  for (auto [index, buffer] : llvm::enumerate(raw.take_front(count)))
    results.push_back(memref::SubViewOp::create(
        builder, cast<MemRefType>(buffer.getType()), buffer, Sizes{builder.getIndexAttr(0)},
        Sizes{get(kUsedLengths, index)}, Sizes{builder.getIndexAttr(1)}));
  raw = raw.drop_front(count + 1);
}

void adapt(func::FuncOp inner, FunctionType written) {
  auto inputs = engineTypesOf(written.getInputs(), inner.getArgumentTypes());
  auto outputs = engineTypesOf(written.getResults(), inner.getResultTypes());
  if (!inputs || !outputs)
    return;
  Builder builder(inner.getLoc(), inner);
  StringAttr name = inner.getNameAttr();
  SymbolTable symbols(inner->getParentOp());
  (void)symbols.renameToUnique(inner, {&symbols});
  inner.setPrivate();
  auto outer = func::FuncOp::create(builder, name, builder.getFunctionType(*inputs, *outputs));
  outer->setAttr(kSignatureAttr, inner->removeAttr(kSignatureAttr));
  builder.setInsertionPointToStart(outer.addEntryBlock());

  ValueRange flat = outer.getArguments();
  SmallVector<Value> arguments, results;
  for (Type type : written.getInputs()) {
    if (isSparse(type)) {
      addUpstreamArgument(builder, type, flat, inner.getArgumentTypes(), arguments);
      continue;
    }
    arguments.push_back(flat.front());
    flat = flat.drop_front();
  }
  ValueRange raw = func::CallOp::create(builder, inner, arguments).getResults();
  for (Type type : written.getResults()) {
    if (isSparse(type)) {
      addEngineResult(builder, type, raw, results);
      continue;
    }
    results.push_back(raw.front());
    raw = raw.drop_front();
  }
  func::ReturnOp::create(builder, results);
}

struct HideSparseOpsPass : PassWrapper<HideSparseOpsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(HideSparseOpsPass)
  explicit HideSparseOpsPass(OpPassManager passes) : passes(std::move(passes)) {}
  StringRef getArgument() const override { return "rt-hide-sparse-ops"; }

  /// Each op waits outside the module, with its operands as the arguments of a block. A call of
  /// an unknown function, which no pattern touches, holds its place.
  void runOnOperation() override {
    SmallVector<Operation *> ops;
    getOperation().walk<WalkOrder::PreOrder>([&](linalg::LinalgOp op) {
      if (touchesSparse(op))
        ops.push_back(op);
      return WalkResult::skip();
    });
    SmallVector<std::unique_ptr<Region>> shelves;
    for (Operation *op : ops)
      shelves.push_back(shelve(op, shelves.size()));
    if (failed(runPipeline(passes, getOperation())))
      signalPassFailure();
    getOperation().walk([&](func::CallIndirectOp holder) {
      if (auto number = holder->getAttrOfType<IntegerAttr>(kShelfAttr))
        restore(holder, shelves[number.getInt()]->front());
    });
  }

  static std::unique_ptr<Region> shelve(Operation *op, size_t number) {
    SetVector<Value> used(op->operand_begin(), op->operand_end());
    getUsedValuesDefinedAbove(op->getRegions(), used);
    Builder builder(op->getLoc(), op);
    Type type = builder.getFunctionType(ValueRange(used.getArrayRef()), op->getResultTypes());
    Value unknown = UnrealizedConversionCastOp::create(builder, type, ValueRange()).getResult(0);
    auto holder = func::CallIndirectOp::create(builder, unknown, used.getArrayRef());
    holder->setAttr(kShelfAttr, builder.getIndexAttr(static_cast<int64_t>(number)));
    op->replaceAllUsesWith(holder);

    auto shelf = std::make_unique<Region>();
    Block &block = shelf->emplaceBlock();
    op->moveBefore(&block, block.end());
    for (Value value : used)
      replaceAllUsesInRegionWith(value, block.addArgument(value.getType(), value.getLoc()), *shelf);
    return shelf;
  }

  static void restore(func::CallIndirectOp holder, Block &shelf) {
    IRMapping operands;
    operands.map(shelf.getArguments(), holder.getCalleeOperands());
    holder.replaceAllUsesWith(OpBuilder(holder).clone(shelf.front(), operands));
    Operation *unknown = holder.getCallee().getDefiningOp();
    holder.erase();
    if (unknown->use_empty())
      unknown->erase();
  }

  static constexpr StringLiteral kShelfAttr = "rt.shelf";
  OpPassManager passes;
};

} // namespace

void addUpstreamSparsifier(OpPassManager &passes) {
  passes.addPass(createReduceToCorePass(/*onlyUnbufferizable=*/true));
  passes.addPass(createLinalgGeneralizeNamedOpsPass());
  passes.addPass(createYieldInPlacePass());
  passes.addPass(createSparsificationAndBufferizationPass());
}

void adaptUpstreamSignatures(ModuleOp module) {
  SmallVector<std::pair<func::FuncOp, FunctionType>> functions;
  module.walk([&](func::FuncOp function) {
    if (auto written = function->getAttrOfType<TypeAttr>(kSignatureAttr);
        written && function.isPublic())
      functions.emplace_back(function, cast<FunctionType>(written.getValue()));
  });
  for (auto [function, written] : functions)
    adapt(function, written);
}

std::string adjustOptions(StringRef pass, StringRef options) {
  // Its runtime library leaks and aborts, and we free buffers ourselves. The last value counts.
  if (pass == "sparsifier")
    return (options + " enable-runtime-library=false create-sparse-deallocs=false").str();
  return options.str();
}

// Upstream moves a sparse output that the body reads to the inputs, and makes a dense new one.
bool dropsEncodings(StringRef pass) { return pass == "linalg-fold-unit-extent-dims"; }

std::unique_ptr<Pass> createHideSparseOpsPass(OpPassManager passes) {
  return std::make_unique<HideSparseOpsPass>(std::move(passes));
}

} // namespace rt::sparse
