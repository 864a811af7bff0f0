// Replaces each group of linalg ops on buffers with a call of a generated kernel.
//
//   linalg.fill outs(%t)
//   linalg.matmul ins(%a, %weights) outs(%t)     ==>    call @contraction(%a, %y, %packed_weights)
//   linalg.generic ins(%t) outs(%y)
//
// Where buffers might overlap, the call is under a test, and the ops stay as the other branch.

#include "compiler/codegen/kernel_function.h"
#include "compiler/dialect/rt_dialect.h"
#include "compiler/graph/constant_data.h"
#include "compiler/graph/overlap.h"
#include "compiler/graph/rewrites.h"
#include "compiler/profile/profile.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"

#include <map>

using namespace mlir;
using linalg::GenericOp;

namespace rt::codegen {
namespace {

bool isHostCodeOf(ModuleOp module, Operation *op) {
  return op->getParentOfType<FunctionOpInterface>() && !graph::isDeviceCode(op) &&
         !op->getParentOfType<linalg::LinalgOp>() && op->getParentOfType<ModuleOp>() == module;
}

void replaceCopy(RewriterBase &rewriter, memref::CopyOp copy, int64_t minCopied) {
  auto source = dyn_cast<MemRefType>(copy.getSource().getType());
  auto target = dyn_cast<MemRefType>(copy.getTarget().getType());
  if (!source || !target || (source.hasStaticShape() && source.getNumElements() < minCopied))
    return;
  ImplicitLocOpBuilder builder(copy.getLoc(), copy);
  for (int64_t i = 0; Settings::of(copy).checks && i < source.getRank(); ++i) {
    if (!source.isDynamicDim(i) && !target.isDynamicDim(i))
      continue;
    Value from = builder.createOrFold<memref::DimOp>(copy.getSource(), i);
    Value to = builder.createOrFold<memref::DimOp>(copy.getTarget(), i);
    ir::CheckOp::create(builder,
                        builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, from, to),
                        "cannot copy: dimension " + std::to_string(i) +
                            " has size %d in the source and %d in the target",
                        ValueRange{from, to});
  }
  linalg::makeMemRefCopyOp(builder, copy.getLoc(), copy.getSource(), copy.getTarget());
  rewriter.eraseOp(copy);
}

class KernelOutliner {
public:
  explicit KernelOutliner(ModuleOp module) : settings_(Settings::of(module)), symbols_(module) {}

  void outline(const graph::Kernel &kernel, const Generator &generator) {
    SmallVector<GenericOp> ops = kernel.ops();
    ImplicitLocOpBuilder builder(kernel.parts.front().root().getLoc(), ops.back());
    SmallVector<Operation *> replaced;
    for (Value buffer : kernel.written())
      if (kernel.owns(buffer))
        replaced.push_back(buffer.getDefiningOp());
    KernelOperands operands = KernelOperands::collect(builder, kernel);
    auto isConstant = [&](Value buffer) { return static_cast<bool>(constantBehind(buffer)); };
    auto [entry, isNew] = functions_.try_emplace(fingerprintOf(kernel, operands, isConstant));
    KernelFunction &function = entry->second;
    if (isNew) {
      function = buildKernelFunction(kernel, operands, settings_, generator, isConstant);
      function.function.setName(("rt." + function.function.getName()).str());
      symbols_.insert(function.function);
    }

    Value disjoint = arith::ConstantIntOp::create(builder, 1, 1);
    for (auto [a, b] : graph::possibleOverlaps(kernel))
      disjoint = builder.createOrFold<arith::AndIOp>(graph::emitDisjoint(builder, a, b), disjoint);
    auto choice = scf::IfOp::create(builder, disjoint, /*withElseRegion=*/true);
    for (Operation *alloc : replaced)
      for (Operation *user : llvm::to_vector(alloc->getUsers()))
        if (isa<memref::DeallocOp>(user))
          user->erase();
    llvm::append_range(replaced, ops);
    for (Operation *op : replaced)
      op->moveBefore(choice.elseYield());

    bool certain = matchPattern(disjoint, m_One());
    builder.setInsertionPoint(certain ? choice.getOperation() : choice.thenYield());
    profile::timeKernel(emitCall(builder, function, operands),
                        SmallVector<Operation *>(ops.begin(), ops.end()),
                        operands.values.getArrayRef());
    if (certain)
      choice.erase();
  }

  /// Weights that now exist only in packed form.
  void eraseUnusedConstants() {
    Operation *module = symbols_.getOp();
    graph::eraseDeadOps(module);
    SymbolTableCollection tables;
    SymbolUserMap users(tables, module);
    for (Operation *global : packedSources_)
      if (cast<memref::GlobalOp>(global).isPrivate() && users.useEmpty(global))
        symbols_.erase(global);
    derived_.finish(module);
  }

