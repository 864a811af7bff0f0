#pragma once

#include "compiler/sparse/body.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace rt::sparse {

/// A dense row, with a bit for each element that is set. Above those bits are tiers with a bit for
/// each word that is not zero, so the elements can be listed in order without sorting them or
/// reading the whole row.
class Workspace {
public:
  static void with(Emitter &emit, mlir::Type element, const Index &size,
                   llvm::function_ref<void(Workspace &)> use) {
    llvm::SmallVector<Index> starts = {0};
    for (Index words = size; starts.size() <= kTiers;)
      starts.push_back(starts.back() + (words = ceilDiv(words, kBits)));
    emit.withScratch(element, size, [&](const Pointer &values) {
      emit.withScratch(emit.getI64Type(), starts.back(), [&](const Pointer &words) {
        emit.loop(0, starts.back(), 1,
                  [&](const Index &word) { storeIndex(emit, 0, words + word); });
        Workspace workspace(emit, values, words, starts);
        use(workspace);
      });
    });
  }

  Index count() const { return count_.index(); }

  void update(const Index &coordinate, mlir::Value start,
              llvm::function_ref<Outcome(mlir::Value)> compute) {
    mlir::Value wasSet = compare(
        emit_, mlir::arith::CmpIPredicate::ne,
        asIndex(emit_,
                mlir::arith::AndIOp::create(emit_, codegen::load(emit_, wordOf(0, coordinate)),
                                            bitOf(0, coordinate))),
        0);
    mlir::Value old = codegen::load(emit_, values_ + coordinate);
    Outcome outcome = compute(mlir::arith::SelectOp::create(emit_, wasSet, old, start));
    when(emit_, outcome.keep, [&] {
      codegen::store(emit_, outcome.value, values_ + coordinate);
      count_.set(count() + 1 - asIndex(emit_, wasSet));
      for (size_t tier = 0; tier < kTiers; ++tier) {
        Pointer word = wordOf(tier, coordinate);
        codegen::store(
            emit_,
            mlir::arith::OrIOp::create(emit_, codegen::load(emit_, word), bitOf(tier, coordinate)),
            word);
      }
    });
  }

  using Visit = llvm::function_ref<void(const Index &, mlir::Value)>;

  /// Visits the elements in order, and leaves none.
  void drain(Visit visit) {
    when(emit_, isLess(emit_, 0, count()), [&] {
      emit_.loop(0, starts_[kTiers] - starts_[kTiers - 1], 1,
                 [&](const Index &word) { drainWord(kTiers - 1, word, visit); });
    });
    count_.set(Index(0));
  }

private:
  static constexpr size_t kTiers = 3;
  static constexpr int64_t kBits = 64;

  Workspace(Emitter &emit, Pointer values, Pointer words, llvm::ArrayRef<Index> starts)
      : emit_(emit), values_(std::move(values)), words_(std::move(words)), starts_(starts),
        count_(emit, Index(0)) {}

  static int64_t spanOf(size_t tier) { return tier == 0 ? 1 : kBits * spanOf(tier - 1); }
  Pointer wordOf(size_t tier, const Index &coordinate) const {
    return words_ + starts_[tier] + coordinate / spanOf(tier + 1);
  }
  mlir::Value word(int64_t value) const {
    return mlir::arith::ConstantIntOp::create(emit_, value, kBits);
  }
  mlir::Value bitOf(size_t tier, const Index &coordinate) const {
    mlir::Value place = emit_.createOrFold<mlir::arith::IndexCastOp>(
        emit_.getI64Type(), (coordinate / spanOf(tier)).value(emit_));
    place = mlir::arith::AndIOp::create(emit_, place, word(kBits - 1));
    return mlir::arith::ShLIOp::create(emit_, word(1), place);
  }

  void drainWord(size_t tier, const Index &index, Visit visit) {
    Pointer place = words_ + starts_[tier] + index;
    Variable bits(emit_, codegen::load(emit_, place));
    storeIndex(emit_, 0, place);
    whileLoop(
        emit_,
        [&] {
          return compare(emit_, mlir::arith::CmpIPredicate::ne, asIndex(emit_, bits.get()), 0);
        },
        [&] {
          mlir::Value rest = bits.get();
          Index below =
              index * kBits + asIndex(emit_, mlir::math::CountTrailingZerosOp::create(emit_, rest));
          bits.set(mlir::arith::AndIOp::create(emit_, rest,
                                               mlir::arith::SubIOp::create(emit_, rest, word(1))));
          if (tier == 0)
            visit(below, codegen::load(emit_, values_ + below));
          else
            drainWord(tier - 1, below, visit);
        });
  }

  Emitter &emit_;
  Pointer values_, words_;
  llvm::ArrayRef<Index> starts_;
  Variable count_;
};

} // namespace rt::sparse
