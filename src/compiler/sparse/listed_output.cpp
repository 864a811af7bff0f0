// Kernels that find their output's entries as they go. Each task appends to arrays of its own, and
// the arrays are then joined. Where a reduction comes before the last level, as in a product of
// sparse matrices, each row is first gathered in a workspace.
#include "compiler/dialect/rt_dialect.h"
#include "compiler/sparse/point.h"
#include "compiler/sparse/workspace.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace rt::sparse {
namespace {

constexpr int64_t kMostListTasks = 64;
constexpr int64_t kLeastCapacity = 64;

/// Arrays of one length that grow together.
class GrowingArrays {
public:
  GrowingArrays(Emitter &emit, ArrayRef<Type> elements, const Index &capacity)
      : emit_(emit), elements_(elements), count_(emit, Index(0)), capacity_(emit, capacity) {
    for (Type element : elements)
      addresses_.emplace_back(emit, addressOf(emit, allocate(element, capacity)));
  }

  Index count() const { return count_.index(); }
  Pointer array(size_t index) const {
    return pointerAt(emit_, addresses_[index].get(), elements_[index]);
  }

  void reserve(const Index &more) {
    when(emit_, isLess(emit_, capacity_.index(), count() + more), [&] {
      constexpr int64_t kGrowth = 3;
      Index capacity = (count() + more) * kGrowth;
      for (auto [index, address] : llvm::enumerate(addresses_)) {
        Pointer larger = allocate(elements_[index], capacity);
        copyElements(emit_, array(index), larger, count());
        ir::ReleaseOp::create(emit_, array(index).base);
        address.set(addressOf(emit_, larger));
      }
      capacity_.set(capacity);
    });
  }

  /// An entry that is not to be kept is written all the same, which spares a branch.
  void append(ArrayRef<Index> coordinates, const Outcome &outcome) {
    for (auto [index, coordinate] : llvm::enumerate(coordinates))
      storeIndex(emit_, coordinate, array(index) + count());
    codegen::store(emit_, outcome.value, array(coordinates.size()) + count());
    count_.set(count() + (outcome.keep ? asIndex(emit_, outcome.keep) : 1));
  }

private:
  Pointer allocate(Type element, const Index &count) const {
    Value bytes = emit_.createOrFold<arith::IndexCastOp>(
        emit_.getI64Type(), (count * codegen::bytesOf(element)).value(emit_));
    return {ir::AllocateOp::create(emit_, emit_.getType<LLVM::LLVMPointerType>(), bytes, 0,
                                   IntegerAttr()),
            element, 0};
  }

  Emitter &emit_;
  ArrayRef<Type> elements_;
  Variable count_, capacity_;
  SmallVector<Variable> addresses_;
};

/// Dense rows, as far as the result's type has them, and then a list of coordinates.
SparseEncoding listedEncodingOf(const Plan &plan) {
  SparseEncoding target = *encodingOf(plan.op->getResult(0).getType()), encoding;
  LoopList loops = plan.outputLoops();
  bool inRows = true;
  for (auto [index, loop] : llvm::enumerate(loops)) {
    rt_sparse_level level = plan.levelFor(loop, plan.outputMap, RT_LEVEL_SINGLETON);
    bool isLast = index + 1 == loops.size();
    if (inRows) {
      inRows = !isLast && index < target.levels.size() && !hasCoordinates(target.levels[index]) &&
               (index == 0 || level.dimension == target.levels[index].dimension);
      level.format = inRows ? RT_LEVEL_DENSE : RT_LEVEL_COMPRESSED;
    }
    if (!inRows && !isLast)
      level.flags |= RT_LEVEL_NONUNIQUE;
    encoding.levels.push_back(level);
  }
  // The engine narrows indices further, since it can tell whether each one fits.
  if (haveSameFormats(encoding.levels, target.levels)) {
    encoding.positionBits = std::max(target.positionBits, 32U);
    encoding.coordinateBits = std::max(target.coordinateBits, 32U);
  }
  return encoding;
}

class ListKernel {
public:
  ListKernel(const Plan &plan, Callee &driver, const SparseEncoding &encoding)
      : plan_(plan), encoding_(encoding), kernel_(driver, "entries"), emit_(kernel_.emit),
        walker_(plan, kernel_), evaluator_(plan, kernel_, walker_), loops_(plan.outputLoops()),
        rowLevels_(llvm::count_if(encoding.levels, std::not_fn(hasCoordinates))) {}

