#include "compiler/sparse/plan.h"

#include "compiler/graph/kernels.h"

using namespace mlir;

namespace rt::sparse {
namespace {

/// The code grows with the number of ways in which these can be present.
constexpr int64_t kMostSparseOperands = 5;

unsigned sourceOf(const Input &input, const rt_sparse_level &level) {
  return input.map.getDimPosition(level.dimension);
}

/// The levels up to the last that has coordinates.
size_t leadingCount(Levels levels) {
  return levels.rend() - std::find_if(levels.rbegin(), levels.rend(), hasCoordinates);
}

bool canWalk(Levels levels) {
  for (auto [index, level] : llvm::enumerate(levels)) {
    bool continues = index + 1 < levels.size() && levels[index + 1].format == RT_LEVEL_SINGLETON;
    if (level.format == RT_LEVEL_BATCH || (level.flags & RT_LEVEL_NONORDERED) ||
        ((level.flags & RT_LEVEL_NONUNIQUE) && !continues))
      return false;
  }
  return true;
}

bool haveSamePattern(const Input &a, const Input &b) {
  auto leadingOf = [](const Input &input) {
    Levels levels = input.tensor->encoding.levels;
    return levels.first(leadingCount(levels));
  };
  return a.leading == b.leading && a.isWalkable && b.isWalkable &&
         haveSameFormats(leadingOf(a), leadingOf(b)) &&
         ArrayRef(a.tensor->fields).drop_back() == ArrayRef(b.tensor->fields).drop_back();
}

class Planner {
public:
  Planner(Builder &builder, linalg::GenericOp op)
      : builder_(builder), op_(op), init_(*op.getDpsInitOperand(0)),
        running_(op.getRegionOutputArgs().front()), sparseOutput_(isSparse(init_.get().getType())) {
    plan_.op = op;
    plan_.outputMap = op.getMatchingIndexingMap(&init_);
    plan_.reduces = plan_.outputMap.getNumResults() < op.getNumLoops();
  }

  Plan run() {
    findExtents();
    addInputs();
    addLoops();
    for (auto [index, input] : llvm::enumerate(plan_.inputs))
      if (input.tensor)
        placeLevels(input, index);
    analyzeBody();
    if (sparseOutput_)
      chooseOutputKind();
    orderLoops(plan_);
    for (Input &input : plan_.inputs)
      if (input.tensor && !(input.isWalkable && followsOrder(input, plan_.order)))
        convertInput(input);
    chooseLanes(plan_, Settings::of(op_));
    return std::move(plan_);
  }

private:
  void findExtents() {
    plan_.extents.resize(op_.getNumLoops());
    for (OpOperand &operand : op_->getOpOperands()) {
      if (!isa<TensorType>(operand.get().getType()))
        continue;
      for (auto [expr, size] : llvm::zip_equal(op_.getMatchingIndexingMap(&operand).getResults(),
                                               sizesOf(builder_, operand.get())))
        if (auto loop = dyn_cast<AffineDimExpr>(expr))
          if (OpFoldResult &extent = plan_.extents[loop.getPosition()];
              !extent || getConstantIntValue(size))
            extent = size;
    }
  }

  void addInputs() {
    for (OpOperand &operand : op_->getOpOperands()) {
      Input input{op_.getMatchingBlockArgument(&operand), operand.get(),
                  op_.getMatchingIndexingMap(&operand)};
      bool isOutput = &operand == &init_, sparse = isSparse(input.value.getType());
      if (input.argument.use_empty() || (isOutput && !sparse))
        continue;
      if (sparse && isUnset(input.value)) {
        if (!isOutput || !plan_.reduces)
          neverPresent_.push_back(input.argument);
        continue;
      }
      if (isOutput && plan_.reduces)
        plan_.firstValue = static_cast<int>(plan_.inputs.size());
      if (sparse)
        input.tensor = unpack(builder_, input.value);
      plan_.inputs.push_back(std::move(input));
    }
  }

