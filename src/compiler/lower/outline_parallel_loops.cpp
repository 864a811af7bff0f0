// Moves each outermost parallel loop that is worth sharing into an abi::Task. The others stay, and
// run in order.
//
//   scf.parallel (%i, %j) = (0, 0) to (%m, %n) step (1, 1) { ... }
//     ==>  rt.parallel_for @f.task, %m * %n, %captures
//          func.func private @f.task(%captures, %begin, %end) { scf.for %i { scf.for %j { ... } } }

#include "compiler/device/passes.h"
#include "compiler/dialect/rt_dialect.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/records.h"
#include "compiler/lower/rewriting.h"
#include "compiler/lower/steps.h"
#include "compiler/lower/symbols.h"
#include "compiler/settings.h"
#include "compiler/stages.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace rt::lower {
namespace {

/// Waking another thread takes about as long as this many ops.
constexpr int64_t kWorthSharing = int64_t{1} << 16;
/// A reduction is cut into this many parts whatever the threads, so that its bits do not vary.
constexpr int64_t kReductionParts = 64;

/// Estimates of ops run. They stop at kWorthSharing, which also stands for "unknown".
int64_t workOf(Region &region);

int64_t tripsOf(LoopLikeOpInterface loop) {
  const auto firsts = loop.getLoopLowerBounds();
  const auto bounds = loop.getLoopUpperBounds();
  const auto steps = loop.getLoopSteps();
  if (!firsts || !bounds || !steps)
    return kWorthSharing;
  int64_t trips = 1;
  for (auto [first, bound, step] : llvm::zip(*firsts, *bounds, *steps)) {
    const auto known = getConstantIntValues({first, bound, step});
    int64_t span = 0;
    if (!known || (*known)[2] <= 0 || llvm::SubOverflow((*known)[1], (*known)[0], span))
      return kWorthSharing;
    const int64_t count =
        std::clamp<int64_t>(llvm::divideCeilSigned(span, (*known)[2]), 0, kWorthSharing);
    trips = std::min(trips * count, kWorthSharing);
  }
  return trips;
}

int64_t workOf(Operation *op) {
  if (auto copy = dyn_cast<memref::CopyOp>(op); copy && copy.getSource().getType().hasStaticShape())
    return std::min(copy.getSource().getType().getNumElements(), kWorthSharing);
  if (isa<func::CallOp, func::CallIndirectOp, memref::CopyOp>(op) || op->getNumSuccessors() != 0)
    return kWorthSharing;
  if (auto call = dyn_cast<LLVM::CallOp>(op)) {
    constexpr int64_t kLibmWork = 100;
    return call.getCallee().value_or("").starts_with(kLibmPrefix) ? kLibmWork : kWorthSharing;
  }
  int64_t work = 1;
  for (Region &region : op->getRegions())
    work += workOf(region);
  if (auto loop = dyn_cast<LoopLikeOpInterface>(op))
    work *= tripsOf(loop);
  return std::min(work, kWorthSharing);
}

int64_t workOf(Region &region) {
  int64_t work = 0;
  for (Operation &op : region.getOps())
    work += workOf(&op);
  return std::min(work, kWorthSharing);
}

bool isInKernel(Operation *op) {
  return op->getParentOfType<FunctionOpInterface>()->hasAttr(kKernelAttr);
}

bool shouldShare(scf::ParallelOp loop, const Settings &settings) {
  if (tripsOf(loop) <= 1 || loop->hasAttr(device::kSerialAttr) ||
      !loop->getParentOfType<FunctionOpInterface>())
    return false;
  const auto isExact = [](Type type) { return getElementTypeOrSelf(type).isIntOrIndex(); };
  if (settings.strictFp && !llvm::all_of(loop.getResultTypes(), isExact))
    return false;
  // rt-cpu has weighed its own loops.
  return isInKernel(loop) || workOf(loop) >= kWorthSharing;
}

using Values = SmallVector<Value>;
using NestBody = function_ref<Values(ValueRange indices, ValueRange carried)>;

class Outliner {
public:
  Outliner(scf::ParallelOp loop, SymbolTable &symbols, const LLVMTypeConverter &converter)
      : loop_(loop), symbols_(symbols), converter_(converter), emit_(loop) {}

