// Turns nests of plain loops into linalg ops, so that they become kernels like any other.
//
//   affine.for %i, %j {                       scf.if (in bounds, and no two memrefs overlap) {
//     %y[%i, %j] = 0                            linalg.generic outs(%y) { 0 }
//     affine.for %k                    ==>      linalg.generic ins(%a, %b) outs(%y) { mul, add }
//       %y[%i, %j] += %a[..] * %b[..]         } else { the loops as they were }
//   }

#include "compiler/raise/raise_loops.h"

#include "compiler/graph/overlap.h"
#include "compiler/graph/rewrites.h"
#include "compiler/raise/loop_program.h"
#include "compiler/stages.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace rt::raising {
namespace {

/// Fewer iterations than this are over before a kernel has started.
constexpr double kMinIterations = 2048;
constexpr size_t kMaxAssignments = 32;
/// Below these, the sums in the bounds test cannot overflow.
constexpr int64_t kMaxFactor = int64_t{1} << 29;
constexpr int64_t kMaxOffset = int64_t{1} << 58;
constexpr size_t kMaxDepth = 16;

bool isWorthRaising(const LoopProgram &program, Operation *outermost) {
  bool repeats = outermost->getParentOfType<LoopLikeOpInterface>();
  return program.assignments.size() <= kMaxAssignments &&
         llvm::all_of(program.assignments,
                      [](const Assignment &each) { return each.loops.size() <= kMaxDepth; }) &&
         llvm::any_of(program.assignments, [&](const Assignment &assignment) {
           double iterations = 1;
           for (unsigned loop : assignment.loops) {
             auto count = dyn_cast<AffineConstantExpr>(program.loops[loop].count);
             // One loop of unknown length inside another is most likely short.
             iterations *= count ? static_cast<double>(count.getValue())
                           : repeats && assignment.loops.size() == 1 ? 1
                                                                     : kMinIterations;
           }
           return iterations >= kMinIterations;
         });
}

class Raiser {
public:
  Raiser(const LoopProgram &program, Operation *outermost)
      : program_(program), outermost_(outermost), builder_(outermost->getLoc(), outermost) {
    for (const Assignment &assignment : program.assignments) {
      addReference(assignment.target);
      for (const auto &[value, read] : assignment.reads)
        addReference(read);
    }
  }

  void run() {
    Value sound = emitGuard();
    if (matchPattern(sound, m_Zero()))
      return;
    auto choice = scf::IfOp::create(builder_, outermost_->getResultTypes(), sound,
                                    /*addThenBlock=*/true, /*addElseBlock=*/true);
    builder_.setInsertionPointToStart(choice.thenBlock());
    auto views = llvm::map_to_vector(references_, [&](const Reference &r) { return emitView(r); });
    auto viewOf = [&](const Reference &reference) {
      return views[llvm::find(references_, reference) - references_.begin()];
    };
    for (const Assignment &assignment : program_.assignments)
      emitOp(assignment, viewOf);
    scf::YieldOp::create(builder_,
                         llvm::map_to_vector(program_.results, [&](const Reference &r) -> Value {
                           return memref::LoadOp::create(builder_, viewOf(r), ValueRange());
                         }));

    outermost_->replaceAllUsesWith(choice);
    builder_.setInsertionPointToStart(choice.elseBlock());
    outermost_->moveBefore(scf::YieldOp::create(builder_, outermost_->getResults()));
  }

private:
  void addReference(const Reference &reference) {
    if (!llvm::is_contained(references_, reference))
      references_.push_back(reference);
  }

  Value number(int64_t value) { return arith::ConstantIndexOp::create(builder_, value); }
  Value valueOf(AffineExpr expr) {
    return affine::expandAffineExpr(builder_, builder_.getLoc(), expr, {},
                                    program_.symbols.getArrayRef());
  }
  Value countOf(unsigned loop) { return valueOf(program_.loops[loop].count); }
  template <typename Op>
  Value apply(Value a, Value b) {
    return builder_.createOrFold<Op>(a, b);
  }

  Value magnitudeOf(Value value) {
    return apply<arith::MaxSIOp>(value, apply<arith::SubIOp>(number(0), value));
  }

