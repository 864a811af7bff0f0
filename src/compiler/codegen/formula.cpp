// What a Formula learns from its ops: the nest, the width and the costs.

#include "compiler/codegen/formula.h"

#include "compiler/graph/products.h"
#include "compiler/graph/rewrites.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using linalg::GenericOp;

namespace rt::codegen {
namespace {

constexpr int64_t kMaxWidth = 32;

double cyclesOf(GenericOp op) {
  double cycles = 0.5 * op->getNumOperands();
  for (Operation &nested : op.getBody()->without_terminator()) {
    bool slow =
        isa<math::MathDialect>(nested.getDialect()) && !isa<math::AbsFOp, math::FmaOp>(nested);
    cycles += slow ? 8 : isa<arith::DivFOp>(nested) ? 4 : 0.5;
  }
  return cycles;
}

/// The offset and the strides of a buffer that `map` indexes.
std::pair<Index, SmallVector<Index>> layoutOf(Emitter &emit, MemRefType type, Value memref,
                                              AffineMap map, ArrayRef<Index> extents) {
  SmallVector<Index> strides(type.getRank(), 1);
  if (type.getLayout().isIdentity()) {
    for (int64_t i = type.getRank() - 1; i > 0; --i) {
      // Naming a size by its loop's extent shows which loops are contiguous.
      auto loop = dyn_cast<AffineDimExpr>(map.getResult(i));
      Index size = !type.isDynamicDim(i) ? Index(type.getDimSize(i))
                   : loop                ? extents[loop.getPosition()]
                                         : Index(emit, memref::DimOp::create(emit, memref, i));
      strides[i - 1] = strides[i] * size;
    }
    return {0, strides};
  }
  auto [knownStrides, knownOffset] = type.getStridesAndOffset();
  auto actual = memref::ExtractStridedMetadataOp::create(emit, memref);
  auto choose = [&](int64_t known, Value value) {
    return ShapedType::isDynamic(known) ? Index(emit, value) : Index(known);
  };
  for (auto [stride, known, value] : llvm::zip_equal(strides, knownStrides, actual.getStrides()))
    stride = choose(known, value);
  return {choose(knownOffset, actual.getOffset()), strides};
}

} // namespace

bool Formula::vectorizes(GenericOp op) {
  return llvm::all_of(op.getBody()->without_terminator(), hasVectorForm) &&
         llvm::none_of(op.getBody()->getArgumentTypes(), llvm::IsaPred<ComplexType>);
}

bool Formula::cannotFail() const {
  return llvm::all_of(ops_.members, [](const graph::Member &each) { return vectorizes(each.op); });
}

Formula::Formula(Emitter &emit, const graph::FusedOps &ops, ArrayRef<Index> extents,
                 const KernelInputs &inputs)
    : emit_(emit), ops_(ops), kernelInputs_(inputs) {
  GenericOp root = ops.root();
  AffineMap resultMap = root.getMatchingIndexingMap(root.getDpsInitOperand(0));
  nest_.extents.assign(extents.begin(), extents.end());
  for (unsigned loop = 0; loop < extents.size(); ++loop)
    nest_.reduces.push_back(!resultMap.isFunctionOfDim(loop));
  for (const graph::Member &member : ops.members)
    addAccesses(member);
  width_ = chooseWidth();

  if (!ops.reduces())
    return;
  Operation *yield = root.getBody()->getTerminator();
  for (auto [running, next] : llvm::zip_equal(root.getRegionOutputArgs(), yield->getOperands()))
    if (std::optional<Combiner> combiner = Combiner::match(running, next, emit))
      combiners_.push_back(*combiner);
  if (combiners_.size() != yield->getNumOperands())
    combiners_.clear();
}

void Formula::addAccesses(const graph::Member &member) {
  GenericOp op = member.op;
  auto noteInput = [&](unsigned access) {
    if (op == ops_.root() && !llvm::is_contained(inputs_, access))
      inputs_.push_back(access);
  };
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()) || !graph::isAccessed(op, operand))
      continue;
    unsigned access = addAccess(operand.get(), member.mapOf(operand));
    operandAccesses_[&operand] = access;
    if (op.isDpsInput(&operand)) {
      noteInput(access);
    } else if (kernelInputs_.values.contains(operand.get()) ||
               kernelInputs_.shared.contains(operand.get())) {
      nest_.accesses[access].written = true;
      mainOutput_ = access;
    }
  }
  for (auto index : op.getBody()->getOps<linalg::IndexOp>()) {
    unsigned access =
        addAccess({}, member.loops.getSubMap({static_cast<unsigned>(index.getDim())}));
    indexAccesses_[index] = access;
    noteInput(access);
  }
}

unsigned Formula::addAccess(Value buffer, AffineMap map) {
  if (auto *found = llvm::find(keys_, std::pair(buffer, map)); found != keys_.end())
    return found - keys_.begin();
  keys_.emplace_back(buffer, map);
  Value memref = buffer ? kernelInputs_.values.lookupOrNull(buffer) : Value();
  Pointer start = memref ? emit_.pointerTo(memref)
                         : Pointer{{}, buffer ? getElementTypeOrSelf(buffer) : Type(), 0};
  unsigned number = nest_.addAccess(start);
  if (buffer && !memref && !kernelInputs_.shared.contains(buffer))
    return number; // it lives in registers

  Access &access = nest_.accesses[number];
  SmallVector<Index> strides = {1};
  if (buffer)
    std::tie(access.start.offset, strides) =
        layoutOf(emit_, cast<MemRefType>(buffer.getType()), memref, map, nest_.extents);
  for (auto [expr, stride] : llvm::zip_equal(map.getResults(), strides)) {
    graph::LinearForm form = *graph::linearForm(expr, map.getNumDims());
    access.start = access.start + stride * form.constant;
    for (auto [loopStride, coefficient] : llvm::zip_equal(access.strides, form.coefficients))
      loopStride = loopStride + stride * coefficient;
  }
  return number;
}

