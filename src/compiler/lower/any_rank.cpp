#include "compiler/lower/any_rank.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace rt::lower {
namespace {

constexpr int64_t kWord = sizeof(int64_t);

} // namespace

AnyRank::AnyRank(Emitter &emit, const LLVMTypeConverter &converter, Value buffer) : emit_(emit) {
  auto type = cast<BaseMemRefType>(buffer.getType());
  auto unranked = UnrankedMemRefType::get(type.getElementType(), Attribute());
  Value value = emit.createOrFold<memref::CastOp>(unranked, buffer);
  const UnrankedMemRefDescriptor whole(emit.convert(value, converter.convertType(unranked)));
  rank_ = whole.rank(emit, emit.getLoc());
  descriptor_ = whole.memRefDescPtr(emit, emit.getLoc());
}

Value AnyRank::data() { return emit_.load(emit_.pointerType(), descriptor_, kWord); }

Value AnyRank::offset() { return emit_.load(emit_.getI64Type(), descriptor_, 2 * kWord); }

Value AnyRank::size(Value dimension) {
  Value skipped = arith::MulIOp::create(emit_, dimension, emit_.i64(kWord));
  return emit_.load(emit_.getI64Type(), emit_.advance(descriptor_, skipped), 3 * kWord);
}

Value AnyRank::stride(Value dimension) {
  return size(arith::AddIOp::create(emit_, rank_, dimension));
}

ValueRange repeat(Emitter &emit, Value count, ValueRange initial,
                  function_ref<SmallVector<Value>(Value, ValueRange)> body) {
  Value zero = emit.i64(0);
  auto loop = scf::ForOp::create(emit, zero, count, emit.i64(1), initial,
                                 [&](OpBuilder &, Location, Value index, ValueRange carried) {
                                   scf::YieldOp::create(emit, body(index, carried));
                                 });
  return loop.getResults();
}

} // namespace rt::lower