  void require(arith::CmpIPredicate predicate, Value a, Value b) {
    guard_ = apply<arith::AndIOp>(builder_.createOrFold<arith::CmpIOp>(predicate, a, b), guard_);
  }
  void requireWithin(Value value, int64_t least, int64_t most) {
    require(arith::CmpIPredicate::sge, value, number(least));
    require(arith::CmpIPredicate::sle, value, number(most));
  }

  void requireInBounds(const LinearIndex &index, Value size, bool isTarget) {
    Value lowest = valueOf(index.offset);
    Value highest = lowest;
    requireWithin(lowest, 0, kMaxOffset);
    for (auto [loop, expr] : llvm::reverse(index.steps)) {
      Value step = valueOf(expr);
      requireWithin(step, -kMaxFactor, kMaxFactor);
      // A loop that steps over all that the loops inside it reach never comes to an element twice.
      if (isTarget)
        require(arith::CmpIPredicate::sgt, magnitudeOf(step),
                apply<arith::SubIOp>(highest, lowest));
      Value reach = apply<arith::MulIOp>(step, apply<arith::SubIOp>(countOf(loop), number(1)));
      lowest = apply<arith::AddIOp>(lowest, apply<arith::MinSIOp>(reach, number(0)));
      highest = apply<arith::AddIOp>(highest, apply<arith::MaxSIOp>(reach, number(0)));
    }
    require(arith::CmpIPredicate::sge, lowest, number(0));
    require(arith::CmpIPredicate::slt, highest, size);
  }

  /// A view may name one element twice. It does not if its strides grow in one direction, each
  /// stepping over all the smaller ones.
  void requireDistinctElements(Value buffer) {
    if (cast<MemRefType>(buffer.getType()).getLayout().isIdentity())
      return;
    auto layout = memref::ExtractStridedMetadataOp::create(builder_, buffer);
    auto growAlong = [&](auto dimensions) {
      Value distinct = arith::ConstantIntOp::create(builder_, 1, 1);
      Value reach = number(0);
      for (size_t dimension : dimensions) {
        Value step = magnitudeOf(layout.getStrides()[dimension]);
        distinct = apply<arith::AndIOp>(
            builder_.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sgt, step, reach), distinct);
        Value steps = apply<arith::SubIOp>(layout.getSizes()[dimension], number(1));
        reach = apply<arith::AddIOp>(reach, apply<arith::MulIOp>(step, steps));
      }
      return distinct;
    };
    auto dimensions = llvm::seq(layout.getSizes().size());
    Value byRows = growAlong(llvm::reverse(dimensions));
    guard_ = apply<arith::AndIOp>(apply<arith::OrIOp>(byRows, growAlong(dimensions)), guard_);
  }

  Value emitGuard() {
    guard_ = arith::ConstantIntOp::create(builder_, 1, 1);
    for (unsigned loop = 0; loop < program_.loops.size(); ++loop)
      requireWithin(countOf(loop), 1, kMaxFactor);
    SetVector<Value> buffers, written;
    for (const Reference &reference : references_) {
      if (reference.isCarried())
        continue;
      bool isTarget = llvm::any_of(
          program_.assignments, [&](const Assignment &each) { return each.target == reference; });
      for (auto [dimension, index] : llvm::enumerate(reference.indices))
        requireInBounds(index, builder_.createOrFold<memref::DimOp>(reference.buffer, dimension),
                        isTarget);
      buffers.insert(reference.buffer);
      if (isTarget)
        written.insert(reference.buffer);
    }
    for (Value target : written) {
      requireDistinctElements(target);
      buffers.remove(target);
      for (Value other : buffers)
        guard_ = apply<arith::AndIOp>(graph::emitDisjoint(builder_, target, other), guard_);
    }
    return guard_;
  }

