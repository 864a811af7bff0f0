#include "helpers.h"
#include "support/element_type.h"
#include "support/options.h"
#include "support/text.h"

namespace rt {
namespace {

Options with(std::string_view key, std::string_view value) {
  OptionSettings settings;
  settings.set(key, value);
  Options options;
  settings.applyTo(options);
  return options;
}

void expectRejected(std::string_view key, std::string_view value, const std::string &message) {
  EXPECT_THAT([&] { with(key, value); }, failsWith(RT_ERROR_INVALID_ARGUMENT, message)) << value;
}

TEST(Options, ReadEachType) {
  EXPECT_TRUE(with("strict_fp", "on").strictFp);
  EXPECT_FALSE(with("checks", "False").checks);
  EXPECT_EQ(with("opt_level", " 1 ").optLevel, 1);
  EXPECT_EQ(with("max_call_memory", "32M").maxCallMemory, 33554432U);
  EXPECT_EQ(with("isolation", "none").isolation, "none");
  EXPECT_THAT(with("libraries", "a b.so, c.so,").libraries, testing::ElementsAre("a b.so", "c.so"));
  EXPECT_THAT(with("target", "").targets, testing::IsEmpty());
}

TEST(Options, OnlyTheScheduleTakesZeroBytes) {
  const std::string bytes("a\0b", 3);
  EXPECT_EQ(with("schedule", bytes).schedule, bytes);
  expectRejected("cache_dir", bytes, "no zero byte, got 'a\\x00b'");
}

TEST(Options, BadValuesNameTheOptionAndWhatItTakes) {
  expectRejected("checks", "maybe", "option 'checks': expected true or false, got 'maybe'");
  for (const char *value : {"4", "-1", "", "1.0", "1x", "99999999999999999999"})
    expectRejected("opt_level", value, "an integer from 0 to 3");
  expectRejected("max_compile_seconds", "0", "from 1 to");
  expectRejected("max_cache_size", "lots", "such as 4096, 32M or 2G");
  expectRejected("isolation", "proces",
                 "'process' or 'none', got 'proces'; did you mean 'process'?");
}

TEST(Options, SuggestsTheKeyThatWasMeant) {
  expectRejected("pipline", "", "unknown option 'pipline'; did you mean 'pipeline'?");
  expectRejected("STRICT-FP", "", "did you mean 'strict_fp'?");
  expectRejected("timeout", "", "did you mean 'timeout_ms'?");
  expectRejected("num_threads", "", "did you mean 'threads'?");
  expectRejected("optLevel", "", "did you mean 'opt_level'?");
  EXPECT_EQ(didYouMean("colour", {"cache", "load"}), "");
}

TEST(Options, ABadValueLeavesTheOldOne) {
  OptionSettings settings;
  settings.set("threads", "2");
  EXPECT_THROW(settings.set("threads", "many"), Error);
  EXPECT_EQ(settings.values().at("threads"), "2");
}

TEST(Options, ALaterLayerReplacesOnlyWhatItSets) {
  Options options = with("target", "a,b");
  options.threads = 3;
  OptionSettings later;
  later.set("target", "c");
  later.applyTo(options);
  EXPECT_THAT(options.targets, testing::ElementsAre("c"));
  EXPECT_EQ(options.threads, 3);
}

TEST(Options, EveryListedDefaultIsAccepted) {
  OptionSettings settings;
  size_t count = 0;
  for (; const rt_option_info *row = optionAt(count); ++count)
    settings.set(row->key, row->default_value);
  EXPECT_GT(count, 20U);
  EXPECT_EQ(settings.values().size(), count); // no key is there twice
}

TEST(Sizes, TakeSuffixes) {
  EXPECT_EQ(parseSize("0"), 0U);
  EXPECT_EQ(parseSize("12b"), 12U);
  EXPECT_EQ(parseSize("64KiB"), 65536U);
  EXPECT_EQ(parseSize(" 2 gb "), 2147483648U);
  EXPECT_EQ(parseSize("1.5G"), 1610612736U);
  EXPECT_EQ(parseSize("18446744073709551615"), UINT64_MAX);
  for (const char *text :
       {"", "M", "-1", "1.5", "1..5M", "1X", "1MM", "1e3", "16777216T", "18446744073709551616"})
    EXPECT_EQ(parseSize(text), std::nullopt) << text;
}

TEST(Sizes, PrintExactly) {
  EXPECT_EQ(formatSize(0), "0");
  EXPECT_EQ(formatSize(1025), "1025");
  EXPECT_EQ(formatSize(1610612736), "1536M");
  EXPECT_EQ(formatSize(uint64_t{1} << 50), "1024T");
}

TEST(Quote, CutsLongTextBetweenCharacters) {
  std::string text = "x";
  for (int i = 0; i < 400; ++i)
    text += "é";
  EXPECT_THAT(quote(text), testing::EndsWith("é...'"));
}

TEST(ElementTypes, HaveMlirsNamesAndSizes) {
  EXPECT_STREQ(elementName(RT_U16), "ui16");
  EXPECT_STREQ(elementName(RT_INDEX), "index");
  EXPECT_EQ(elementSize(RT_BF16), 2U);
  EXPECT_EQ(elementSize(RT_COMPLEX_F64), 16U);
  EXPECT_EQ(elementSize(1000), 0U);
}

} // namespace
} // namespace rt
