#include "support/scattered_bytes.h"

#include <gtest/gtest.h>
#include <random>
#include <utility>

namespace rt {
namespace {

TEST(ScatteredBytes, KeepTheirOrderHoweverTheyAreAdded) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): a failure must repeat
  std::string pool(300'000, '\0');
  std::ranges::generate(pool, [&] { return static_cast<char>(random()); });
  ScatteredBytes whole, pending;
  std::string expected;
  for (int step = 0; step < 300; ++step) {
    const std::string_view part =
        std::string_view(pool).substr(random() % 1000, random() % (step % 2 ? 200'000 : 3));
    expected += part;
    random() % 2 ? pending.copy(part) : pending.refer({part});
    if (random() % 4 == 0)
      whole.append(std::exchange(pending, {}));
  }
  whole.append(std::move(pending));
  EXPECT_EQ(whole.size(), expected.size());
  EXPECT_TRUE(whole.join() == expected);
}

TEST(ScatteredBytes, LeaveALargePartWhereItIs) {
  const std::string weights(1 << 20, 'w');
  ScatteredBytes whole;
  whole.copy("head");
  whole.append(ScatteredBytes(Bytes{weights}));
  EXPECT_EQ(whole.parts().at(1).view.data(), weights.data());
}

} // namespace
} // namespace rt
