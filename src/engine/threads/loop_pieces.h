#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

namespace rt {

/// Deals out a loop's iterations. Each seat owns a run of neighbouring pieces, the same in every
/// loop of that size, and takes them from the front; once it has none, it takes others' from the
/// back. Where the pieces end does not depend on timing, and so neither do results.
class LoopPieces {
public:
  /// There must be no more seats than iterations.
  LoopPieces(int64_t iterations, int64_t seats) : seats_(seats) {
    int64_t pieces = std::min(iterations, seats * kPiecesPerSeat);
    pieceSize_ = iterations / pieces;
    longerPieces_ = iterations % pieces;
    if (seats > static_cast<int64_t>(fewShares_.size())) {
      manyShares_ = std::make_unique<Share[]>(seats);
      shares_ = manyShares_.get();
    }
    for (int64_t seat = 0; seat < seats; ++seat)
      shares_[seat].range.store({static_cast<uint32_t>(pieces * seat / seats),
                                 static_cast<uint32_t>(pieces * (seat + 1) / seats)},
                                std::memory_order_relaxed);
  }

  /// Calls `run(begin, end)` until no piece is left or it returns false.
  template <typename Run>
  void drain(int64_t seat, Run run) {
    for (int64_t step = 0; step < seats_; ++step) {
      Share &share = shares_[(seat + step) % seats_];
      for (int64_t piece = 0; share.take(step == 0, piece);)
        if (!run(startOf(piece), startOf(piece + 1)))
          return;
    }
  }

  bool areAllTaken() const {
    return std::all_of(shares_, shares_ + seats_, [](const Share &share) {
      Range left = share.range.load(std::memory_order_relaxed);
      return left.begin == left.end;
    });
  }

private:
  static constexpr int64_t kPiecesPerSeat = 16;

  struct alignas(8) Range {
    uint32_t begin;
    uint32_t end;
  };

  struct alignas(64) Share {
    std::atomic<Range> range;

    bool take(bool fromFront, int64_t &piece) {
      Range left = range.load(std::memory_order_relaxed);
      while (left.begin < left.end) {
        piece = fromFront ? left.begin : left.end - 1;
        Range rest = fromFront ? Range{left.begin + 1, left.end} : Range{left.begin, left.end - 1};
        if (range.compare_exchange_weak(left, rest, std::memory_order_relaxed))
          return true;
      }
      return false;
    }
  };

  int64_t startOf(int64_t piece) const {
    return piece * pieceSize_ + std::min(piece, longerPieces_);
  }

  std::array<Share, 8> fewShares_;
  std::unique_ptr<Share[]> manyShares_;
  Share *shares_ = fewShares_.data();
  int64_t seats_;
  int64_t pieceSize_;
  int64_t longerPieces_;
};

} // namespace rt