  void addLoops() {
    SmallVector<int64_t> blocks(op_.getNumLoops());
    for (const Input &input : llvm::reverse(plan_.inputs))
      if (input.tensor)
        for (const rt_sparse_level &level : input.tensor->encoding.levels)
          if (level.block != 0)
            blocks[sourceOf(input, level)] = level.block;
    for (auto [source, block] : llvm::enumerate(blocks)) {
      Loop loop{static_cast<unsigned>(source), block, false,
                plan_.outputMap.isFunctionOfDim(source)};
      firstLoops_.push_back(plan_.loops.size());
      plan_.loops.push_back(loop);
      loop.inBlock = true;
      if (block != 0)
        plan_.loops.push_back(loop);
    }
  }

  void placeLevels(Input &input, unsigned index) {
    Levels levels = input.tensor->encoding.levels;
    input.isWalkable = canWalk(levels);
    for (auto [position, level] : llvm::enumerate(levels)) {
      LoopList &list = position < leadingCount(levels) ? input.leading : input.trailing;
      unsigned loop = firstLoops_[sourceOf(input, level)];
      if (level.block == plan_.loops[loop].block) {
        list.push_back(loop + isInBlock(level));
        continue;
      }
      input.isWalkable = false;
      if (!llvm::is_contained(input.leading, loop) && !llvm::is_contained(input.trailing, loop))
        list.append({loop, loop + 1});
    }
    if (input.leading.empty())
      return;
    auto *same = llvm::find_if(plan_.patterns, [&](unsigned other) {
      return haveSamePattern(input, plan_.inputs[other]);
    });
    input.pattern = static_cast<int>(same - plan_.patterns.begin());
    if (same == plan_.patterns.end())
      plan_.patterns.push_back(index);
  }

  SmallVector<Value> absentWhere(Presence present) const {
    SmallVector<Value> absent = neverPresent_;
    for (const Input &input : plan_.inputs)
      if (input.pattern >= 0 && !(present >> input.pattern & 1) &&
          !(plan_.reduces && input.argument == running_))
        absent.push_back(input.argument);
    return absent;
  }

  /// Whether a sparse reduction only ever changes the entries that it starts with.
  bool needsFirstValue() const {
    return sparseOutput_ && plan_.reduces &&
           llvm::all_of(llvm::seq(plan_.everything() + 1), [&](Presence present) {
             SmallVector<Value> absent = absentWhere(present);
             absent.push_back(running_);
             return Case(op_, absent).result().isAbsent();
           });
  }

  void analyzeBody() {
    bool startsAtZero = !plan_.reduces && (sparseOutput_ || running_.use_empty());
    bool keepsOld = plan_.reduces || !sparseOutput_, updatesOnly = needsFirstValue();
    for (Presence present : llvm::seq(plan_.everything() + 1)) {
      const Fact &result = plan_.cases.emplace_back(op_, absentWhere(present)).result();
      plan_.contributes.push_back(!result.missing && !(keepsOld && result.source == running_) &&
                                  !(startsAtZero && result.isAbsent()) &&
                                  !(updatesOnly && !plan_.hasFirstValue(present)));
    }
  }

  bool canShare(unsigned pattern) const {
    const LoopList &leading = plan_.inputOf(pattern).leading;
    for (auto [index, loop] : llvm::enumerate(plan_.loops))
      if (llvm::is_contained(leading, index) ? !loop.indexesOutput
                                             : loop.indexesOutput && !plan_.isFree(index))
        return false;
    return llvm::all_of(llvm::seq(plan_.everything() + 1), [&](Presence present) {
      bool hasEntry = plan_.contributes[present] || plan_.hasFirstValue(present);
      return hasEntry == static_cast<bool>(present >> pattern & 1) &&
             !plan_.cases[present].result().guard;
    });
  }

