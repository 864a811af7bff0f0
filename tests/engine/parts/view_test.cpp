// Overlap and copies of random views, against plain enumeration of their elements.
#include "engine/memory/view.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>
#include <vector>

namespace {

class RandomViews : public testing::Test {
protected:
  struct Sample {
    std::vector<int64_t> sizes;
    std::vector<int64_t> strides;
    int64_t start = 0; // in bytes
    int64_t elementSize = 1;

    rt::View over(std::vector<char> &memory) const {
      rt::View view{memory.data() + start, sizes, strides.data(), elementSize, 0, 0, 0, false};
      EXPECT_EQ(rt::measure(view), nullptr);
      return view;
    }

    /// The position of every byte, in row-major order.
    std::vector<int64_t> bytes() const {
      std::vector<int64_t> positions{start};
      for (size_t dim = 0; dim <= sizes.size(); ++dim) {
        bool inElement = dim == sizes.size();
        std::vector<int64_t> longer;
        for (int64_t position : positions)
          for (int64_t i = 0; i < (inElement ? elementSize : sizes[dim]); ++i)
            longer.push_back(position + i * (inElement ? 1 : strides[dim] * elementSize));
        positions = std::move(longer);
      }
      return positions;
    }
  };

  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution<int64_t>(low, high)(random);
  }

  Sample sample() {
    Sample view;
    view.elementSize = int64_t{1} << between(0, 3);
    view.start = std::ssize(memory) / 2 + between(-20, 20);
    for (int64_t rank = between(0, 3); rank > 0; --rank) {
      view.sizes.push_back(between(0, 20) == 0 ? 0 : between(1, 4));
      view.strides.push_back(between(-13, 13));
    }
    return view;
  }

  std::mt19937 random{1}; // NOLINT(bugprone-random-generator-seed): a failure must repeat
  std::vector<char> memory = std::vector<char>(4096);
};

TEST_F(RandomViews, OverlapIsExact) {
  int overlapping = 0;
  int interleaved = 0;
  for (int round = 0; round < 5000; ++round) {
    Sample a = sample();
    Sample b = sample();
    std::vector<int64_t> listed = a.bytes();
    std::set<int64_t> distinct(listed.begin(), listed.end());
    bool shared = std::ranges::any_of(b.bytes(), [&](int64_t at) { return distinct.contains(at); });
    ASSERT_EQ(rt::overlapsItself(a.over(memory)), distinct.size() != listed.size()) << round;
    ASSERT_EQ(rt::overlap(a.over(memory), b.over(memory)), shared) << round;
    overlapping += shared;
    interleaved += !shared && rt::spansMeet(a.over(memory), b.over(memory));
  }
  EXPECT_GT(overlapping, 500);
  EXPECT_GT(interleaved, 500);
}

TEST_F(RandomViews, CopiesMoveEachElementAndNothingElse) {
  std::ranges::generate(memory, [&] { return static_cast<char>(between(1, 127)); });
  for (int round = 0; round < 3000; ++round) {
    Sample from = sample();
    Sample to = from;
    std::ranges::generate(to.strides, [&] { return between(-13, 13); });
    if (round % 2 == 0)
      rt::setRowMajor(to.sizes, (round % 4 == 0 ? to : from).strides.data());
    std::vector<char> target(memory.size());
    if (rt::overlapsItself(to.over(target)))
      continue;
    std::vector<char> expected = target;
    std::vector<int64_t> sources = from.bytes();
    for (size_t i = 0; int64_t position : to.bytes())
      expected[position] = memory[sources[i++]];
    rt::copyElements(from.over(memory), to.over(target));
    ASSERT_EQ(target, expected) << round;
  }
}

TEST_F(RandomViews, ATransposeLargerThanATileIsCopied) {
  std::iota(memory.begin(), memory.end(), 0);
  std::vector<char> target(memory.size());
  rt::copyElements(Sample{{45, 70}, {1, 45}}.over(memory), Sample{{45, 70}, {70, 1}}.over(target));
  for (int i = 0; i < 45 * 70; ++i)
    ASSERT_EQ(target[i], memory[i / 70 + i % 70 * 45]);
}

TEST_F(RandomViews, SlicesOfAHugeMatrixAreToldApart) {
  constexpr int64_t kSide = 1 << 24;
  Sample left{{kSide, 100}, {kSide, 1}, 0, 4};
  Sample right{{kSide, 100}, {kSide, 1}, 400, 4};
  EXPECT_FALSE(rt::overlap(left.over(memory), right.over(memory)));
  right.start = 396;
  EXPECT_TRUE(rt::overlap(left.over(memory), right.over(memory)));
}

} // namespace
