#include "compiler/mpi/builder.h"

#include "compiler/lower/emitter.h"
#include "compiler/lower/messages.h"
#include "compiler/lower/parameters.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Shard/IR/ShardOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace rt::spmd {

OpFoldResult folded(Index number) { return getAsOpFoldResult(number.value); }

SmallVector<Index> offsetsOf(const Box &box) {
  return llvm::map_to_vector(box, [](Range range) { return range.offset; });
}

int64_t widthOf(Value shaped) {
  return lower::storageSize(cast<ShapedType>(shaped.getType()).getElementType());
}

FailureOr<rt_element_type> reducibleType(Operation *op, Type element, abi::Reduction reduction) {
  using enum abi::Reduction;
  const rt_element_type type = lower::elementTypeOf(element);
  const bool needsBits = reduction >= BitAnd && reduction <= LogicalXor;
  if (type == RT_TYPE_NONE || (isa<ComplexType>(element) && reduction > Product) ||
      (isa<FloatType>(element) && needsBits))
    return op->emitOpError("has no such reduction for elements of type ") << element;
  return type;
}

Value RankBuilder::place() {
  const std::string text = lower::placeOf(getLoc()) + '\0';
  Operation *&global = declarations_.known[{getStringAttr(text), Type()}];
  if (!global)
    global = lower::addByteArray(declarations_.symbols, getLoc(),
                                 "rt.place." + std::to_string(declarations_.known.size()), text);
  return LLVM::AddressOfOp::create(*this, cast<LLVM::GlobalOp>(global));
}

Index RankBuilder::call(StringRef prefix, StringRef name, ArrayRef<Argument> arguments) {
  SmallVector<Value> operands{place()};
  for (const Argument &argument : arguments) {
    const Value value = argument.value ? argument.value : index(argument.constant).value;
    if (auto tensor = dyn_cast<TensorType>(value.getType()))
      operands.push_back(castTo(value, UnrankedTensorType::get(tensor.getElementType())));
    else if (auto buffer = dyn_cast<BaseMemRefType>(value.getType()))
      operands.push_back(
          castTo(value, UnrankedMemRefType::get(buffer.getElementType(), buffer.getMemorySpace())));
    else
      operands.push_back(index(value).value);
  }

  const StringAttr fullName = getStringAttr(prefix + name);
  const FunctionType type = getFunctionType(ValueRange(operands).getTypes(), getIndexType());
  Operation *&declaration = declarations_.known[{fullName, type}];
  if (!declaration) {
    auto function = func::FuncOp::create(getLoc(), fullName, type);
    function.setPrivate();
    function->setAttr(lower::kNameAttr, fullName);
    function->setAttr(LLVM::LLVMDialect::getEmitCWrapperAttrName(), getUnitAttr());
    for (auto [position, argument] : llvm::enumerate(arguments))
      if (isa<ShapedType>(type.getInput(position + 1)))
        function.setArgAttr(position + 1,
                            bufferization::BufferizationDialect::kBufferAccessAttrName,
                            getStringAttr(argument.isWritten ? "read-write" : "read"));
    declarations_.symbols.insert(declaration = function);
  }
  return {this,
          func::CallOp::create(*this, cast<func::FuncOp>(declaration), operands).getResult(0)};
}

Value RankBuilder::list(ArrayRef<Index> numbers) {
  return tensor::FromElementsOp::create(
      *this, RankedTensorType::get({std::ssize(numbers)}, getIndexType()),
      llvm::map_to_vector(numbers, [](Index number) { return number.value; }));
}