  void chooseOutputKind() {
    plan_.kind = OutputKind::Listed;
    for (unsigned pattern = 0; pattern < plan_.patterns.size(); ++pattern)
      if (canShare(pattern))
        std::tie(plan_.kind, plan_.sharedPattern) = std::pair(OutputKind::Shared, pattern);
  }

  /// To levels that store the same entries, in the loops' order.
  void convertInput(Input &input) {
    const SparseEncoding &own = input.tensor->encoding;
    SparseEncoding wanted{{}, std::max(own.positionBits, 32U), std::max(own.coordinateBits, 32U)};
    input.leading = llvm::filter_to_vector(
        plan_.order, [&](unsigned loop) { return llvm::is_contained(input.leading, loop); });
    for (unsigned loop : input.leading) {
      bool isRow =
          wanted.levels.empty() && input.leading.size() > 1 && !hasCoordinates(own.levels.front());
      wanted.levels.push_back(
          plan_.levelFor(loop, input.map, isRow ? RT_LEVEL_DENSE : RT_LEVEL_COMPRESSED));
    }
    for (unsigned loop : input.trailing)
      wanted.levels.push_back(plan_.levelFor(loop, input.map, RT_LEVEL_DENSE));
    input.tensor = convert(builder_, *input.tensor, wanted);
  }

  Builder &builder_;
  linalg::GenericOp op_;
  OpOperand &init_;
  Value running_;
  bool sparseOutput_;
  Plan plan_;
  LoopList firstLoops_;
  SmallVector<Value> neverPresent_;
};

} // namespace

bool Plan::hasFirstValue(Presence present) const {
  return firstValue >= 0 &&
         (inputs[firstValue].pattern < 0 || (present >> inputs[firstValue].pattern & 1));
}

bool Plan::needsVisit(Presence present, bool seeksOutputs) const {
  if (seeksOutputs && hasFirstValue(present))
    return true;
  // A pattern that has a row may still lack an entry in it.
  return llvm::any_of(llvm::seq(present + 1),
                      [&](Presence some) { return (some & ~present) == 0 && contributes[some]; });
}

bool Plan::isFree(unsigned loop) const {
  return llvm::none_of(inputs,
                       [&](const Input &input) { return llvm::is_contained(input.leading, loop); });
}

LoopList Plan::outputLoops() const {
  return llvm::filter_to_vector(order, [&](unsigned loop) { return loops[loop].indexesOutput; });
}

rt_sparse_level Plan::levelFor(unsigned index, AffineMap map, rt_level_format format) const {
  const Loop &loop = loops[index];
  rt_sparse_level level =
      levelOf(format, *map.getResultPosition(getAffineDimExpr(loop.source, map.getContext())),
              loop.inBlock ? RT_LEVEL_IN_BLOCK : 0);
  level.block = loop.block;
  return level;
}

bool hasKernel(linalg::GenericOp op) {
  if (op.getNumDpsInits() != 1 || !op.hasPureTensorSemantics() || !isSelfContained(op))
    return false;
  int64_t sparseCount = 0;
  for (OpOperand &operand : op->getOpOperands()) {
    Type type = operand.get().getType();
    AffineMap map = op.getMatchingIndexingMap(&operand);
    auto isLinear = [&](AffineExpr expr) { return graph::linearForm(expr, map.getNumDims()); };
    sparseCount += isSparse(type) && op.payloadUsesValueFromOperand(&operand);
    if (elementCodeOf(getElementTypeOrSelf(type)) == RT_TYPE_NONE ||
        !(isSparse(type) || op.isDpsInit(&operand) ? map.isProjectedPermutation()
                                                   : llvm::all_of(map.getResults(), isLinear)))
      return false;
  }
  return sparseCount <= kMostSparseOperands;
}

Plan makePlan(Builder &builder, linalg::GenericOp op) { return Planner(builder, op).run(); }

} // namespace rt::sparse
