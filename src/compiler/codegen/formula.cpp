#include "compiler/codegen/formula.h"

#include "compiler/codegen/memory_ops.h"
#include "compiler/graph/rewrites.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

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

Value positions(Emitter &emit, const Index &first, const Index &stride, int64_t width) {
  Value value = emit.splat(first.value(emit), width);
  if (width == 1 || stride.is(0))
    return value;
  Value lanes =
      arith::ConstantOp::create(emit, emit.getIndexVectorAttr(llvm::to_vector(llvm::seq(width))));
  lanes = emit.createOrFold<arith::MulIOp>(lanes, emit.splat(stride.value(emit), width));
  return arith::AddIOp::create(emit, value, lanes);
}

} // namespace

Value Point::read(Emitter &emit, unsigned access) {
  Value &value = values[access];
  const Pointer &start = nest.accesses[access].start;
  Index stride = loop ? nest.stride(access, *loop) : 0;
  if (value)
    return value;
  if (start.base)
    value = load(emit, start, lanes, stride);
  else if (start.element)
    value = emit.zero(start.element, lanes.width); // a temporary that nothing has set
  else
    value = positions(emit, start.offset, stride, lanes.width);
  return value;
}

void Point::write(Emitter &emit, unsigned access, Value value) const {
  store(emit, value, nest.accesses[access].start, lanes, loop ? nest.stride(access, *loop) : 0);
}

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

std::optional<std::array<Factor, 2>> Formula::factors() const {
  if (!isProduct() || !isa<arith::AddFOp, arith::AddIOp>(combiners_.front().op()))
    return std::nullopt;
  Operation *product = combiners_.front().term().getDefiningOp();
  if (!isa_and_nonnull<arith::MulFOp, arith::MulIOp>(product))
    return std::nullopt;
  GenericOp root = ops_.root();
  std::array<Factor, 2> factors;
  for (auto [factor, operand] : llvm::zip_equal(factors, product->getOperands())) {
    Operation *cast = operand.getDefiningOp();
    bool widens = isa_and_nonnull<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(cast);
    auto argument = dyn_cast<BlockArgument>(widens ? cast->getOperand(0) : operand);
    if (!argument || argument.getOwner() != root.getBody() ||
        !operandAccesses_.contains(root.getMatchingOpOperand(argument)))
      return std::nullopt;
    factor = {accessOf(*root.getMatchingOpOperand(argument)), argument.getType(),
              isa_and_nonnull<arith::ExtUIOp>(cast)};
  }
  return factors[0].access != factors[1].access ? std::optional(factors) : std::nullopt;
}

std::pair<Loops, Loops> Formula::arrangeReduction(LoopNest &nest) const {
  unsigned input = largestInput(nest);
  Loops outputs = nest.merge(nest.inMemoryOrder(nest.parallelLoops(), input));
  Loops steps = nest.reductionLoops();
  return {outputs, nest.merge(combiners_.empty() ? steps : nest.inMemoryOrder(steps, input))};
}

Values Formula::identities(int64_t width) const {
  return llvm::map_to_vector<4>(
      combiners_, [&](const Combiner &combiner) { return combiner.identity(emit_, width); });
}

