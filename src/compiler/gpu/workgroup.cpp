#include "compiler/gpu/workgroup.h"

#include "compiler/codegen/memory_ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace rt::codegen::grid {
namespace {

/// Enough to fill any GPU, and within every limit on a grid. Past it a workgroup does several
/// turns.
constexpr int64_t kMaxWorkgroups = int64_t{1} << 14;
/// Its threads can still be counted in 32 bits.
constexpr int64_t kLargestGrid = int64_t{1} << 21;

Value resize(Emitter &emit, Value value, unsigned bits) {
  Type type = emit.getIntegerType(bits);
  unsigned current = value.getType().getIntOrFloatBitWidth();
  if (current == bits)
    return value;
  if (current < bits)
    return arith::ExtUIOp::create(emit, type, value);
  return arith::TruncIOp::create(emit, type, value);
}

/// Hardware moves 32 bits at a time.
Value shuffleBy(Emitter &emit, Value value, gpu::ShuffleMode mode, const Index &offset) {
  Type type = value.getType();
  if (type.isIndex()) {
    Value bits = arith::IndexCastOp::create(emit, emit.getI64Type(), value);
    return arith::IndexCastOp::create(emit, type, shuffleBy(emit, bits, mode, offset));
  }
  unsigned bits = type.getIntOrFloatBitWidth();
  if (isa<FloatType>(type)) {
    Value integer = arith::BitcastOp::create(emit, emit.getIntegerType(bits), value);
    return arith::BitcastOp::create(emit, type, shuffleBy(emit, integer, mode, offset));
  }
  Value lane = emit.createOrFold<arith::IndexCastOp>(emit.getI32Type(), offset.value(emit));
  Value width = arith::ConstantIntOp::create(emit, emit.settings.subgroupSize, 32);
  auto exchangeLowWord = [&](Value whole) {
    auto shuffle = gpu::ShuffleOp::create(emit, resize(emit, whole, 32), lane, width, mode);
    return resize(emit, shuffle.getShuffleResult(), bits);
  };
  Value result = exchangeLowWord(value);
  if (bits <= 32)
    return result;
  Value half = arith::ConstantIntOp::create(emit, 32, bits);
  Value high = exchangeLowWord(arith::ShRUIOp::create(emit, value, half));
  return arith::OrIOp::create(emit, result, arith::ShLIOp::create(emit, high, half));
}

} // namespace

Index spread(const Index &number, ArrayRef<int64_t> steps) {
  Index sum = 0;
  for (size_t first = 0, end = 0; first < steps.size(); first = end) {
    // Bits whose steps double move as one field.
    for (end = first + 1; end < steps.size() && steps[end] == 2 * steps[end - 1];)
      ++end;
    if (steps[first] != 0)
      sum = sum + number / (int64_t{1} << first) % (int64_t{1} << (end - first)) * steps[first];
  }
  return sum;
}

Workgroup::Workgroup(Emitter &emit, gpu::LaunchOp launch, int64_t threads)
    : emit_(emit), launch_(launch), threads_(threads), thread_(emit, launch.getThreadIds().x) {}

void Workgroup::launchGrid(Emitter &emit, const Index &count, int64_t threads, Body body) {
  Value one = Index(1).value(emit);
  Value workgroups = count.value(emit);
  auto launch =
      gpu::LaunchOp::create(emit, workgroups, one, one, Index(threads).value(emit), one, one);
  OpBuilder::InsertionGuard guard(emit);
  emit.setInsertionPointToStart(&launch.getBody().front());
  Workgroup workgroup(emit, launch, threads);
  body(workgroup, count.is(1) ? 0 : Index(emit, launch.getBlockIds().x));
  gpu::TerminatorOp::create(emit);
}

void Workgroup::launch(Emitter &emit, const Index &count, int64_t threads, Body body) {
  if (count.known() && count.known() <= kMaxWorkgroups)
    return launchGrid(emit, count, threads, body);
  launchGrid(emit, min(count, kMaxWorkgroups), threads,
             [&](Workgroup &workgroup, const Index &first) {
               emit.loop(first, count, kMaxWorkgroups, [&](const Index &number) {
                 body(workgroup, number);
                 // The next turn uses the same shared memory.
                 if (workgroup.synchronizes_)
                   workgroup.barrier();
               });
             });
}

void Workgroup::launchOnce(Emitter &emit, const Index &count, int64_t threads, Body body) {
  emit.loop(0, count, kLargestGrid, [&](const Index &first) {
    launchGrid(emit, min(count - first, kLargestGrid), threads,
               [&](Workgroup &workgroup, const Index &number) { body(workgroup, first + number); });
  });
}

void Workgroup::launchEach(Emitter &emit, const Index &count, Emitter::Body body) {
  Index workgroups = ceilDiv(count, kWorkgroupThreads);
  launch(emit, workgroups, kWorkgroupThreads, [&](Workgroup &workgroup, const Index &number) {
    Index item = number * kWorkgroupThreads + workgroup.thread();
    if ((workgroups * kWorkgroupThreads).sameAs(count))
      return body(item);
    emit.ifLess(item, count, [&] { body(item); });
  });
}

Pointer Workgroup::share(Type element, int64_t count) {
  auto space = gpu::AddressSpaceAttr::get(emit_.getContext(), gpu::AddressSpace::Workgroup);
  return emit_.pointerTo(launch_.addWorkgroupAttribution(
      MemRefType::get(count, element, AffineMap(), space), emit_.getLoc()));
}

Pointer Workgroup::shareBytes(int64_t count) { return share(emit_.getI8Type(), count); }

Pointer Workgroup::partOf(const Pointer &bytes, int64_t first, int64_t count, Type element) {
  auto type = cast<MemRefType>(bytes.base.getType()).clone({count / bytesOf(element)}, element);
  return emit_.pointerTo(
      memref::ViewOp::create(emit_, type, bytes.base, Index(first).value(emit_), ValueRange()));
}

Value Workgroup::exchange(Value value, int64_t bits) {
  return shuffleBy(emit_, value, gpu::ShuffleMode::XOR, bits);
}

Value Workgroup::readLane(Value value, const Index &lane) {
  return shuffleBy(emit_, value, gpu::ShuffleMode::IDX, lane);
}

void Workgroup::barrier() {
  synchronizes_ = true;
  gpu::BarrierOp::create(emit_);
}

Value Workgroup::mergeAll(const Combiner &combiner, Value accumulator) {
  int64_t width = emit_.settings.subgroupSize;
  for (int64_t offset = width / 2; offset > 0; offset /= 2)
    accumulator = combiner.merge(emit_, accumulator, exchange(accumulator, offset));
  int64_t subgroups = threads_ / width;
  if (subgroups == 1)
    return accumulator;

  Pointer totals = share(accumulator.getType(), subgroups);
  emit_.ifLess(thread_ % width, 1, [&] { store(emit_, accumulator, totals + thread_ / width); });
  barrier();
  for (int64_t subgroup = 1; subgroup < subgroups; ++subgroup)
    accumulator = combiner.merge(emit_, accumulator, load(emit_, totals + subgroup));
  return accumulator;
}

} // namespace rt::codegen::grid