  LogicalResult run() {
    countIterations();
    if (loop_.getNumResults() == 0) {
      const auto runRange = [&](Value begin, Value end) {
        forRange(begin, end, {}, [&](ValueRange indices, ValueRange) {
          cloneRegion(emit_, loop_.getRegion(), indices);
          return Values();
        });
      };
      if (failed(share(total_, runRange)))
        return failure();
    } else if (failed(shareReduction())) {
      return failure();
    }
    loop_.erase();
    return success();
  }

private:
  Value constant(int64_t value) { return arith::ConstantIndexOp::create(emit_, value); }

  template <typename OpT>
  Value apply(Value left, Value right) {
    return emit_.createOrFold<OpT>(left, right);
  }

  Value castIndex(Value value, Type type) {
    return emit_.createOrFold<arith::IndexCastOp>(type, value);
  }

  void countIterations() {
    total_ = constant(1);
    for (auto [first, bound, step] :
         llvm::zip(loop_.getLowerBound(), loop_.getUpperBound(), loop_.getStep())) {
      Value forward =
          emit_.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sgt, step, constant(0));
      ir::CheckOp::create(emit_, forward, "the step of a parallel loop is %d, not positive", step);
      Value span = apply<arith::SubIOp>(apply<arith::MaxSIOp>(bound, first), first);
      counts_.push_back(apply<arith::CeilDivUIOp>(span, step));
      total_ = apply<arith::MulIOp>(total_, counts_.back());
    }
  }

  Values forEach(Value begin, Value end, ValueRange initial, NestBody body) {
    return scf::ForOp::create(emit_, begin, end, constant(1), initial,
                              [&](OpBuilder &, Location, Value index, ValueRange carried) {
                                scf::YieldOp::create(emit_, body(index, carried));
                              })
        .getResults();
  }

  Value indexAt(size_t dimension, Value counter) {
    return apply<arith::AddIOp>(apply<arith::MulIOp>(counter, loop_.getStep()[dimension]),
                                loop_.getLowerBound()[dimension]);
  }

  /// Runs iterations [begin, end), which are not none, a row at a time: the innermost loop stays
  /// free of divisions.
  Values forRange(Value begin, Value end, ValueRange initial, NestBody body) {
    const size_t last = counts_.size() - 1;
    Values indices(counts_.size());
    const auto runRow = [&](Value from, Value to, ValueRange before) {
      return forEach(from, to, before, [&](ValueRange column, ValueRange carried) {
        indices[last] = indexAt(last, column.front());
        return body(indices, carried);
      });
    };
    if (last == 0)
      return runRow(begin, end, initial);

    Value width = counts_[last];
    Value firstRow = apply<arith::DivUIOp>(begin, width);
    Value endRow = apply<arith::CeilDivUIOp>(end, width);
    return forEach(firstRow, endRow, initial, [&](ValueRange row, ValueRange carried) {
      Value rest = row.front();
      for (size_t dimension = last - 1; dimension > 0; --dimension) {
        indices[dimension] = indexAt(dimension, apply<arith::RemUIOp>(rest, counts_[dimension]));
        rest = apply<arith::DivUIOp>(rest, counts_[dimension]);
      }
      indices[0] = indexAt(0, rest);
      Value start = apply<arith::MulIOp>(row.front(), width);
      Value from = apply<arith::MaxSIOp>(apply<arith::SubIOp>(begin, start), constant(0));
      return runRow(from, apply<arith::MinSIOp>(apply<arith::SubIOp>(end, start), width), carried);
    });
  }

  Values combine(ValueRange left, ValueRange right) {
    Values combined;
    for (auto [region, a, b] : llvm::zip(loop_.getBody()->back().getRegions(), left, right))
      combined.push_back(cloneRegion(emit_, region, {a, b}).front());
    return combined;
  }