Values Formula::merge(ArrayRef<Value> a, ArrayRef<Value> b) const {
  Values merged;
  for (auto [combiner, left, right] : llvm::zip_equal(combiners_, a, b))
    merged.push_back(combiner.merge(emit_, left, right));
  return merged;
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

Values Formula::evaluateLaneByLane(GenericOp op, const Point &point) const {
  SmallVector<Values> lanes(op.getNumDpsInits());
  for (int64_t lane = 0; lane < point.lanes.width; ++lane) {
    Index live = min(lane, point.lanes.count - 1);
    Point one(point.loop ? point.nest.at(*point.loop, live) : point.nest);
    for (auto [access, vector] : point.values)
      one.values[access] =
          vector::ExtractOp::create(emit_, vector, getAsOpFoldResult(live.value(emit_)));
    for (auto [list, value] : llvm::zip_equal(lanes, evaluate(op, one, {})))
      list.push_back(value);
  }
  return llvm::map_to_vector<4>(lanes, [&](const Values &list) -> Value {
    return vector::FromElementsOp::create(emit_, withWidth(list[0].getType(), point.lanes.width),
                                          list);
  });
}

IRMapping Formula::evaluateFirstLane(GenericOp op, const Point &point,
                                     const Spreads &spreads) const {
  IRMapping values = kernelInputs_.values;
  Point first(point.nest);
  for (BlockArgument argument : op.getBody()->getArguments()) {
    if (spreads.of(argument) == Spread::Varying || argument.use_empty())
      continue;
    std::optional<unsigned> access = accessBehind(op, argument);
    values.map(argument, access ? first.read(emit_, *access)
                                : values.lookup(op.getMatchingOpOperand(argument)->get()));
  }
  for (Operation &nested : op.getBody()->without_terminator()) {
    if (isa<linalg::IndexOp>(nested))
      values.map(nested.getResult(0), first.read(emit_, indexAccesses_.at(&nested)));
    else if (spreads.isUniform(nested) || spreads.of(nested.getResult(0)) == Spread::Consecutive)
      emit_.clone(nested, values);
  }
  return values;
}

Values Formula::evaluate(GenericOp op, Point &point, const Values &accumulators) const {
  int64_t width = point.lanes.width;
  std::optional<Spreads> spreads;
  IRMapping firstLane;
  if (width > 1 && !vectorizes(op)) {
    spreads = spreadsAt(op, point);
    if (!spreads)
      return evaluateLaneByLane(op, point);
    firstLane = evaluateFirstLane(op, point, *spreads);
  }

  IRMapping values;
  auto valueOf = [&](Value value) {
    if (!values.contains(value))
      values.map(value,
                 emit_.splat((spreads ? firstLane : kernelInputs_.values).lookup(value), width));
    return values.lookup(value);
  };
  for (OpOperand &operand : op->getOpOperands()) {
    Value argument = op.getMatchingBlockArgument(&operand);
    if (op.isDpsInit(&operand) && !accumulators.empty())
      values.map(argument, accumulators[operand.getOperandNumber() - op.getNumDpsInputs()]);
    else if (!argument.use_empty())
      values.map(argument, operandAccesses_.contains(&operand)
                               ? point.read(emit_, accessOf(operand))
                               : valueOf(operand.get()));
  }

  bool combines = !accumulators.empty() && !combiners_.empty();
  for (Operation &nested : op.getBody()->without_terminator()) {
    auto isThisOp = [&](const Combiner &combiner) { return combiner.op() == &nested; };
    if ((combines && llvm::any_of(combiners_, isThisOp)) || (spreads && spreads->isUniform(nested)))
      continue;
    if (auto gather = dyn_cast<memref::LoadOp>(nested); gather && spreads) {
      values.map(gather.getResult(),
                 spreads->loadRun(emit_, gather, point.lanes,
                                  [&](Value operand) { return firstLane.lookup(operand); }));
      continue;
    }
    nested.walk([&](Operation *user) {
      for (Value operand : user->getOperands())
        if (spreads || !op.getRegion().isAncestor(operand.getParentRegion()))
          valueOf(operand);
    });
    if (isa<linalg::IndexOp>(nested)) {
      values.map(nested.getResult(0), point.read(emit_, indexAccesses_.at(&nested)));
      continue;
    }
    for (OpResult result : emit_.clone(nested, values)->getResults()) {
      if (isa<arith::ConstantOp>(nested))
        values.map(nested.getResult(0), emit_.splat(result, width));
      else
        result.setType(withWidth(result.getType(), width));
    }
  }

  if (!combines)
    return llvm::map_to_vector<4>(op.getBody()->getTerminator()->getOperands(), valueOf);
  Values next;
  for (auto [combiner, accumulator] : llvm::zip_equal(combiners_, accumulators))
    next.push_back(combiner.accumulate(emit_, accumulator, valueOf));
  return next;
}

void Formula::run(ArrayRef<graph::Member> members, Point &point) const {
  for (graph::Member member : members) {
    Values results = evaluate(member.op, point, {});
    for (auto [init, result] : llvm::zip_equal(member.op.getDpsInitsMutable(), results))
      point.values[accessOf(init)] = result;
  }
}

void Formula::placeTemporaries(LoopNest &nest, const DenseMap<Value, Pointer> &rooms) const {
  for (auto [number, access] : llvm::enumerate(nest.accesses))
    if (auto found = rooms.find(bufferOf(number)); found != rooms.end())
      access.start = found->second;
}

void Formula::map(Point point) const {
  for (const Access &access : point.nest.accesses)
    if (access.prefetched)
      prefetch(emit_, access.start, Cache::Second);
  run(ops_.members, point);
  storeOutputs(point);
}

void Formula::storeOutputs(const Point &point) const {
  for (auto [number, access] : llvm::enumerate(nest_.accesses))
    if (access.written)
      point.write(emit_, number, point.values.at(number));
}

Values Formula::start(Point point) const {
  run(ArrayRef(ops_.members).take_front(ops_.rootPosition), point);
  Values accumulators;
  for (auto [result, init] : llvm::enumerate(ops_.root().getDpsInitsMutable())) {
    Value value = point.read(emit_, accessOf(init));
    accumulators.push_back(combiners_.empty() ? value
                                              : combiners_[result].toAccumulator(emit_, value));
  }
  return accumulators;
}

Values Formula::step(Point point, const Values &accumulators) const {
  return evaluate(ops_.root(), point, accumulators);
}

void Formula::finish(Point point, const Values &accumulators) const {
  for (auto [result, init] : llvm::enumerate(ops_.root().getDpsInitsMutable()))
    point.values[accessOf(init)] = combiners_.empty()
                                       ? accumulators[result]
                                       : combiners_[result].toResult(emit_, accumulators[result]);
  run(ArrayRef(ops_.members).drop_front(ops_.rootPosition + 1), point);
  storeOutputs(point);
}

void Formula::mergeAndFinish(const Point &point, const Values &partials) const {
  finish(point, merge(start(point), partials));
}

} // namespace rt::codegen
