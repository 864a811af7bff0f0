// Conversion and validation are the engine's. Generated code describes its tensors to it as the
// host would.
#include "compiler/dialect/rt_dialect.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/messages.h"
#include "compiler/sparse/callee.h"

#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace rt::sparse {
namespace {

/// An rt_sparse on a kernel's stack.
class StackDescriptor {
public:
  StackDescriptor(Callee &kernel, const SparseEncoding &encoding, const Sizes &sizes)
      : emit_(kernel.emit), encoding_(encoding), tensor_(room(sizeof(rt_sparse))),
        levels_(room(sizeof(rt_sparse_level) * encoding.levels.size())) {
    Pointer extents = room(sizeof(int64_t) * sizes.size());
    for (auto [dimension, size] : llvm::enumerate(sizes))
      storeIndex(emit_, kernel.index(size), extents + static_cast<int64_t>(dimension));
    rt_sparse known = descriptorOf(encoding, sizes.size());
    known.levels = nullptr;
    fill(tensor_, known);
    codegen::store(emit_, addressOf(emit_, extents), member(offsetof(rt_sparse, sizes)));
    codegen::store(emit_, addressOf(emit_, levels_), member(offsetof(rt_sparse, levels)));
    for (auto [index, level] : llvm::enumerate(encoding.levels))
      fill(member(index, 0), level);
  }

  Value pointer() const { return tensor_.base; }

  /// Where a field's address is. Its count is the next word.
  Pointer slotOf(SparseField field) const {
    if (field.kind == SparseField::Kind::Values)
      return member(offsetof(rt_sparse, values));
    return member(field.level, field.kind == SparseField::Kind::Positions
                                   ? offsetof(rt_sparse_level, positions)
                                   : offsetof(rt_sparse_level, coordinates));
  }

  int64_t partsOf(SparseField field) const {
    return field.kind == SparseField::Kind::Coordinates ? strideOf(encoding_.levels[field.level])
                                                        : 1;
  }

  void setArrays(Callee &kernel, const Tensor &tensor) const {
    for (auto [field, array] : llvm::zip_equal(fieldsOf(encoding_.levels), tensor.fields)) {
      Index length(emit_, memref::DimOp::create(emit_, kernel.take(array), 0));
      for (int64_t part = 0; part < partsOf(field); ++part) {
        Pointer slot = slotOf({field.kind, field.level + part});
        codegen::store(emit_, addressOf(emit_, kernel.pointer(array) + part), slot);
        storeIndex(emit_, length / partsOf(field), slot + 1);
      }
    }
  }

private:
  static constexpr size_t kWord = sizeof(int64_t);

  Pointer room(size_t bytes) const {
    return {stackRoom(emit_, static_cast<int64_t>(bytes)), emit_.getI64Type(), 0};
  }
  Pointer member(size_t offset) const { return tensor_ + static_cast<int64_t>(offset / kWord); }
  Pointer member(size_t level, size_t offset) const {
    return levels_ + static_cast<int64_t>((level * sizeof(rt_sparse_level) + offset) / kWord);
  }

  template <typename Struct>
  void fill(const Pointer &to, const Struct &from) const {
    auto words = std::bit_cast<std::array<int64_t, sizeof(Struct) / kWord>>(from);
    for (auto [index, word] : llvm::enumerate(words))
      storeIndex(emit_, word, to + static_cast<int64_t>(index));
  }

  Emitter &emit_;
  const SparseEncoding &encoding_;
  Pointer tensor_, levels_;
};

/// The engine records the failure that the check then returns.
void callEngine(Emitter &emit, StringRef name, SmallVector<Value> arguments) {
  auto module = emit.getInsertionBlock()->getParent()->getParentOfType<ModuleOp>();
  SymbolTable symbols(module);
  LLVM::GlobalOp where = lower::addByteArray(symbols, emit.getLoc(), "rt.sparse.where",
                                             lower::placeOf(emit.getLoc()) + '\0');
  arguments.push_back(LLVM::AddressOfOp::create(emit, where));
  auto function = symbols.lookup<LLVM::LLVMFuncOp>(name);
  if (!function) {
    OpBuilder outside = OpBuilder::atBlockEnd(module.getBody());
    function = LLVM::LLVMFuncOp::create(
        outside, emit.getLoc(), name,
        LLVM::LLVMFunctionType::get(emit.getI32Type(),
                                    llvm::to_vector(ValueRange(arguments).getTypes())));
  }
  Value status = LLVM::CallOp::create(emit, function, arguments).getResult();
  ir::CheckOp::create(emit, compare(emit, arith::CmpIPredicate::eq, asIndex(emit, status), 0),
                      "the engine failed", ValueRange());
}

Value wordOf(Emitter &emit, int64_t value) { return arith::ConstantIntOp::create(emit, value, 64); }

bool canStandFor(const SparseEncoding &have, const SparseEncoding &wanted) {
  if (!haveSameFormats(have.levels, wanted.levels))
    return false;
  return llvm::all_of(llvm::zip_equal(have.levels, wanted.levels), [&](auto pair) {
    auto [level, other] = pair;
    return (level.flags & ~other.flags) == 0 && strideOf(level) == strideOf(other) &&
           (!hasPositions(level) || have.positionBits == wanted.positionBits) &&
           (!hasCoordinates(level) || have.coordinateBits == wanted.coordinateBits);
  });
}

} // namespace

Tensor convert(Builder &builder, const Tensor &tensor, const SparseEncoding &encoding,
               bool dropsZeros) {
  if (!dropsZeros && canStandFor(tensor.encoding, encoding))
    return {encoding, tensor.sizes, tensor.fields};
  std::vector<SparseField> fields = fieldsOf(encoding.levels);
  SmallVector<Type> elements = llvm::map_to_vector(fields, [&](SparseField field) {
    return fieldTypeOf(encoding, field, tensor.element()).getElementType();
  });
  Callee driver(builder, "convert", Callee::Role::Driver);
  Pieces pieces(driver, elements, 1);

  Callee kernel(driver, "request");
  Emitter &emit = kernel.emit;
  Pointer table = pieces.tableIn(kernel);
  StackDescriptor from(kernel, tensor.encoding, tensor.sizes), to(kernel, encoding, tensor.sizes);
  from.setArrays(kernel, tensor);
  callEngine(emit, "__rt_sparse_convert",
             {from.pointer(), to.pointer(), wordOf(emit, elementCodeOf(tensor.element())),
              wordOf(emit, dropsZeros)});
  for (auto [array, field] : llvm::enumerate(fields)) {
    Pointer slot = to.slotOf(field);
    pieces.note(emit, table, 0, array, pointerAt(emit, codegen::load(emit, slot), elements[array]),
                loadIndex(emit, slot + 1) * to.partsOf(field));
  }
  kernel.call();
  return {encoding, tensor.sizes, driver.call(pieces.join())};
}

void validate(Builder &builder, const Tensor &tensor) {
  Callee kernel(builder, "validate", Callee::Role::Kernel);
  StackDescriptor descriptor(kernel, tensor.encoding, tensor.sizes);
  descriptor.setArrays(kernel, tensor);
  callEngine(kernel.emit, "__rt_sparse_validate",
             {descriptor.pointer(), wordOf(kernel.emit, elementCodeOf(tensor.element()))});
  kernel.call();
}

} // namespace rt::sparse