  /// No neutral element is known, so a part starts from its first iteration's values.
  Values reduceRange(Value begin, Value end) {
    Values initial = loop_.getInitVals();
    initial.push_back(arith::ConstantIntOp::create(emit_, 1, 1));
    Values totals = forRange(begin, end, initial, [&](ValueRange indices, ValueRange carried) {
      const Values fresh = cloneRegion(emit_, loop_.getRegion(), indices);
      Values next = scf::IfOp::create(
                        emit_, carried.back(),
                        [&](OpBuilder &, Location) { scf::YieldOp::create(emit_, fresh); },
                        [&](OpBuilder &, Location) {
                          scf::YieldOp::create(emit_, combine(carried.drop_back(), fresh));
                        })
                        .getResults();
      next.push_back(arith::ConstantIntOp::create(emit_, 0, 1));
      return next;
    });
    totals.pop_back();
    return totals;
  }

  LogicalResult shareReduction() {
    const FailureOr<Type> record = recordOf(loop_.getResults());
    if (failed(record))
      return failure();
    Value parts = apply<arith::MinSIOp>(total_, constant(kReductionParts));
    Value partials = emit_.stackSlot(*record, kReductionParts);
    const auto slotOf = [&](Value part) -> Value {
      return LLVM::GEPOp::create(emit_, emit_.pointerType(), *record, partials,
                                 ValueRange(castIndex(part, emit_.getI64Type())));
    };
    const auto startOf = [&](Value part) {
      return apply<arith::DivUIOp>(apply<arith::MulIOp>(part, total_), parts);
    };
    const auto runParts = [&](Value begin, Value end) {
      forEach(begin, end, {}, [&](ValueRange part, ValueRange) {
        Value from = startOf(part.front());
        const Values totals =
            reduceRange(from, startOf(apply<arith::AddIOp>(part.front(), constant(1))));
        storeRecord(*record, totals, slotOf(part.front()));
        return Values();
      });
    };
    if (failed(share(parts, runParts)))
      return failure();
    loop_.replaceAllUsesWith(
        forEach(constant(0), parts, loop_.getInitVals(), [&](ValueRange part, ValueRange carried) {
          return combine(carried, loadRecord(*record, carried.getTypes(), slotOf(part.front())));
        }));
    return success();
  }

  FailureOr<Type> recordOf(ValueRange values) {
    SmallVector<Type> fields;
    for (Type type : values.getTypes()) {
      fields.push_back(converter_.convertType(type));
      if (!fields.back())
        return loop_.emitError("a value of type ") << type << " cannot pass between threads";
    }
    return Type(LLVM::LLVMStructType::getLiteral(loop_.getContext(), fields));
  }

  Value fieldOf(Type record, Value pointer, size_t position) {
    return LLVM::GEPOp::create(emit_, emit_.pointerType(), record, pointer,
                               ArrayRef<LLVM::GEPArg>{0, static_cast<int32_t>(position)});
  }

  void storeRecord(Type record, ValueRange values, Value pointer) {
    for (auto [position, value, field] :
         llvm::enumerate(values, cast<LLVM::LLVMStructType>(record).getBody())) {
      Value converted = emit_.convert(value, field);
      emit_.store(converted, fieldOf(record, pointer, position));
    }
  }

  Values loadRecord(Type record, TypeRange types, Value pointer) {
    Values values;
    for (auto [position, type, field] :
         llvm::enumerate(types, cast<LLVM::LLVMStructType>(record).getBody()))
      values.push_back(emit_.convert(emit_.load(field, fieldOf(record, pointer, position)), type));
    return values;
  }

