#include "compiler/codegen/kernel_function.h"

#include "compiler/graph/rewrites.h"
#include "compiler/stages.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using linalg::GenericOp;

namespace rt::codegen {
namespace {

OpFoldResult extentOf(ImplicitLocOpBuilder &builder, GenericOp op, unsigned loop) {
  SmallVector<std::pair<Value, unsigned>> dimensions;
  for (OpOperand &operand : op->getOpOperands())
    if (auto position =
            op.getMatchingIndexingMap(&operand).getResultPosition(builder.getAffineDimExpr(loop)))
      dimensions.emplace_back(operand.get(), *position);
  for (auto [buffer, dimension] : dimensions)
    if (auto type = cast<MemRefType>(buffer.getType()); !type.isDynamicDim(dimension))
      return builder.getIndexAttr(type.getDimSize(dimension));
  return linalg::createFoldedDimOp(builder, builder.getLoc(), dimensions[0].first,
                                   dimensions[0].second);
}

bool isScalarConstant(Value value) { return value.getDefiningOp<arith::ConstantOp>(); }

bool needsChecks(const graph::Kernel &kernel) {
  return !llvm::all_of(kernel.ops(), Formula::vectorizes);
}

class FunctionBuilder {
public:
  FunctionBuilder(const graph::Kernel &kernel, const KernelOperands &operands,
                  const Settings &settings, const Generator &generator,
                  function_ref<bool(Value)> isConstant)
      : kernel_(kernel), operands_(operands), generator_(generator), isConstant_(isConstant),
        emit_(kernel.parts.front().root().getLoc(), settings, generator.addressing) {}

  KernelFunction build() {
    auto function = func::FuncOp::create(emit_.getLoc(), "kernel", emit_.getFunctionType({}, {}));
    result_.function = function;
    function.setPrivate();
    function->setAttr(kKernelAttr, emit_.getUnitAttr());
    if (!needsChecks(kernel_))
      function->setAttr(kUncheckedAttr, emit_.getUnitAttr());
    body_ = function.addEntryBlock();
    emit_.setInsertionPointToStart(body_);
    for (Value value : operands_.values) {
      Value argument = body_->addArgument(value.getType(), emit_.getLoc());
      inputs_.values.map(value, isScalarConstant(value)
                                    ? emit_.clone(*value.getDefiningOp())->getResult(0)
                                    : argument);
    }
    inputs_.shared = kernel_.passed();
    inputs_.shared.remove_if([&](Value buffer) { return !kernel_.owns(buffer); });
    emitBody();
    func::ReturnOp::create(emit_);
    finishSignature();
    return result_;
  }

private:
  void emitBody() {
    SmallVector<Formula, 1> parts;
    for (auto [part, extents] : llvm::zip_equal(kernel_.parts, operands_.extents)) {
      SmallVector<Index> sizes = llvm::map_to_vector(extents, [&](OpFoldResult extent) {
        std::optional<int64_t> known = getConstantIntValue(extent);
        return known ? Index(*known) : Index(emit_, inputs_.values.lookup(cast<Value>(extent)));
      });
      parts.emplace_back(emit_, part, sizes, inputs_);
    }
    auto packed = [&](Value constant, ConstantLayout layout) {
      auto type = MemRefType::get(layout.elementCount, getElementTypeOrSelf(constant));
      result_.packing = std::move(layout);
      result_.packedOperand = llvm::find(operands_.values, constant) - operands_.values.begin();
      return emit_.pointerTo(body_->addArgument(type, emit_.getLoc()));
    };
    KernelBody body{emit_, kernel_, parts, inputs_.shared.getArrayRef(), isConstant_, packed};
    // Work is divided by these extents. Among several parts, one may be empty and another not.
    const LoopNest &first = parts.front().nest();
    Index shortest = 1;
    for (unsigned loop : parts.size() == 1 ? first.parallelLoops() : body.rowLoops(0))
      shortest = min(shortest, first.extents[loop]);
    emit_.ifLess(0, shortest, [&] { result_.function.setName(generator_.emit(body)); });
  }

