// Turns kernels into plain functions, and the `gpu` ops in them into a few primitives.
//
//   %y, %valid = gpu.shuffle xor %x, %one, %width : f64
//     ==>  two ReadLane of i32, from the lane `LaneId ^ 1`

#include "compiler/device/legalize/steps.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/rewriting.h"
#include "compiler/math/expression.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/Utils/GPUUtils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::legalize {
namespace {

using device::Primitive;
using numerics::Expr;

constexpr int64_t kMostThreads = 1024;

/// A new buffer of `type` in workgroup memory. As a global it needs no hidden argument.
Value workgroupBuffer(ImplicitLocOpBuilder &builder, SymbolTable &symbols, MemRefType type) {
  OpBuilder detached(builder.getContext());
  auto global = memref::GlobalOp::create(
      detached, builder.getLoc(), "rt_workgroup", builder.getStringAttr("private"), type,
      builder.getUnitAttr(), /*constant=*/false, builder.getI64IntegerAttr(16));
  return memref::GetGlobalOp::create(builder, type, symbols.insert(global).getValue());
}

class GpuOpLowering {
public:
  GpuOpLowering(Operation *op, SymbolTable &symbols, int64_t subgroupSize)
      : builder_(op, /*hasFma=*/false), symbols_(symbols), subgroupSize_(subgroupSize),
        knownBlockSize_(op->getParentOfType<gpu::GPUFuncOp>().getKnownBlockSize().value_or(
            ArrayRef<int32_t>())) {}

  /// What stands for the op's results; nothing for an op that goes with its parent.
  std::optional<SmallVector<Value>> lower(Operation *op) {
    using Results = std::optional<SmallVector<Value>>;
    const auto one = [](Expr result) { return SmallVector<Value>{result.value()}; };
    const auto asIndex = [&](Expr number) { return one(toIndex(number)); };
    const auto axis = [](auto query) { return static_cast<int>(query.getDimension()); };
    return TypeSwitch<Operation *, Results>(op)
        .Case([&](gpu::ThreadIdOp query) { return asIndex(threadId(axis(query))); })
        .Case([&](gpu::BlockDimOp query) { return asIndex(blockSize(axis(query))); })
        .Case([&](gpu::BlockIdOp query) { return asIndex(ask(Primitive::BlockId, axis(query))); })
        .Case([&](gpu::GridDimOp query) { return asIndex(ask(Primitive::GridSize, axis(query))); })
        .Case([&](gpu::GlobalIdOp query) {
          Expr block = toIndex(ask(Primitive::BlockId, axis(query)));
          Expr start = block * toIndex(blockSize(axis(query)));
          return one(start + toIndex(threadId(axis(query))));
        })
        .Case([&](gpu::LaneIdOp) { return asIndex(ask(Primitive::LaneId)); })
        .Case([&](gpu::SubgroupIdOp) { return asIndex(subgroupId()); })
        .Case([&](gpu::SubgroupSizeOp) { return asIndex(constant(subgroupSize_)); })
        .Case([&](gpu::NumSubgroupsOp) { return asIndex(subgroupCount()); })
        .Case([&](gpu::BarrierOp) {
          ask(Primitive::Barrier);
          return SmallVector<Value>();
        })
        .Case<gpu::ShuffleOp, gpu::RotateOp>([&](auto exchange) { return shuffle(exchange); })
        .Case<gpu::SubgroupReduceOp, gpu::AllReduceOp>([&](auto all) { return one(reduce(all)); })
        .Default([](Operation *) { return std::nullopt; });
  }

private:
  using Combine = function_ref<Expr(Expr, Expr)>;

  Expr of(Value value) { return {builder_, value}; }
  Expr constant(int64_t number) { return of(arith::ConstantIntOp::create(builder_, number, 32)); }
  Expr toIndex(Expr number) { return number.cast<arith::IndexCastUIOp>(builder_.getIndexType()); }

  Expr call(Primitive primitive, Expr first, Expr second) {
    Value kind = constant(static_cast<int64_t>(primitive)).value();
    return of(func::CallOp::create(builder_, kPrimitiveFunction, builder_.getI32Type(),
                                   ValueRange{kind, first.value(), second.value()})
                  .getResult(0));
  }
  Expr ask(Primitive primitive, int axis = 0) {
    Expr operand = constant(axis);
    return call(primitive, operand, operand);
  }