  /// Runs [0, count) by a new task, whose body `runRange` builds.
  LogicalResult share(Value count, function_ref<void(Value begin, Value end)> runRange) {
    auto parent = loop_->getParentOfType<FunctionOpInterface>();
    Type wide = emit_.getI64Type();
    auto task = func::FuncOp::create(loop_.getLoc(), (parent.getName() + ".task").str(),
                                     emit_.getFunctionType({emit_.pointerType(), wide, wide}, {}));
    task.setPrivate();
    task->setAttr(kNameAttr, userNameOf(parent));
    symbols_.insert(task, parent->getIterator());

    emit_.setInsertionPointToStart(task.addEntryBlock());
    Value begin = castIndex(task.getArgument(1), emit_.getIndexType());
    runRange(begin, castIndex(task.getArgument(2), emit_.getIndexType()));
    func::ReturnOp::create(emit_);

    const FailureOr<Value> captures = capture(task);
    if (failed(captures))
      return failure();
    launch(task, castIndex(count, wide), *captures);
    return success();
  }

  /// Passes what the task uses from outside through memory, but for constants, which it repeats.
  FailureOr<Value> capture(func::FuncOp task) {
    Region &body = task.getBody();
    llvm::MapVector<Value, SmallVector<OpOperand *>> uses;
    body.walk([&](Operation *op) {
      for (OpOperand &operand : op->getOpOperands())
        if (!body.isAncestor(operand.get().getParentRegion()))
          uses[operand.get()].push_back(&operand);
    });
    const auto redirect = [&](Value outer, Value inner) {
      for (OpOperand *use : uses[outer])
        use->set(inner);
    };

    emit_.setInsertionPointToStart(&body.front());
    Values captured;
    for (Value value : llvm::make_first_range(uses)) {
      if (matchPattern(value, m_Constant()))
        redirect(value, emit_.clone(*value.getDefiningOp())->getResult(0));
      else
        captured.push_back(value);
    }
    const FailureOr<Type> record = recordOf(captured);
    if (failed(record))
      return failure();
    const Values loaded = loadRecord(*record, ValueRange(captured).getTypes(), task.getArgument(0));
    for (auto [outer, inner] : llvm::zip(captured, loaded))
      redirect(outer, inner);

    emit_.setInsertionPoint(loop_);
    Value captures = emit_.stackSlot(*record);
    storeRecord(*record, captured, captures);
    return captures;
  }

  /// A loop that turns out short runs on this thread, and an empty one not at all.
  void launch(func::FuncOp task, Value count, Value captures) {
    const OpBuilder::InsertionGuard guard(emit_);
    const auto ifMoreThan = [&](int64_t iterations, bool withElse) {
      Value more = emit_.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sgt, total_,
                                                     constant(iterations));
      return scf::IfOp::create(emit_, more, withElse);
    };
    const int64_t work = isInKernel(loop_) ? kWorthSharing : workOf(loop_.getRegion());
    auto isLong = ifMoreThan(std::max<int64_t>(kWorthSharing / work, 1), /*withElse=*/true);
    emit_.setInsertionPointToStart(isLong.thenBlock());
    ir::ParallelForOp::create(emit_, task.getName(), count, captures);
    emit_.setInsertionPointToStart(isLong.elseBlock());
    emit_.setInsertionPointToStart(ifMoreThan(0, /*withElse=*/false).thenBlock());
    func::CallOp::create(emit_, task, ValueRange{captures, emit_.i64(0), count});
  }

  scf::ParallelOp loop_;
  SymbolTable &symbols_;
  const LLVMTypeConverter &converter_;
  Emitter emit_;
  Values counts_;
  Value total_;
};

} // namespace

LogicalResult outlineParallelLoops(ModuleOp module) {
  const Settings settings = Settings::of(module);
  if (settings.reference)
    return success();
  SmallVector<scf::ParallelOp> loops;
  module.walk<WalkOrder::PreOrder>([&](scf::ParallelOp loop) {
    if (!shouldShare(loop, settings))
      return WalkResult::advance();
    loops.push_back(loop);
    return WalkResult::skip();
  });
  SymbolTable symbols(module);
  const LLVMTypeConverter converter(module.getContext());
  return success(llvm::all_of(loops, [&](scf::ParallelOp loop) {
    return succeeded(Outliner(loop, symbols, converter).run());
  }));
}

} // namespace rt::lower