Grid RankBuilder::grid(FlatSymbolRefAttr name) {
  if (auto known = grids_.find(name); known != grids_.end())
    return known->second;
  auto op = declarations_.symbols.lookup<shard::GridOp>(name.getValue());
  const InsertionGuard restore(*this);
  const Location user = getLoc();
  setInsertionPointToStart(&entry_);
  setLoc(op.getLoc());

  const ArrayRef<int64_t> shape = op.getShape();
  const Value declared = list(llvm::map_to_vector(
      shape, [&](int64_t size) { return index(ShapedType::isDynamic(size) ? -1 : size); }));
  if (ShapedType::isStaticShape(shape))
    call(abi::kShardPrefix, "axis", {declared, int64_t{0}});
  Grid grid{{}, call(abi::kMpiPrefix, "rank", {call(abi::kMpiPrefix, "world", {})})};
  Index stride = index(1);
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    // The prover needs to see that nothing is divided by zero.
    const Index size = ShapedType::isDynamic(shape[axis])
                           ? max(call(abi::kShardPrefix, "axis", {declared, axis}), 1)
                           : index(std::max<int64_t>(shape[axis], 1));
    const Index steps = floorDiv(grid.rank, stride);
    grid.axes.insert(grid.axes.begin(), {size, stride, steps - floorDiv(steps, size) * size});
    stride = stride * size;
  }
  setLoc(user);
  return grids_.try_emplace(name, grid).first->second;
}

Group RankBuilder::group(const Grid &grid, ArrayRef<int16_t> axes) {
  Group group{{}, index(1), index(0)};
  for (int16_t position : axes) {
    const Group::Axis &axis = group.axes.emplace_back(grid.axes[position]);
    group.size = group.size * axis.size;
    group.me = group.me * axis.size + axis.coordinate;
  }
  return group;
}

Value RankBuilder::describe(const Group &group) {
  SmallVector<Index> numbers;
  for (const Group::Axis &axis : group.axes)
    numbers.append({axis.size, axis.stride});
  return list(numbers);
}

Index RankBuilder::total(const Group &group, Index value) {
  return call(abi::kShardPrefix, "total", {describe(group), value});
}

Index RankBuilder::totalBefore(const Group &group, Index value) {
  return call(abi::kShardPrefix, "before", {describe(group), value});
}

Range RankBuilder::share(Index size, const Group &group) {
  const Index least = floorDiv(size, group.size);
  const Index extra = size - least * group.size;
  if (extra.constant() == 0)
    return {group.me * least, least};
  const Index pastSmall = group.me - (group.size - extra);
  return {group.me * least + max(pastSmall, 0), least + select(pastSmall >= 0, 1, 0)};
}

Value RankBuilder::move(const Group &group, const Move &move) {
  const Value to = allocate(getElementTypeOrSelf(move.from), move.to);
  call(abi::kShardPrefix, "move",
       {describe(group), move.from, list(move.fromOffsets), Argument(to, /*isWritten=*/true),
        list(offsetsOf(move.to)), widthOf(to), move.offers.value_or(boolean(true)),
        move.wants.value_or(boolean(true)), static_cast<int64_t>(move.cover)});
  return toTensor(to);
}

Value RankBuilder::allReduce(const Group &group, Value input, rt_element_type type,
                             abi::Reduction reduction) {
  const Value output = allocate(getElementTypeOrSelf(input), boxOf(input));
  call(abi::kShardPrefix, "reduce",
       {describe(group), input, Argument(output, /*isWritten=*/true), int64_t{type},
        static_cast<int64_t>(reduction)});
  return isa<TensorType>(input.getType()) ? toTensor(output) : output;
}

void RankBuilder::send(const Group &group, Value data, Index member) {
  call(abi::kShardPrefix, "send", {describe(group), data, widthOf(data), member});
}

Value RankBuilder::receive(const Group &group, Value otherwise, Index member) {
  const bool isTensor = isa<TensorType>(otherwise.getType());
  const Value to =
      isTensor ? allocate(getElementTypeOrSelf(otherwise), boxOf(otherwise)) : otherwise;
  call(abi::kShardPrefix, "recv",
       {describe(group), otherwise, Argument(to, /*isWritten=*/true), widthOf(to), member});
  return isTensor ? toTensor(to) : to;
}

} // namespace rt::spmd