  Expr threadId(int axis) {
    const bool isAlone = !knownBlockSize_.empty() && knownBlockSize_[axis] == 1;
    return isAlone ? constant(0) : ask(Primitive::ThreadId, axis);
  }
  Expr blockSize(int axis) {
    return knownBlockSize_.empty() ? ask(Primitive::BlockSize, axis)
                                   : constant(knownBlockSize_[axis]);
  }
  Expr threadCount() {
    Expr count = blockSize(0);
    for (int axis : {1, 2})
      count = count * blockSize(axis);
    return count;
  }
  Expr inSubgroups(Expr threads) { return threads.apply<arith::DivUIOp>(constant(subgroupSize_)); }
  Expr subgroupCount() { return inSubgroups(threadCount() + constant(subgroupSize_ - 1)); }
  Expr subgroupId() {
    Expr thread = threadId(2);
    for (int axis : {1, 0}) {
      thread = thread * blockSize(axis);
      thread = thread + threadId(axis);
    }
    return inSubgroups(thread);
  }

  /// What `lane` holds as `value`, of any type.
  Expr readLane(Expr value, Expr lane) {
    return numerics::piecewise(value, /*rank=*/0, [&](ArrayRef<Expr> scalars) {
      Expr scalar = scalars.front();
      Expr bits = scalar.isFloat() ? scalar.bits() : scalar;
      const Type word = builder_.getI32Type(), original = bits.type();
      const auto read = [&](Expr part) { return call(Primitive::ReadLane, part, lane); };
      if (original == word) {
        bits = read(bits);
      } else if (original.getIntOrFloatBitWidth() < 32) {
        bits = read(bits.cast<arith::ExtUIOp>(word)).cast<arith::TruncIOp>(original);
      } else {
        const auto half = [&](int shift) {
          return read((bits >> shift).cast<arith::TruncIOp>(word)).cast<arith::ExtUIOp>(original)
                 << shift;
        };
        Expr low = half(0);
        bits = low | half(32);
      }
      return scalar.isFloat() ? bits.cast<arith::BitcastOp>(scalar.type()) : bits;
    });
  }

  /// Exchanges within each run of `width` lanes. A lane with no source there keeps its value.
  SmallVector<Value> exchange(Value value, Expr width, function_ref<Expr(Expr)> sourceOf) {
    Expr lane = ask(Primitive::LaneId) & constant(subgroupSize_ - 1);
    Expr position = lane.apply<arith::RemUIOp>(width);
    Expr source = sourceOf(position);
    Expr valid = of(
        arith::CmpIOp::create(builder_, arith::CmpIPredicate::ult, source.value(), width.value()));
    return {readLane(of(value), select(valid, lane - position + source, lane)).value(),
            valid.value()};
  }

  SmallVector<Value> shuffle(gpu::ShuffleOp op) {
    Expr offset = of(op.getOffset());
    return exchange(op.getValue(), of(op.getWidth()), [&](Expr position) {
      switch (op.getMode()) {
      case gpu::ShuffleMode::XOR:
        return position ^ offset;
      case gpu::ShuffleMode::DOWN:
        return position + offset;
      case gpu::ShuffleMode::UP:
        return position - offset;
      case gpu::ShuffleMode::IDX:
        break;
      }
      return offset;
    });
  }

  SmallVector<Value> shuffle(gpu::RotateOp op) {
    Expr width = constant(op.getWidth());
    return exchange(op.getValue(), width, [&](Expr position) {
      return (position + op.getOffset()).apply<arith::RemUIOp>(width);
    });
  }

  Expr combine(gpu::AllReduceOperation kind, Expr a, Expr b) {
    return of(vector::makeArithReduction(builder_, builder_.getLoc(),
                                         gpu::convertReductionKind(kind), a.value(), b.value()));
  }

  /// A workgroup's last subgroup may lack lanes. Then only a cluster's first lane is sure to see
  /// all the others, so it hands out the result.
  Expr reduceLanes(Expr value, int64_t count, int64_t stride, Combine combineTwo) {
    Expr lane = ask(Primitive::LaneId);
    Expr before = subgroupId() * constant(subgroupSize_);
    Expr present = threadCount() - before;
    for (int64_t step = stride; step < count * stride; step *= 2) {
      Expr partner = lane ^ constant(step);
      Expr isThere = partner < present;
      Expr other = readLane(value, select(isThere, partner, lane));
      value = select(isThere, combineTwo(value, other), value);
    }
    return readLane(value, lane & constant(~((count - 1) * stride)));
  }