  /// Each kernel was built in the holes that the last one's dead ops left on the heap. Many kernels
  /// outgrow the cache, and every later pass would then miss it once for each op; copies that are
  /// all made before any original is freed lie in order, which the CPU prefetches.
  void compactKernels() {
    constexpr size_t kMinKernels = 16;
    if (functions_.size() < kMinKernels)
      return;
    SmallVector<func::FuncOp> copies;
    for (auto &[fingerprint, kernel] : functions_)
      copies.push_back(kernel.function.clone());
    for (auto [entry, copy] : llvm::zip_equal(functions_, copies)) {
      entry.second.function.getBody().takeBody(copy.getBody());
      copy.erase();
    }
  }

private:
  memref::GlobalOp constantBehind(Value buffer) {
    while (isa_and_nonnull<memref::SubViewOp, memref::ExpandShapeOp, memref::CollapseShapeOp,
                           memref::CastOp>(buffer.getDefiningOp()))
      buffer = buffer.getDefiningOp()->getOperand(0);
    auto reference = buffer.getDefiningOp<memref::GetGlobalOp>();
    auto global = reference ? symbols_.lookup<memref::GlobalOp>(reference.getName()) : nullptr;
    return global && global.getType().getLayout().isIdentity() &&
                   graph::rawDataOf(global.getConstantInitValue())
               ? global
               : nullptr;
  }

  func::CallOp emitCall(ImplicitLocOpBuilder &builder, const KernelFunction &kernel,
                        const KernelOperands &operands) {
    func::FuncOp function = kernel.function;
    SmallVector<Value> arguments = llvm::map_to_vector(
        kernel.arguments, [&](unsigned position) { return operands.values[position]; });
    if (kernel.packing) {
      memref::GlobalOp source = constantBehind(operands.values[kernel.packedOperand]);
      memref::GlobalOp &packed = packedConstants_[{source, function}];
      if (!packed)
        packed =
            pack(source, *kernel.packing, cast<MemRefType>(function.getArgumentTypes().back()));
      arguments.push_back(memref::GetGlobalOp::create(builder, packed.getType(), packed.getName()));
    }
    return func::CallOp::create(builder, function, arguments);
  }

  memref::GlobalOp pack(memref::GlobalOp source, const ConstantLayout &packing, MemRefType type) {
    constexpr int64_t kAlignment = 64;
    Attribute plain = source.getConstantInitValue();
    OpBuilder builder(source.getContext());
    auto data = derived_.make(RankedTensorType::get(type.getShape(), type.getElementType()), plain,
                              [plain, packing](MutableArrayRef<char> bytes) {
                                packing.pack(*graph::rawDataOf(plain), bytes);
                              });
    auto packed =
        memref::GlobalOp::create(builder, source.getLoc(), (source.getName() + ".packed").str(),
                                 builder.getStringAttr("private"), type, data,
                                 /*constant=*/true, builder.getI64IntegerAttr(kAlignment));
    symbols_.insert(packed, source->getIterator());
    packedSources_.insert(source);
    return packed;
  }

  Settings settings_;
  SymbolTable symbols_;
  std::map<std::vector<uintptr_t>, KernelFunction> functions_;
  DenseMap<std::pair<Operation *, Operation *>, memref::GlobalOp> packedConstants_;
  SetVector<Operation *> packedSources_;
  graph::DerivedConstants derived_;
};

} // namespace

SmallVector<GenericOp> generalizeHostOps(ModuleOp module, int64_t minCopied) {
  IRRewriter rewriter(module.getContext());
  module.walk([&](Operation *op) {
    if (!isa<memref::CopyOp, linalg::LinalgOp>(op) || isa<GenericOp>(op) ||
        !isHostCodeOf(module, op))
      return;
    if (auto copy = dyn_cast<memref::CopyOp>(op))
      return replaceCopy(rewriter, copy, minCopied);
    rewriter.setInsertionPoint(op);
    (void)linalg::generalizeNamedOp(rewriter, cast<linalg::LinalgOp>(op));
  });
  SmallVector<GenericOp> ops;
  module.walk([&](GenericOp op) {
    if (isHostCodeOf(module, op))
      ops.push_back(op);
  });
  return ops;
}

void outlineKernels(ModuleOp module, ArrayRef<GenericOp> ops, graph::Fusion fusion,
                    function_ref<const Generator *(const graph::Kernel &)> choose) {
  if (ops.empty())
    return;
  SetVector<Block *> blocks;
  for (Operation *op : ops)
    blocks.insert(op->getBlock());
  KernelOutliner outliner(module);
  for (Block *block : blocks)
    for (const graph::Kernel &kernel : graph::formKernels(
             *block, graph::isScheduled(&block->front()) ? graph::Fusion::None : fusion))
      if (const Generator *generator = choose(kernel))
        outliner.outline(kernel, *generator);
  outliner.compactKernels();
  outliner.eraseUnusedConstants();
}

} // namespace rt::codegen
