// Options as a C++ host sets them, and those that come too late.
#include "harness.h"

namespace {

constexpr const char *kTwice = R"(
  func.func @twice(%x: i32 {rt.name = "count"}) -> (i32 {rt.name = "doubled"}) {
    %y = arith.addi %x, %x : i32
    return %y : i32
  })";

TEST(Options, TakeNumbersAndBools) {
  Options options{{"threads", 0}, {"strict_fp", true}, {"max_call_memory", size_t{1} << 20}};
  options.set("timeout_ms", 0).set("pipeline", std::string("reference"));
  EXPECT_EQ(compile(kTwice, options)["twice"](4)[0].scalar<int32_t>(), 8);
  EXPECT_REFUSED(options.set("threads", -1), "'-1'");
}

TEST(Options, ACopyIsItsOwn) {
  int warnings = 0;
  const Options first = Options().onWarning([&](std::string_view) { ++warnings; });
  Options second = first;
  second.set("time_passes", true);
  compile(kTwice, first);
  EXPECT_EQ(warnings, 0);
  compile(kTwice, second);
  EXPECT_EQ(warnings, 1);
}

TEST(Options, ACallTakesOnlyItsModulesEarlierOnes) {
  const Options options{{"strict_fp", true}, {"threads", 1}};
  Function strict = compile(kTwice, options)["twice"], plain;
  EXPECT_REFUSED(plain(1), "null");
  plain = compile(kTwice)["twice"];
  EXPECT_EQ(strict.callWith(options, 2)[0].scalar<int32_t>(), 4);
  EXPECT_EQ(plain.callWith({{"device", "cpu"}}, 2)[0].scalar<int32_t>(), 4);
  EXPECT_REFUSED(plain.callWith(options, 2), "'strict_fp': give it when you compile");
  EXPECT_REFUSED(plain.enqueueWith({{"device", "cuda:0"}}, 2), "'device': give it when you load");
}

TEST(Options, LoadingWarnsOfThoseForCompiling) {
  std::vector<std::string> warnings;
  Options options{{"profile", true}, {"threads", 1}};
  options.onWarning([&](std::string_view text) { warnings.emplace_back(text); });
  Context().load(compile(kTwice).save(), options);
  EXPECT_THAT(warnings, testing::ElementsAre(testing::HasSubstr("'profile' has no effect")));
}

TEST(Options, StopACompile) {
  // Its verifier and passes take long enough for a callback to be asked.
  std::string source = "func.func @f(%v0: f32) -> f32 {\n";
  constexpr int kOps = 200'000;
  for (int i = 0; i < kOps; ++i)
    source += "%v" + std::to_string(i + 1) + " = math.sin %v" + std::to_string(i) + " : f32\n";
  source += "return %v" + std::to_string(kOps) + " : f32 }";
  const std::atomic<bool> stop = true;
  EXPECT_ERROR(compile(source, Options().cancelWhen(stop)), RT_ERROR_CANCELLED, "compile");
  EXPECT_ERROR(compile(source, Options().onProgress([](std::string_view) { return false; })),
               RT_ERROR_CANCELLED, "compile");
}

TEST(Source, AFilesNameIsNoSource) {
  EXPECT_ERROR(compile("models/net.mlir"), RT_ERROR_COMPILE, "rt_compile_file");
}

TEST(Source, NamesSurviveSaving) {
  Function twice = Context().load(compile(kTwice).save())["twice"];
  EXPECT_STREQ(twice.argument(0)->name, "count");
  EXPECT_STREQ(twice.result(0)->name, "doubled");
  EXPECT_REFUSED(twice(1.5), "@twice argument 0 (count): ");
}

} // namespace