  Expr reduce(gpu::SubgroupReduceOp op) {
    return reduceLanes(of(op.getValue()), op.getClusterSize().value_or(subgroupSize_),
                       op.getClusterStride(),
                       [&](Expr a, Expr b) { return combine(op.getOp(), a, b); });
  }

  Expr reduce(gpu::AllReduceOp op) {
    const auto combineTwo = [&](Expr a, Expr b) {
      if (std::optional<gpu::AllReduceOperation> kind = op.getOp())
        return combine(*kind, a, b);
      return of(lower::cloneRegion(builder_, op.getBody(), {a.value(), b.value()}).front());
    };
    Value parts = workgroupBuffer(
        builder_, symbols_,
        MemRefType::get({kMostThreads / subgroupSize_}, op.getType(), AffineMap(),
                        builder_.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup)));
    Value own = reduceLanes(of(op.getValue()), subgroupSize_, 1, combineTwo).value();
    memref::StoreOp::create(builder_, own, parts, toIndex(subgroupId()).value());
    ask(Primitive::Barrier);
    Value one = toIndex(constant(1)).value(), count = toIndex(subgroupCount()).value();
    Value first = memref::LoadOp::create(builder_, parts, toIndex(constant(0)).value());
    auto loop = scf::ForOp::create(
        builder_, one, count, one, first, [&](OpBuilder &, Location, Value index, ValueRange sum) {
          Expr part = of(memref::LoadOp::create(builder_, parts, index));
          scf::YieldOp::create(builder_, combineTwo(of(sum[0]), part).value());
        });
    // In a loop the op would soon write the parts again.
    ask(Primitive::Barrier);
    return of(loop.getResult(0));
  }

  numerics::ExprBuilder builder_;
  SymbolTable &symbols_;
  int64_t subgroupSize_;
  ArrayRef<int32_t> knownBlockSize_;
};

void makePlainFunction(gpu::GPUFuncOp kernel, SymbolTable &symbols) {
  Block &entry = kernel.getBody().front();
  auto builder = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &entry);
  for (BlockArgument buffer : kernel.getWorkgroupAttributions())
    buffer.replaceAllUsesWith(
        workgroupBuffer(builder, symbols, cast<MemRefType>(buffer.getType())));
  for (BlockArgument buffer : kernel.getPrivateAttributions())
    buffer.replaceAllUsesWith(
        memref::AllocaOp::create(builder, cast<MemRefType>(buffer.getType())));
  const unsigned count = kernel.getFunctionType().getNumInputs();
  entry.eraseArguments(count, entry.getNumArguments() - count);

  IRRewriter rewriter(kernel);
  auto function =
      func::FuncOp::create(rewriter, kernel.getLoc(), kernel.getName(), kernel.getFunctionType());
  function.getBody().takeBody(kernel.getBody());
  symbols.erase(kernel);
  for (auto exit : lower::collect<gpu::ReturnOp>(function)) {
    rewriter.setInsertionPoint(exit);
    rewriter.replaceOpWithNewOp<func::ReturnOp>(exit);
  }
}

} // namespace

void lowerGpuOps(ModuleOp module, const device::ChipModel &model) {
  auto builder = OpBuilder::atBlockBegin(module.getBody());
  const Type word = builder.getI32Type();
  func::FuncOp::create(builder, module.getLoc(), kPrimitiveFunction,
                       builder.getFunctionType({word, word, word}, word))
      .setPrivate();

  SymbolTable symbols(module);
  for (auto kernel : lower::collect<gpu::GPUFuncOp>(module)) {
    kernel.getBody().walk([&](Operation *op) {
      if (!isa_and_present<gpu::GPUDialect>(op->getDialect()))
        return;
      if (auto results = GpuOpLowering(op, symbols, model.subgroupSize).lower(op))
        lower::replace(op, *results);
    });
    makePlainFunction(kernel, symbols);
  }
}

} // namespace rt::legalize