  /// A memref with one dimension for each loop that moves the reference.
  Value emitView(const Reference &reference) {
    SetVector<unsigned> loops = reference.loops();
    auto sizes = llvm::map_to_vector(loops, [&](unsigned loop) -> OpFoldResult {
      if (auto known = dyn_cast<AffineConstantExpr>(program_.loops[loop].count))
        return builder_.getIndexAttr(known.getValue());
      return countOf(loop);
    });
    if (reference.isCarried())
      return memref::AllocOp::create(builder_, sizes, reference.buffer.getType());

    auto layout = memref::ExtractStridedMetadataOp::create(builder_, reference.buffer);
    auto materialize = [&](OpFoldResult known) {
      return getValueOrCreateConstantIndexOp(builder_, builder_.getLoc(), known);
    };
    auto addTerm = [&](Value &sum, AffineExpr factor, Value stride) {
      sum = apply<arith::AddIOp>(apply<arith::MulIOp>(valueOf(factor), stride), sum);
    };
    Value offset = materialize(layout.getConstifiedMixedOffset());
    SmallVector<Value> strides(loops.size(), number(0));
    for (auto [index, stride] :
         llvm::zip_equal(reference.indices, layout.getConstifiedMixedStrides())) {
      addTerm(offset, index.offset, materialize(stride));
      for (auto [loop, step] : index.steps)
        addTerm(strides[llvm::find(loops, loop) - loops.begin()], step, materialize(stride));
    }
    auto view = memref::ReinterpretCastOp::create(
        builder_, reference.buffer, getAsOpFoldResult(offset), sizes, getAsOpFoldResult(strides));
    view->setAttr(kUncheckedAttr, builder_.getUnitAttr());
    return view;
  }

  void emitOp(const Assignment &assignment, function_ref<Value(const Reference &)> viewOf) {
    SmallVector<Reference> operands;
    for (const auto &[value, read] : assignment.reads)
      if (read != assignment.target && !llvm::is_contained(operands, read))
        operands.push_back(read);
    operands.push_back(assignment.target);
    auto maps = llvm::map_to_vector(operands, [&](const Reference &reference) {
      auto positions = llvm::map_to_vector(reference.loops(), [&](unsigned loop) -> unsigned {
        return llvm::find(assignment.loops, loop) - assignment.loops.begin();
      });
      return AffineMap::getMultiDimMapWithTargets(assignment.loops.size(), positions,
                                                  builder_.getContext());
    });
    auto kinds = llvm::map_to_vector(assignment.loops, [&](unsigned loop) {
      return assignment.target.loops().contains(loop) ? utils::IteratorType::parallel
                                                      : utils::IteratorType::reduction;
    });
    SmallVector<Value> views = llvm::map_to_vector(operands, viewOf);
    auto op = linalg::GenericOp::create(
        builder_, assignment.value.getLoc(), ValueRange(views).drop_back(), views.back(), maps,
        kinds, [&](OpBuilder &body, Location, ValueRange elements) {
          IRMapping values;
          for (const auto &[value, read] : assignment.reads)
            values.map(value, elements[llvm::find(operands, read) - operands.begin()]);
          emitBody(body, assignment, values);
        });
    op->setAttr(graph::kApartAttr, builder_.getUnitAttr());
    graph::eraseDeadOps(op);
  }

  void emitBody(OpBuilder &body, const Assignment &assignment, IRMapping &values) {
    Location loc = assignment.value.getLoc();
    for (auto [position, number] : llvm::enumerate(assignment.loops)) {
      const Loop &loop = program_.loops[number];
      Value iteration = linalg::IndexOp::create(body, loc, position);
      values.map(loop.counter, affine::expandAffineExpr(
                                   body, loc, body.getAffineDimExpr(0) * loop.step + loop.first,
                                   iteration, program_.symbols.getArrayRef()));
    }
    for (Operation *op : assignment.ops)
      body.clone(*op, values);
    linalg::YieldOp::create(body, loc, values.lookupOrDefault(assignment.value));
  }

  const LoopProgram &program_;
  Operation *outermost_;
  ImplicitLocOpBuilder builder_;
  SmallVector<Reference, 0> references_;
  Value guard_;
};

} // namespace

void raiseLoops(Operation *op) {
  if (isa<gpu::LaunchOp, gpu::GPUModuleOp, linalg::LinalgOp>(op) || op->hasAttr(kKernelAttr))
    return;
  if (isa<affine::AffineForOp, scf::ForOp>(op))
    if (std::optional<LoopProgram> program = readLoopProgram(op);
        program && canDistribute(*program)) {
      if (isWorthRaising(*program, op))
        Raiser(*program, op).run();
      return;
    }
  for (Region &region : op->getRegions())
    for (Operation *nested : llvm::to_vector(llvm::make_pointer_range(region.getOps())))
      raiseLoops(nested);
}

} // namespace rt::raising
