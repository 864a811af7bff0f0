#include "compiler/gpu/run.h"

#include "compiler/codegen/memory_ops.h"
#include "compiler/dialect/tile_ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace rt::codegen::grid {
namespace {

constexpr unsigned kWordBits = 32;

Value shiftBy(Emitter &emit, Value value, int64_t bits) {
  return arith::ConstantIntOp::create(emit, value.getType(), bits);
}

Value withBitsOf(Emitter &emit, Type type, Value value) {
  return value.getType() == type ? value : arith::BitcastOp::create(emit, type, value);
}

/// `width` bits of an integer, from bit `first` on.
Value fieldOf(Emitter &emit, Value whole, int64_t first, unsigned width) {
  if (first > 0)
    whole = arith::ShRUIOp::create(emit, whole, shiftBy(emit, whole, first));
  Type field = emit.getIntegerType(width);
  return whole.getType() == field ? whole : arith::TruncIOp::create(emit, field, whole);
}

Value joinFields(Emitter &emit, ArrayRef<Value> fields) {
  const unsigned width = fields.front().getType().getIntOrFloatBitWidth();
  Value whole = fields.front();
  if (fields.size() == 1)
    return whole;
  Type type = emit.getIntegerType(width * fields.size());
  whole = arith::ExtUIOp::create(emit, type, whole);
  for (size_t i = 1; i < fields.size(); ++i) {
    Value field = arith::ExtUIOp::create(emit, type, fields[i]);
    field = arith::ShLIOp::create(emit, field, shiftBy(emit, field, i * width));
    whole = arith::OrIOp::create(emit, whole, field);
  }
  return whole;
}

} // namespace

Run Run::load(Emitter &emit, const Pointer &from, int64_t length, bool isAligned) {
  if (length == 1)
    return {from.element, 1, {codegen::load(emit, from)}};
  const int64_t bytes = length * bytesOf(from.element);
  auto words = ir::LoadWordsOp::create(emit, from.base, from.offset.value(emit),
                                       isAligned ? bytes : bytesOf(from.element), bytes / 4);
  return {from.element, length, Values(ValueRange(words->getResults()))};
}

Run Run::filled(Emitter &emit, Type element, int64_t length, uint64_t bits) {
  if (length == 1 && bits == 0)
    return {element, 1, {emit.zero(element, 1)}};
  const unsigned width = element.getIntOrFloatBitWidth();
  const APInt all = APInt::getSplat(width * length, APInt(width, bits));
  const auto constant = [&](const APInt &value) {
    return emit.constant(emit.getIntegerAttr(emit.getIntegerType(value.getBitWidth()), value), 1);
  };
  if (length == 1)
    return {element, 1, {withBitsOf(emit, element, constant(all))}};
  Run run{element, length, {}};
  for (unsigned first = 0; first < all.getBitWidth(); first += kWordBits)
    run.parts.push_back(constant(all.extractBits(kWordBits, first)));
  return run;
}

void Run::store(Emitter &emit, const Pointer &to) const {
  if (length == 1)
    return codegen::store(emit, parts.front(), to);
  ir::StoreWordsOp::create(emit, to.base, to.offset.value(emit), length * bytesOf(element), parts);
}

Value Run::at(Emitter &emit, int64_t position) const {
  if (length == 1)
    return parts.front();
  const unsigned width = element.getIntOrFloatBitWidth();
  const int64_t first = position * width;
  return withBitsOf(emit, element,
                    width > kWordBits
                        ? joinFields(emit, ArrayRef(parts).slice(first / kWordBits, 2))
                        : fieldOf(emit, parts[first / kWordBits], first % kWordBits, width));
}

Values packWords(Emitter &emit, ArrayRef<Value> elements) {
  const unsigned width = elements.front().getType().getIntOrFloatBitWidth();
  const Values integers = llvm::map_to_vector<4>(
      elements, [&](Value each) { return withBitsOf(emit, emit.getIntegerType(width), each); });
  Values words;
  const size_t perWord = std::max(1U, kWordBits / width);
  for (size_t i = 0; i < integers.size(); i += perWord) {
    Value joined = joinFields(emit, ArrayRef(integers).slice(i, perWord));
    for (unsigned first = 0; first < width; first += kWordBits)
      words.push_back(fieldOf(emit, joined, first, kWordBits));
  }
  return words;
}

} // namespace rt::codegen::grid
