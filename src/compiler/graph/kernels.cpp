#include "compiler/graph/kernels.h"

#include "compiler/graph/attention.h"
#include "compiler/graph/online_attention.h"
#include "compiler/graph/overlap.h"
#include "compiler/graph/rewrites.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using linalg::GenericOp;

namespace rt::graph {
namespace {

constexpr size_t kMaxMembers = 16;
constexpr size_t kMaxParts = 8;
constexpr int64_t kShortColumn = 32;

SetVector<Value> buffersReadByBody(GenericOp op) {
  SetVector<Value> buffers;
  getUsedValuesDefinedAbove(op.getRegion(), buffers);
  buffers.remove_if([](Value value) { return !isa<BaseMemRefType>(value.getType()); });
  return buffers;
}

bool hasPlainBody(GenericOp op) {
  WalkResult result = op.getBody()->walk([&](Operation *nested) {
    bool plain = isCheck(nested) || isa<memref::LoadOp>(nested) || isMemoryEffectFree(nested) ||
                 nested->hasTrait<OpTrait::HasRecursiveMemoryEffects>();
    if (isa<linalg::LinalgOp>(nested) ||
        (isa<linalg::IndexOp>(nested) && nested->getParentOp() != op))
      plain = false;
    return plain ? WalkResult::advance() : WalkResult::interrupt();
  });
  return !result.wasInterrupted();
}

bool hasLinearAccess(GenericOp op, OpOperand &operand) {
  Type type = operand.get().getType();
  auto memref = dyn_cast<MemRefType>(type);
  if (!isPlainElement(memref ? memref.getElementType() : type) || (memref && !memref.isStrided()))
    return false;
  AffineMap map = op.getMatchingIndexingMap(&operand);
  return llvm::all_of(map.getResults(),
                      [&](AffineExpr expr) { return linearForm(expr, map.getNumDims()); });
}

llvm::SmallBitVector loopsNotIn(AffineMap map) { return getUnusedDimsBitVector({map}); }

AffineMap resultMap(GenericOp op) { return op.getMatchingIndexingMap(op.getDpsInitOperand(0)); }

bool opReduces(GenericOp op) { return loopsNotIn(resultMap(op)).any(); }

bool canBeKernel(GenericOp op) {
  if (!op.hasPureBufferSemantics() || op.getNumDpsInits() == 0 || !hasPlainBody(op))
    return false;
  for (OpOperand &init : op.getDpsInitsMutable()) {
    AffineMap map = op.getMatchingIndexingMap(&init);
    if (!isa<MemRefType>(init.get().getType()) || !map.dropZeroResults().isProjectedPermutation() ||
        loopsNotIn(map) != loopsNotIn(resultMap(op)))
      return false;
  }
  return llvm::all_of(op->getOpOperands(),
                      [&](OpOperand &operand) { return hasLinearAccess(op, operand); });
}

/// Whether every written buffer is reached at one element in each iteration.
bool isPointwiseSafe(const FusedOps &group) {
  DenseMap<Value, AffineMap> writtenAt;
  for (Member member : group.members)
    for (OpOperand &init : member.op.getDpsInitsMutable())
      writtenAt.try_emplace(init.get(), member.mapOf(init));
  for (Member member : group.members) {
    for (Value buffer : buffersReadByBody(member.op))
      if (writtenAt.contains(buffer))
        return false;
    for (OpOperand &operand : member.op->getOpOperands()) {
      AffineMap written = writtenAt.lookup(operand.get());
      if (!written || !isAccessed(member.op, operand))
        continue;
      bool readsWhileReducing = opReduces(member.op) && member.op.isDpsInput(&operand);
      if (written != member.mapOf(operand) || readsWhileReducing)
        return false;
    }
  }
  return true;
}

FusedOps alone(GenericOp op) {
  return {{{op, AffineMap::getMultiDimIdentityMap(op.getNumLoops(), op.getContext())}}};
}

/// Lines up an elementwise op with `group`, through a buffer that the group writes.
std::optional<Member> alignWith(const FusedOps &group, GenericOp op) {
  if (opReduces(op) || group.members.size() >= kMaxMembers)
    return std::nullopt;
  for (Member member : group.members)
    for (OpOperand &init : member.op.getDpsInitsMutable())
      for (OpOperand &operand : op->getOpOperands()) {
        AffineMap map = op.getMatchingIndexingMap(&operand);
        if (operand.get() == init.get() && map.isPermutation() && !map.isEmpty() &&
            member.mapOf(init).isProjectedPermutation())
          return Member{op, inversePermutation(map).compose(member.mapOf(init))};
      }
  return std::nullopt;
}

bool isFusionSafe(const FusedOps &group) {
  return isPointwiseSafe(group) && !hasEvidentOverlap(Kernel{{group}});
}

bool appendConsumer(FusedOps &group, GenericOp op) {
  std::optional<Member> member = alignWith(group, op);
  if (!member)
    return false;
  group.members.push_back(*member);
  if (isFusionSafe(group))
    return true;
  group.members.pop_back();
  return false;
}

/// Takes in `earlier` if all that it does is set start values of the reduction in `group`.
bool prependStart(FusedOps &group, const FusedOps &earlier) {
  GenericOp start = earlier.root();
  if (earlier.members.size() != 1 || start.getNumDpsInits() != 1 ||
      !llvm::is_contained(group.root().getDpsInits(), start.getDpsInits()[0]))
    return false;
  std::optional<Member> member = alignWith(group, start);
  if (!member)
    return false;
  FusedOps fused = group;
  fused.members.insert(fused.members.begin(), *member);
  ++fused.rootPosition;
  if (!isFusionSafe(fused))
    return false;
  group = fused;
  return true;
}

/// The parallel loops with which a part walks the leading dimensions of all of `passed`.
SmallVector<unsigned> leadingLoops(const FusedOps &part, const SetVector<Value> &passed) {
  std::optional<ArrayRef<AffineExpr>> rows;
  for (Member member : part.members) {
    if (llvm::any_of(buffersReadByBody(member.op), [&](Value v) { return passed.contains(v); }))
      return {};
    for (OpOperand &operand : member.op->getOpOperands()) {
      if (!passed.contains(operand.get()))
        continue;
      AffineMap map = member.mapOf(operand);
      if (!map.isProjectedPermutation())
        return {};
      ArrayRef<AffineExpr> indices = map.getResults();
      rows = indices.take_front(llvm::mismatch(indices, rows.value_or(indices)).first -
                                indices.begin());
    }
  }
  SmallVector<unsigned> loops;
  for (AffineExpr row : rows.value_or(ArrayRef<AffineExpr>())) {
    if (!resultMap(part.root()).getResultPosition(row))
      break;
    loops.push_back(cast<AffineDimExpr>(row).getPosition());
  }
  return loops;
}

/// One kernel of `parts`, if they all work on the same rows.
std::optional<Kernel> joinOnRows(ArrayRef<FusedOps> parts) {
  Kernel kernel{llvm::to_vector<1>(parts)};
  if (hasEvidentOverlap(kernel))
    return std::nullopt;
  SetVector<Value> passed = kernel.passed();
  size_t rank = SIZE_MAX;
  for (const FusedOps &part : parts)
    rank = std::min(rank, kernel.rowLoops.emplace_back(leadingLoops(part, passed)).size());
  for (SmallVector<unsigned> &loops : kernel.rowLoops)
    loops.truncate(rank);
  return rank > 0 ? std::optional(kernel) : std::nullopt;
}

bool isProduct(const Kernel &kernel) { return llvm::any_of(kernel.ops(), reusesInputs); }

bool readsResultOf(const Kernel &later, const Kernel &earlier) {
  SetVector<Value> written = earlier.written();
  return llvm::any_of(later.buffers(), [&](Value buffer) { return written.contains(buffer); });
}

/// Whether a part's rows are long columns of its input. A block of them that fits a cache would
/// use a sliver of each cache line.
bool reducesLongColumns(const FusedOps &part, unsigned rowLoop) {
  GenericOp root = part.root();
  llvm::SmallBitVector reduced = loopsNotIn(resultMap(root));
  SmallVector<int64_t> extents = root.getStaticLoopRanges();
  double length = 1;
  for (unsigned loop : reduced.set_bits())
    length *= ShapedType::isDynamic(extents[loop]) ? HUGE_VAL : static_cast<double>(extents[loop]);
  return length > kShortColumn && extents[rowLoop] != 1 &&
         llvm::any_of(root.getDpsInputOperands(), [&](OpOperand *input) {
           AffineMap map = root.getMatchingIndexingMap(input);
           return isAccessed(root, *input) && (reduced & ~loopsNotIn(map)).any() &&
                  map.getResults().back() == getAffineDimExpr(rowLoop, root.getContext());
         });
}

bool appendOnSameRows(Kernel &kernel, const FusedOps &part) {
  SmallVector<FusedOps> parts(kernel.parts);
  parts.push_back(part);
  if (!readsResultOf({{part}}, kernel) || parts.size() > kMaxParts || isProduct(kernel) ||
      isProduct({{part}}) || llvm::none_of(parts, std::mem_fn(&FusedOps::reduces)))
    return false;
  std::optional<Kernel> joined = joinOnRows(parts);
  if (!joined)
    return false;
  for (auto [each, rows] : llvm::zip_equal(parts, joined->rowLoops))
    if (reducesLongColumns(each, rows.back()))
      return false;
  kernel = *joined;
  return true;
}

/// Makes one kernel of the last three, if they are an attention.
void joinAttention(SmallVectorImpl<Kernel> &kernels, Fusion fusion) {
  ArrayRef<Kernel> last = ArrayRef(kernels).take_back(3);
  if (last.size() < 3 || !isProduct(last[0]) || isProduct(last[1]) || !isProduct(last[2]) ||
      last[0].parts.size() > 1 || llvm::none_of(last[1].ops(), exponentiates) ||
      !readsResultOf(last[1], last[0]) || !readsResultOf(last[2], last[1]))
    return;
  SmallVector<FusedOps> parts;
  for (const Kernel &kernel : last)
    llvm::append_range(parts, kernel.parts);
  if (std::optional<Kernel> joined = joinOnRows(parts);
      joined && (fusion == Fusion::Attention || matchOnlineAttention(*joined))) {
    kernels.pop_back_n(2);
    kernels.back() = *joined;
  }
}

/// `ops` have nothing between them that reads or writes memory.
SmallVector<Kernel, 0> formKernelsOfRun(ArrayRef<GenericOp> ops, Fusion fusion) {
  SmallVector<FusedOps> groups;
  for (GenericOp op : ops) {
    if (!groups.empty() && appendConsumer(groups.back(), op))
      continue;
    FusedOps group = alone(op);
    while (group.reduces() && !groups.empty() && prependStart(group, groups.back()))
      groups.pop_back();
    groups.push_back(group);
  }
  SmallVector<Kernel, 0> kernels;
  for (const FusedOps &group : groups) {
    if (kernels.empty() || !appendOnSameRows(kernels.back(), group))
      kernels.push_back({{group}});
    if (fusion == Fusion::Attention || fusion == Fusion::OnlineAttention)
      joinAttention(kernels, fusion);
  }
  return kernels;
}

} // namespace

bool isPlainElement(Type type) {
  if (auto complex = dyn_cast<ComplexType>(type))
    return complex.getElementType().isF32() || complex.getElementType().isF64();
  if (auto integer = dyn_cast<IntegerType>(type))
    return integer.isSignless() && llvm::is_contained({1U, 8U, 16U, 32U, 64U}, integer.getWidth());
  return type.isIndex() || type.isF16() || type.isBF16() || type.isF32() || type.isF64();
}

std::optional<LinearForm> linearForm(AffineExpr expr, unsigned loopCount) {
  LinearForm form{SmallVector<int64_t>(loopCount, 0)};
  std::function<bool(AffineExpr, int64_t)> add = [&](AffineExpr term, int64_t scale) {
    if (auto loop = dyn_cast<AffineDimExpr>(term)) {
      form.coefficients[loop.getPosition()] += scale;
      return true;
    }
    if (auto constant = dyn_cast<AffineConstantExpr>(term)) {
      form.constant += scale * constant.getValue();
      return true;
    }
    auto binary = dyn_cast<AffineBinaryOpExpr>(term);
    if (term.getKind() == AffineExprKind::Add)
      return add(binary.getLHS(), scale) && add(binary.getRHS(), scale);
    if (term.getKind() != AffineExprKind::Mul)
      return false;
    auto factor = dyn_cast<AffineConstantExpr>(binary.getRHS());
    return factor && add(binary.getLHS(), scale * factor.getValue());
  };
  return add(expr, 1) ? std::optional(form) : std::nullopt;
}

bool reusesInputs(GenericOp op) {
  if (!opReduces(op))
    return false;
  llvm::SmallBitVector reduced = loopsNotIn(resultMap(op));
  return llvm::count_if(op.getDpsInputOperands(), [&](OpOperand *input) {
           llvm::SmallBitVector unused = loopsNotIn(op.getMatchingIndexingMap(input));
           return isAccessed(op, *input) && (unused & ~reduced).any() && (reduced & ~unused).any();
         }) >= 2;
}

AffineMap Member::mapOf(OpOperand &operand) const {
  return GenericOp(op).getMatchingIndexingMap(&operand).compose(loops);
}

bool FusedOps::reduces() const { return opReduces(root()); }

SmallVector<GenericOp> Kernel::ops() const {
  SmallVector<GenericOp> all;
  for (const FusedOps &part : parts)
    for (const Member &member : part.members)
      all.push_back(member.op);
  return all;
}

SetVector<Value> Kernel::written() const {
  SetVector<Value> all;
  for (GenericOp op : ops())
    all.insert_range(op.getDpsInits());
  return all;
}

SetVector<Value> Kernel::buffers() const {
  SetVector<Value> all;
  for (GenericOp op : ops()) {
    for (OpOperand &operand : op->getOpOperands())
      if (isa<MemRefType>(operand.get().getType()) && isAccessed(op, operand))
        all.insert(operand.get());
    all.insert_range(buffersReadByBody(op));
  }
  return all;
}

SetVector<Value> Kernel::passed() const {
  SetVector<Value> targets = written();
  SetVector<Value> seen, all;
  for (const FusedOps &part : parts)
    for (Value buffer : Kernel{{part}}.buffers())
      if (!seen.insert(buffer) && targets.contains(buffer))
        all.insert(buffer);
  return all;
}

bool Kernel::owns(Value buffer) const {
  auto alloc = buffer.getDefiningOp<memref::AllocOp>();
  SmallVector<GenericOp> all = ops();
  // A buffer from outside the block may carry values from one iteration of a loop to the next.
  if (!alloc || alloc->getBlock() != all.front()->getBlock() || alloc.getType().getMemorySpace() ||
      !alloc.getType().getLayout().isIdentity() || !written().contains(buffer))
    return false;
  return llvm::all_of(buffer.getUsers(), [&](Operation *user) {
    return isa<memref::DeallocOp>(user) || llvm::is_contained(all, dyn_cast<GenericOp>(user));
  });
}

SmallVector<Kernel, 0> formKernels(Block &block, Fusion fusion) {
  SmallVector<Kernel, 0> kernels;
  SmallVector<GenericOp> run;
  for (Operation &op : block) {
    auto generic = dyn_cast<GenericOp>(op);
    bool joins = generic && canBeKernel(generic) && isPointwiseSafe(alone(generic));
    if (joins)
      run.push_back(generic);
    bool passable = isCheck(&op) || isa<memref::AllocOp, memref::AllocaOp>(op) ||
                    (op.getNumRegions() == 0 && isMemoryEffectFree(&op));
    if (fusion == Fusion::None || !(joins || passable))
      kernels.append(formKernelsOfRun(std::exchange(run, {}), fusion));
  }
  kernels.append(formKernelsOfRun(run, fusion));
  return kernels;
}

} // namespace rt::graph
