#include "compiler/cpu/rows.h"

#include "compiler/cpu/reduction.h"
#include "compiler/cpu/tasks.h"

using namespace mlir;

namespace rt::codegen::cpu {
namespace {

class RowBlockEmitter {
public:
  explicit RowBlockEmitter(const KernelBody &body)
      : body_(body), emit_(body.emit), parts_(body.parts), temporaries_(body.temporaries) {
    for (size_t part = 0; part < parts_.size(); ++part)
      rowLoops_.push_back(body.rowLoops(part));
  }

  void emit() {
    Index rowLength = body_.rowLength();
    double cycles = 0;
    for (const Formula &part : parts_)
      cycles += part.cyclesPerOutput() / static_cast<double>(part.width());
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

  void withTemporaries(const Index &rows, function_ref<void()> body) {
    if (scratch_.size() == temporaries_.size())
      return body();
    Value temporary = temporaries_[scratch_.size()];
    emit_.withScratch(getElementTypeOrSelf(temporary), rows * body_.rowSizeOf(temporary),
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
    part.placeTemporaries(nest, scratch_);
    emitLoops(emit_, part, nest, Threading::Serial);
  }

  const KernelBody &body_;
  Emitter &emit_;
  ArrayRef<Formula> parts_;
  ArrayRef<Value> temporaries_;
  SmallVector<Loops> rowLoops_;
  DenseMap<Value, Pointer> scratch_;
};

} // namespace

void emitLoops(Emitter &emit, const Formula &formula, LoopNest nest, Threading threading) {
  bool reduces = llvm::is_contained(nest.reduces, true);
  (reduces ? emitReduction : emitMap)(emit, formula, std::move(nest), threading);
}

void emitRowBlocks(const KernelBody &body) { RowBlockEmitter(body).emit(); }

} // namespace rt::codegen::cpu