  void finishSignature() {
    func::FuncOp function = result_.function;
    function.setType(emit_.getFunctionType(body_->getArgumentTypes(), {}));
    graph::eraseDeadOps(function);
    IRRewriter rewriter(emit_.getContext());
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, function);

    SetVector<Value> written = kernel_.written();
    BitVector unused(body_->getNumArguments());
    for (auto [position, value] : llvm::enumerate(operands_.values)) {
      if (written.contains(value))
        function.setArgAttr(position, kWrittenAttr, emit_.getUnitAttr());
      if (body_->getArgument(position).use_empty())
        unused.set(position);
      else
        result_.arguments.push_back(position);
    }
    (void)function.eraseArguments(unused);
  }

  const graph::Kernel &kernel_;
  const KernelOperands &operands_;
  const Generator &generator_;
  function_ref<bool(Value)> isConstant_;
  Emitter emit_;
  KernelInputs inputs_;
  Block *body_ = nullptr;
  KernelFunction result_;
};

} // namespace

KernelOperands KernelOperands::collect(ImplicitLocOpBuilder &builder, const graph::Kernel &kernel) {
  KernelOperands operands;
  for (Value buffer : kernel.buffers())
    if (!kernel.owns(buffer))
      operands.values.insert(buffer);
  for (GenericOp op : kernel.ops()) {
    for (Value input : op.getDpsInputs())
      if (!isa<MemRefType>(input.getType()))
        operands.values.insert(input);
    getUsedValuesDefinedAbove(op.getRegion(), operands.values);
  }
  for (const graph::FusedOps &part : kernel.parts) {
    SmallVector<OpFoldResult> &extents = operands.extents.emplace_back();
    for (unsigned loop = 0; loop < part.root().getNumLoops(); ++loop) {
      extents.push_back(extentOf(builder, part.root(), loop));
      if (auto value = dyn_cast<Value>(extents.back()))
        operands.values.insert(value);
    }
  }
  return operands;
}

KernelFunction buildKernelFunction(const graph::Kernel &kernel, const KernelOperands &operands,
                                   const Settings &settings, const Generator &generator,
                                   function_ref<bool(Value)> isConstant) {
  return FunctionBuilder(kernel, operands, settings, generator, isConstant).build();
}

std::vector<uintptr_t> fingerprintOf(const graph::Kernel &kernel, const KernelOperands &operands,
                                     function_ref<bool(Value)> isConstant) {
  std::vector<uintptr_t> print;
  auto add = [&](auto uniqued) {
    print.push_back(reinterpret_cast<uintptr_t>(uniqued.getAsOpaquePointer()));
  };
  DenseMap<Value, uintptr_t> numbers;
  auto addValue = [&](Value value) {
    print.push_back(numbers.try_emplace(value, numbers.size()).first->second);
    add(value.getType());
  };

  for (Value value : operands.values) {
    addValue(value);
    print.push_back(isConstant(value));
    add(isScalarConstant(value) ? value.getDefiningOp()->getAttrDictionary() : DictionaryAttr());
  }
  for (ArrayRef<OpFoldResult> extents : operands.extents) {
    print.push_back(extents.size());
    for (OpFoldResult extent : extents)
      isa<Value>(extent) ? addValue(cast<Value>(extent)) : add(cast<Attribute>(extent));
  }
  // A failed check names its own source line.
  bool keepsLocations = needsChecks(kernel);
  for (GenericOp op : kernel.ops())
    op->walk<WalkOrder::PreOrder>([&](Operation *nested) {
      add(nested->getName());
      add(nested->getAttrDictionary());
      if (keepsLocations)
        add(nested->getLoc());
      print.push_back(nested->getNumOperands());
      llvm::for_each(nested->getOperands(), addValue);
      llvm::for_each(nested->getResults(), addValue);
      for (Region &region : nested->getRegions())
        llvm::for_each(region.getArguments(), addValue);
    });
  return print;
}

} // namespace rt::codegen
