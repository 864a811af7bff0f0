#include "compiler/cpu/rows.h"

#include "compiler/cpu/reduction.h"
#include "compiler/cpu/tasks.h"

using namespace mlir;

namespace rt::cpu {
namespace {

class RowBlockEmitter {
public:
  RowBlockEmitter(Emitter &emit, const graph::Kernel &kernel, ArrayRef<Formula> parts,
                  ArrayRef<Value> temporaries)
      : emit_(emit), parts_(parts), temporaries_(temporaries) {
    for (size_t part = 0; part < parts.size(); ++part)
      rowLoops_.push_back(rowLoopsOf(kernel, part));
  }

  void emit() {
    Index rowLength = 1;
    double cycles = 0;
    for (auto [part, rowLoops] : llvm::zip_equal(parts_, rowLoops_)) {
      LoopNest row = part.nest().at(rowLoops, 0);
      rowLength =
          max(rowLength, row.volume(llvm::to_vector(llvm::seq<unsigned>(row.extents.size()))));
      cycles += part.cyclesPerOutput() / static_cast<double>(part.width());
    }
    SmallVector<Index> extents = extentsOf(parts_.front().nest(), rowLoops_.front());
    Index blockRows = max(emit_.settings.cpu.l1Bytes / kBytesPerElement / rowLength, 1);
    Index taskRows = max(pointsPerTask(rowLength, cycles), blockRows);
    blockRows = min(blockRows, extents.back());

    forEachBox(emit_, extents, boxSides(extents, taskRows, 1), [&](const Box &box) {
      withTemporaries(blockRows, [&] { emitBox(box, blockRows); });
    });
  }

private:
  /// An element of an input, of a temporary and of an output, and room to spare.
  static constexpr int64_t kBytesPerElement = 16;

  /// The elements in one row of a temporary.
  Index rowSizeOf(Value temporary) const {
    for (auto [part, rowLoops] : llvm::zip_equal(parts_, rowLoops_))
      for (unsigned access = 0; access < part.nest().accesses.size(); ++access)
        if (part.bufferOf(access) == temporary)
          return part.nest().stride(access, rowLoops.back());
    llvm_unreachable("a part writes each temporary");
  }

  void withTemporaries(const Index &rows, function_ref<void()> body) {
    if (scratch_.size() == temporaries_.size())
      return body();
    Value temporary = temporaries_[scratch_.size()];
    emit_.withScratch(getElementTypeOrSelf(temporary), rows * rowSizeOf(temporary),
                      [&](const Pointer &scratch) {
                        scratch_[temporary] = scratch;
                        withTemporaries(rows, body);
                      });
  }

  void emitBox(const Box &box, const Index &blockRows) {
    // A nest of the row loops alone, whose accesses count them.
    size_t rank = box.counts.size();
    LoopNest rows{box.counts, SmallVector<bool>(rank, false), {}};
    for (size_t loop = 0; loop < rank; ++loop)
      rows.accesses[rows.addAccess({{}, {}, box.begins[loop]})].strides[loop] = 1;

    forEachPoint(emit_, rows, llvm::to_vector(llvm::seq<unsigned>(rank - 1)),
                 [&](const LoopNest &line) {
                   const Index &count = box.counts.back();
                   Index blocks = ceilDiv(count, blockRows);
                   emit_.loop(0, blocks, 1, [&](const Index &number) {
                     Box block{{}, SmallVector<Index>(rank, 1)};
                     for (const Access &counter : line.accesses)
                       block.begins.push_back(counter.start.offset);
                     block.begins.back() = block.begins.back() + number * blockRows;
                     block.counts.back() = (blocks * blockRows).sameAs(count)
                                               ? blockRows
                                               : min(blockRows, count - number * blockRows);
                     for (auto [part, rowLoops] : llvm::zip_equal(parts_, rowLoops_))
                       emitPart(part, block.cut(part.nest(), rowLoops));
                   });
                 });
  }

  void emitPart(const Formula &part, LoopNest nest) {
    for (auto [number, access] : llvm::enumerate(nest.accesses))
      if (auto found = scratch_.find(part.bufferOf(number)); found != scratch_.end())
        access.start = found->second;
    emitLoops(emit_, part, nest, Threading::Serial);
  }

  Emitter &emit_;
  ArrayRef<Formula> parts_;
  ArrayRef<Value> temporaries_;
  SmallVector<Loops> rowLoops_;
  DenseMap<Value, Pointer> scratch_;
};

} // namespace

Loops rowLoopsOf(const graph::Kernel &kernel, size_t part) {
  linalg::GenericOp root = kernel.parts[part].root();
  AffineMap map = root.getMatchingIndexingMap(root.getDpsInitOperand(0));
  return llvm::map_to_vector(llvm::seq(kernel.rowRank),
                             [&](unsigned i) { return map.getDimPosition(i); });
}

void emitLoops(Emitter &emit, const Formula &formula, LoopNest nest, Threading threading) {
  bool reduces = llvm::is_contained(nest.reduces, true);
  (reduces ? emitReduction : emitMap)(emit, formula, std::move(nest), threading);
}

void emitRowBlocks(Emitter &emit, const graph::Kernel &kernel, ArrayRef<Formula> parts,
                   ArrayRef<Value> temporaries) {
  RowBlockEmitter(emit, kernel, parts, temporaries).emit();
}

} // namespace rt::cpu