  void emit(Value positionArray, const Pieces &pieces, ArrayRef<Type> elements) {
    for (unsigned loop : ArrayRef(loops_).drop_front(rowLevels_))
      requireWidth("coordinates", walker_.extentOf(loop) - 1, encoding_.coordinateBits);
    Pointer table = pieces.tableIn(kernel_);
    Pointer counts = kernel_.pointerToWrite(positionArray) + 1;
    Index rows = 1;
    for (unsigned loop : ArrayRef(loops_).take_front(rowLevels_))
      rows = rows * walker_.extentOf(loop);
    emit_.loop(-1, rows, 1, [&](const Index &row) { storeIndex(emit_, 0, counts + row); });

    Pointer totals{stackRoom(emit_, kMostListTasks * 8), emit_.getI64Type(), 0};
    emit_.loop(0, kMostListTasks, 1,
               [&](const Index &task) { storeIndex(emit_, 0, totals + task); });
    walker_.forEachTask(
        kMostListTasks, [&](const Index &task, const Index &share, const Site &root) {
          GrowingArrays list(emit_, elements, share + share / 4 + kLeastCapacity);
          if (plan_.settled == loops_.size())
            listRows(root, counts, list, nullptr);
          else
            Workspace::with(emit_, elements.back(), walker_.extentOf(loops_.back()),
                            [&](Workspace &row) { listRows(root, counts, list, &row); });
          for (size_t array = 0; array < elements.size(); ++array)
            pieces.note(emit_, table, task, array, list.array(array), list.count());
          storeIndex(emit_, list.count(), totals + task);
        });

    Variable total(emit_, Index(0));
    emit_.loop(0, kMostListTasks, 1, [&](const Index &task) {
      total.set(total.index() + loadIndex(emit_, totals + task));
    });
    requireWidth("positions", total.index(), encoding_.positionBits);
    if (rowLevels_ == 0) {
      storeIndex(emit_, total.index(), counts);
    } else {
      total.set(Index(0));
      emit_.loop(0, rows, 1, [&](const Index &row) {
        total.set(total.index() + loadIndex(emit_, counts + row));
        storeIndex(emit_, total.index(), counts + row);
      });
    }
    kernel_.call();
  }

private:
  void requireWidth(StringRef what, const Index &largest, uint32_t bits) {
    if (bits < 64)
      ir::CheckOp::create(
          emit_, isLess(emit_, largest, int64_t{1} << bits),
          ("the result's " + what + " reach %d, which does not fit in " + Twine(bits) + " bits")
              .str(),
          largest.value(emit_));
  }

  void listRows(const Site &root, const Pointer &counts, GrowingArrays &list, Workspace *row) {
    if (!row)
      walker_.beforeSettling = [&](const Index &steps) { list.reserve(steps); };
    walker_.walk(0, rowLevels_, root, [&](const Site &site) {
      Index before = list.count();
      if (row)
        walker_.walk(rowLevels_, loops_.size() - 1, site,
                     [&](const Site &inner) { gatherRow(inner, list, *row); });
      else
        walker_.walk(rowLevels_, plan_.settled, site,
                     [&](const Site &inner) { listEntry(inner, list); });
      if (rowLevels_ == 0)
        return;
      Index number = 0;
      for (unsigned loop : ArrayRef(loops_).take_front(rowLevels_))
        number = number * walker_.extentOf(loop) + site.coordinates[loop];
      storeIndex(emit_, list.count() - before, counts + number);
    });
  }

  SmallVector<Index> coordinatesAt(const Site &site) const {
    return llvm::map_to_vector(ArrayRef(loops_).drop_front(rowLevels_),
                               [&](unsigned loop) { return site.coordinates[loop]; });
  }

  void listEntry(const Site &site, GrowingArrays &list) {
    Outcome outcome = evaluator_.accumulate(site, evaluator_.firstValue(site));
    if (plan_.hasFirstValue(site.present))
      outcome.keep = {};
    list.append(coordinatesAt(site), outcome);
  }

  void gatherRow(const Site &outer, GrowingArrays &list, Workspace &row) {
    walker_.walk(loops_.size() - 1, plan_.settled, outer, [&](const Site &site) {
      row.update(site.coordinates[loops_.back()], evaluator_.firstValue(site),
                 [&](Value running) { return evaluator_.accumulate(site, running); });
    });
    list.reserve(row.count());
    SmallVector<Index> coordinates = coordinatesAt(outer);
    row.drain([&](const Index &coordinate, Value value) {
      coordinates.back() = coordinate;
      list.append(coordinates, {value, {}});
    });
  }

  const Plan &plan_;
  const SparseEncoding &encoding_;
  Callee kernel_;
  Emitter &emit_;
  Walker walker_;
  Evaluator evaluator_;
  LoopList loops_;
  unsigned rowLevels_;
};

} // namespace

Tensor computeListed(Builder &builder, const Plan &plan) {
  linalg::GenericOp op = plan.op;
  Tensor result{listedEncodingOf(plan), sizesOf(builder, op.getDpsInits().front()), {}};
  SmallVector<Type> elements;
  for (SparseField field : fieldsOf(result.encoding.levels))
    elements.push_back(fieldTypeOf(result.encoding, field, getElementTypeOrSelf(op->getResult(0)))
                           .getElementType());

  Callee driver(builder, "list", Callee::Role::Driver);
  Index rows = 1;
  for (auto [index, level] : llvm::enumerate(result.encoding.levels))
    if (!hasCoordinates(level))
      rows = rows * driver.index(result.levelSize(builder, index));
  SmallVector<Value> arrays = {
      memref::AllocOp::create(driver.emit, MemRefType::get(ShapedType::kDynamic, elements.front()),
                              ValueRange((rows + 1).value(driver.emit)))};
  Pieces pieces(driver, ArrayRef(elements).drop_front(), kMostListTasks);
  ListKernel(plan, driver, result.encoding)
      .emit(arrays.front(), pieces, ArrayRef(elements).drop_front());
  llvm::append_range(arrays, pieces.join());
  result.fields = driver.call(arrays);
  return result;
}

} // namespace rt::sparse
