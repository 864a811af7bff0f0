#include "compiler/codegen/emitter.h"

#include "compiler/dialect/rt_dialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace rt::codegen {
namespace {

constexpr int64_t kMaxStackScratchBytes = int64_t{16} << 10;

} // namespace

Type withWidth(Type element, int64_t width) {
  return width == 1 ? element : VectorType::get(width, element);
}

int64_t widthOf(Value value) {
  auto type = dyn_cast<VectorType>(value.getType());
  return type ? type.getNumElements() : 1;
}

int64_t bytesOf(Type element) {
  if (auto complex = dyn_cast<ComplexType>(element))
    return 2 * bytesOf(complex.getElementType());
  return element.isIndex() ? 8 : llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
}

Values Emitter::loop(const Index &begin, const Index &end, const Index &step, const Values &carried,
                     CarryingBody body) {
  if (std::optional<int64_t> span = (end - begin).known(); span && span <= step.known())
    return *span > 0 ? body(begin, carried) : carried;
  Value lower = begin.value(*this);
  Value upper = end.value(*this);
  auto loop = scf::ForOp::create(*this, lower, upper, step.value(*this), carried,
                                 [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  Values next = body({*this, loop.getInductionVar()}, Values(ValueRange(loop.getRegionIterArgs())));
  scf::YieldOp::create(*this, next);
  return Values(ValueRange(loop.getResults()));
}

void Emitter::loop(const Index &begin, const Index &end, const Index &step, Body body) {
  loop(begin, end, step, {}, [&](const Index &i, const Values &) {
    body(i);
    return Values();
  });
}

Values Emitter::unrolledLoop(const Index &count, int64_t factor, const Values &carried,
                             CarryingBody body) {
  auto repeat = [&](const Index &first, int64_t times, Values values) {
    for (int64_t i = 0; i < times; ++i)
      values = body(first + i, values);
    return values;
  };
  Index whole = count / factor * factor;
  Values values = loop(0, whole, factor, carried, [&](const Index &i, const Values &current) {
    return repeat(i, factor, current);
  });
  if (std::optional<int64_t> rest = (count - whole).known())
    return repeat(whole, *rest, values);
  return loop(whole, count, 1, values, body);
}

Values Emitter::vectorLoop(const Index &begin, const Index &end, int64_t width,
                           const Values &carried, VectorBody body) {
  Index whole = begin + (end - begin) / width * width;
  Index rest = width == 1 ? 0 : end - whole;
  Values values = loop(begin, whole, width, carried, [&](const Index &i, const Values &current) {
    return body(i, width, current);
  });
  return chooseLess(
      0, rest, [&] { return body(whole, {width, rest}, values); }, [&] { return values; });
}

void Emitter::parallelLoop(const Index &count, Body body) {
  if (count.is(1))
    return body(0);
  Value lower = Index(0).value(*this);
  Value upper = count.value(*this);
  auto loop = scf::ParallelOp::create(*this, lower, upper, Index(1).value(*this));
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  body({*this, loop.getInductionVars().front()});
}

Value Emitter::isLess(const Index &a, const Index &b) {
  Value left = a.value(*this);
  return arith::CmpIOp::create(*this, arith::CmpIPredicate::slt, left, b.value(*this));
}

Values Emitter::chooseLess(const Index &a, const Index &b, function_ref<Values()> then,
                           function_ref<Values()> otherwise) {
  if (a.variablePart().sameAs(b.variablePart()))
    return a.constantPart() < b.constantPart() ? then() : otherwise();
  Value condition = isLess(a, b);
  // The result types are known only once a branch has been built.
  Region branches[2];
  auto build = [&](Region &region, function_ref<Values()> branch) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(&region.emplaceBlock());
    return scf::YieldOp::create(*this, branch());
  };
  scf::YieldOp yield = build(branches[0], then);
  build(branches[1], otherwise);
  auto choice = scf::IfOp::create(*this, yield.getOperandTypes(), condition, false, false);
  choice.getThenRegion().takeBody(branches[0]);
  choice.getElseRegion().takeBody(branches[1]);
  return Values(ValueRange(choice.getResults()));
}

void Emitter::ifLess(const Index &a, const Index &b, function_ref<void()> then,
                     function_ref<void()> otherwise) {
  auto withoutResults = [](function_ref<void()> branch) {
    return [branch] {
      if (branch)
        branch();
      return Values();
    };
  };
  chooseLess(a, b, withoutResults(then), withoutResults(otherwise));
}

Index Emitter::selectLess(const Index &a, const Index &b, const Index &then,
                          const Index &otherwise) {
  if (a.known() && b.known())
    return a.constantPart() < b.constantPart() ? then : otherwise;
  if (then.sameAs(otherwise))
    return then;
  Value condition = isLess(a, b);
  Value first = then.value(*this);
  return {*this, arith::SelectOp::create(*this, condition, first, otherwise.value(*this))};
}

void Emitter::withScratch(Type element, const Index &count,
                          function_ref<void(const Pointer &)> body) {
  IntegerAttr alignment = getI64IntegerAttr(kCacheLineBytes);
  std::optional<int64_t> size = count.known();
  if (addressing == Addressing::RawPointers && size && *size >= 0 &&
      *size <= kMaxStackScratchBytes / bytesOf(element))
    return body(
        pointerTo(memref::AllocaOp::create(*this, MemRefType::get(*size, element), alignment)));
  Value buffer = memref::AllocOp::create(*this, MemRefType::get(ShapedType::kDynamic, element),
                                         count.value(*this), alignment);
  body(pointerTo(buffer));
  memref::DeallocOp::create(*this, buffer);
}

void Emitter::withScratch(ArrayRef<Scratch> needs, function_ref<void()> body) {
  if (needs.empty())
    return body();
  withScratch(needs.front().element, needs.front().count, [&](const Pointer &room) {
    needs.front().slot = room;
    withScratch(needs.drop_front(), body);
  });
}

Pointer Emitter::pointerTo(Value memref) {
  if (addressing == Addressing::Memrefs)
    return {memref, getElementTypeOrSelf(memref), 0};
  Value address = memref::ExtractAlignedPointerAsIndexOp::create(*this, memref);
  address = arith::IndexCastOp::create(*this, getI64Type(), address);
  return {LLVM::IntToPtrOp::create(*this, LLVM::LLVMPointerType::get(getContext()), address),
          getElementTypeOrSelf(memref), 0};
}

Index Emitter::threadCount() { return {*this, ir::ThreadCountOp::create(*this, getIndexType())}; }

Value Emitter::splat(Value scalar, int64_t width) {
  if (width == 1)
    return scalar;
  TypedAttr known;
  if (matchPattern(scalar, m_Constant(&known)) && isa<IntegerAttr, FloatAttr>(known))
    return constant(known, width);
  return vector::BroadcastOp::create(*this, withWidth(scalar.getType(), width), scalar);
}

Value Emitter::constant(TypedAttr scalar, int64_t width) {
  if (width > 1)
    scalar = DenseElementsAttr::get(VectorType::get(width, scalar.getType()), scalar);
  return arith::ConstantOp::create(*this, scalar);
}

Value Emitter::zero(Type element, int64_t width) {
  if (auto complex = dyn_cast<ComplexType>(element)) {
    Value part = zero(complex.getElementType(), 1);
    return complex::CreateOp::create(*this, complex, part, part);
  }
  return constant(getZeroAttr(element), width);
}

int64_t Emitter::lanesOf(Type element) const {
  return std::max<int64_t>(1, settings.cpu.vectorBytes / bytesOf(element));
}

} // namespace rt::codegen