std::optional<Spreads> Formula::spreadsAt(GenericOp op, const Point &point) const {
  return Spreads::analyze(op, [&](Value leaf) {
    std::optional<unsigned> access = accessBehind(op, leaf);
    if (!access)
      return Spread::Uniform;
    const Access &walk = point.nest.accesses[*access];
    Index stride = point.loop ? walk.strides[*point.loop] : 0;
    if (!bufferOf(*access))
      return stride.is(0) ? Spread::Uniform : stride.is(1) ? Spread::Consecutive : Spread::Varying;
    // What an earlier op of the group has computed is in a vector already.
    return stride.is(0) && walk.start.base && !walk.written ? Spread::Uniform : Spread::Varying;
  });
}

std::optional<unsigned> Formula::accessBehind(GenericOp op, Value leaf) const {
  if (Operation *index = leaf.getDefiningOp())
    return indexAccesses_.at(index);
  auto found = operandAccesses_.find(op.getMatchingOpOperand(cast<BlockArgument>(leaf)));
  return found == operandAccesses_.end() ? std::nullopt : std::optional(found->second);
}

bool Formula::gathersRuns(GenericOp op) const {
  Loops loops = nest_.inMemoryOrder(nest_.parallelLoops(), mainOutput_);
  return !ops_.reduces() && !loops.empty() && spreadsAt(op, {nest_, loops.back()});
}

int64_t Formula::chooseWidth() const {
  int64_t width = kMaxWidth;
  auto fit = [&](TypeRange types) {
    for (Type type : types) {
      // Positions and f32 often meet, and the floats should not run at half width for it.
      bool isPosition = type.isIndex() || type.isInteger(64);
      bool isNarrowFloat = isa<FloatType>(type) && bytesOf(type) < 4;
      width =
          std::min(width, emit_.lanesOf(isPosition || isNarrowFloat ? emit_.getF32Type() : type));
    }
  };
  for (graph::Member member : ops_.members) {
    if (!vectorizes(member.op) && !gathersRuns(member.op))
      return 1;
    fit(member.op.getBody()->getArgumentTypes());
    for (Operation &op : *member.op.getBody())
      fit(op.getResultTypes());
  }
  return static_cast<int64_t>(llvm::bit_floor<uint64_t>(width));
}

unsigned Formula::largestInput(const LoopNest &nest) const {
  unsigned largest = mainOutput_;
  double largestVolume = 0;
  for (unsigned input : inputs_) {
    double volume = bufferOf(input) ? 1 : 0;
    for (auto [stride, extent] : llvm::zip_equal(nest.accesses[input].strides, nest.extents))
      volume *= stride.is(0) ? 1 : extent.estimate();
    if (volume > largestVolume)
      std::tie(largest, largestVolume) = std::pair(input, volume);
  }
  return largest;
}

bool Formula::isProduct() const {
  auto variesInDepth = [&](unsigned input) {
    return bufferOf(input) && llvm::any_of(nest_.reductionLoops(), [&](unsigned loop) {
             return !nest_.stride(input, loop).is(0);
           });
  };
  return combiners_.size() == 1 && inputs_.size() == 2 && vectorizes(ops_.root()) &&
         llvm::all_of(inputs_, variesInDepth);
}

bool Formula::onlyChooses() const {
  return llvm::all_of(ops_.root().getBody()->getTerminator()->getOperands(), [](Value result) {
    return isa_and_present<arith::SelectOp, arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
                           arith::MinNumFOp, arith::MaxSIOp, arith::MinSIOp, arith::MaxUIOp,
                           arith::MinUIOp>(result.getDefiningOp());
  });
}

std::optional<std::array<Factor, 2>> Formula::factors() const {
  auto found = isProduct() ? graph::factorsOf(ops_.root()) : std::nullopt;
  if (!found || llvm::any_of(*found, std::mem_fn(&graph::ProductFactor::hasZeroPoint)))
    return std::nullopt;
  std::array<Factor, 2> factors;
  for (auto [factor, each] : llvm::zip_equal(factors, *found))
    factor = {accessOf(*each.operand), getElementTypeOrSelf(each.operand->get()), each.isUnsigned};
  return factors[0].access != factors[1].access ? std::optional(factors) : std::nullopt;
}

std::pair<Loops, Loops> Formula::arrangeReduction(LoopNest &nest) const {
  unsigned input = largestInput(nest);
  Loops outputs = nest.merge(nest.inMemoryOrder(nest.parallelLoops(), input));
  Loops steps = nest.reductionLoops();
  return {outputs, nest.merge(combiners_.empty() ? steps : nest.inMemoryOrder(steps, input))};
}

SmallVector<Type> Formula::accumulatorTypes() const {
  if (combiners_.empty())
    return llvm::to_vector(ops_.root().getBody()->getTerminator()->getOperandTypes());
  return llvm::map_to_vector(combiners_, [](const Combiner &c) { return c.accumulatorType(); });
}

double Formula::cyclesPerStep() const { return cyclesOf(ops_.root()); }

double Formula::cyclesPerOutput() const {
  double cycles = 0;
  for (const graph::Member &member : ops_.members)
    cycles += cyclesOf(member.op);
  return cycles;
}

} // namespace rt::codegen
