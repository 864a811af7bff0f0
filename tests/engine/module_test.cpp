#include "harness.h"

#include "artifact/artifact.h"

namespace {

constexpr const char *kTable = R"(
  memref.global "private" @calls : memref<i32> = dense<10>
  func.func @lookup(%i: index) -> i32 {
    %t = arith.constant dense<[5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22]> : tensor<18xi32>
    %r = tensor.extract %t[%i] : tensor<18xi32>
    return %r : i32
  }
  func.func @count() -> i32 {
    %one = arith.constant 1 : i32
    %g = memref.get_global @calls : memref<i32>
    %old = memref.load %g[] : memref<i32>
    %new = arith.addi %old, %one : i32
    memref.store %new, %g[] : memref<i32>
    return %new : i32
  })";

int32_t lookUp(const Module &module, int64_t index) {
  return module["lookup"](index)[0].scalar<int32_t>();
}

std::string changed(const std::function<void(rt::Artifact &)> &change) {
  rt::Artifact artifact = rt::readArtifact(compile(kTable).save());
  change(artifact);
  return rt::writeArtifact(artifact);
}

TEST(Modules, SaveTheSameBytesWhetherLoadedOrNot) {
  Module module = compile(kTable);
  EXPECT_EQ(module["count"]()[0].scalar<int>(), 11);
  std::string bytes = module.save();
  EXPECT_EQ(bytes, Context().load(bytes, {{"load", "false"}}).save());
  Module again = Context().load(bytes);
  EXPECT_EQ(bytes, again.save());
  EXPECT_EQ(again["count"]()[0].scalar<int>(), 11); // each has its own globals
  EXPECT_EQ(module["count"]()[0].scalar<int>(), 12);
}

TEST(Modules, DoNotDependOnTheirFileOrBytes) {
  std::string path = testing::TempDir() + "engine " + std::to_string(getpid()) + ".rtm";
  compile(kTable).saveFile(path);
  Module fromFile = Context().loadFile(path);
  std::string bytes = fromFile.save();
  Module fromBytes = Context().load(bytes);
  std::ranges::fill(bytes, 'x');
  std::fstream(path) << bytes;
  EXPECT_EQ(lookUp(fromFile, 17), 22);
  EXPECT_EQ(lookUp(fromBytes, 2), 7);
  EXPECT_ERROR(Context().loadFile(path), RT_ERROR_ARTIFACT, path);
  std::filesystem::remove(path);
}

TEST(Modules, ListAndFindTheirFunctions) {
  Module module = compile(kTable);
  ASSERT_EQ(module.functions().size(), 2u);
  EXPECT_EQ(module.functions()[1].name(), "count");
  EXPECT_STREQ(module["lookup"].argument(0)->text, "index");
  EXPECT_EQ(module["lookup"].argument(1), nullptr);
  EXPECT_ERROR(module["lookpu"], RT_ERROR_NOT_FOUND, "did you mean 'lookup'");
  EXPECT_ERROR(compile(kTable, {{"device", "abacus"}}), RT_ERROR_NOT_FOUND, "'abacus'");
}

TEST(Modules, AWrongCpuIsAnErrorThatNamesTheFeature) {
  std::string bytes =
      changed([](rt::Artifact &a) { a.variants[0].features.emplace_back("avx9000"); });
  EXPECT_ERROR(Context().load(bytes), RT_ERROR_ARTIFACT, "needs avx9000");
  EXPECT_EQ(Context().load(bytes, {{"load", "false"}}).functions().size(), 2u);
  bytes = changed([](rt::Artifact &a) { a.variants[0].triple = "riscv64-unknown-linux-gnu"; });
  EXPECT_ERROR(Context().load(bytes), RT_ERROR_ARTIFACT, "is for riscv64");
}

TEST(Modules, TheBestVariantThatCanRunIsChosen) {
  std::string bytes = changed([](rt::Artifact &artifact) {
    rt::Variant plainer = artifact.variants[0];
    plainer.objects = {"not an object"};
    rt::Variant fancier = plainer;
    plainer.features.pop_back();
    fancier.features.emplace_back("avx9000");
    artifact.variants = {plainer, fancier, artifact.variants[0], plainer};
  });
  Module module = Context().load(bytes);
  EXPECT_EQ(lookUp(module, 0), 5);
  EXPECT_EQ(module.save(), bytes);
}

TEST(Modules, WrongCodeIsAnError) {
  auto load = [](auto change) { Context().load(changed(change)); };
  EXPECT_ERROR(load([](rt::Artifact &a) { a.variants[0].objects[0].resize(100); }),
               RT_ERROR_ARTIFACT, "cannot be loaded");
  EXPECT_ERROR(load([](rt::Artifact &a) { a.variants[0].objects.emplace_back("junk"); }),
               RT_ERROR_ARTIFACT, "cannot be loaded");
  EXPECT_ERROR(load([](rt::Artifact &a) { a.functions[0].symbol = "absent"; }), RT_ERROR_ARTIFACT,
               "no code for @lookup");
}

TEST(Modules, CodeNeverBindsToASymbolOfTheProcess) {
  rt::Artifact artifact = rt::readArtifact(compile(R"(
    func.func @f(%x: f64, %y: f64) -> f64 {
      %r = arith.remf %x, %y : f64
      return %r : f64
    })")
                                               .save());
  std::string &object = artifact.variants[0].objects[0];
  size_t name = object.find("fmod");
  ASSERT_NE(name, std::string::npos);
  object.replace(name, 4, "atoi");
  EXPECT_ERROR(Context().load(rt::writeArtifact(artifact)), RT_ERROR_ARTIFACT, "'atoi'");
}

TEST(Modules, ThousandsCanBeLoadedAtOnce) {
  Context context;
  std::string bytes = context.compile(kTable).save();
  int64_t before = residentBytes();
  std::vector<Module> modules;
  modules.reserve(3000);
  for (int i = 0; i < 3000; ++i)
    modules.push_back(context.load(bytes));
  for (const Module &module : modules)
    ASSERT_EQ(module["count"]()[0].scalar<int>(), 11);
  if (!kSanitized) {
    EXPECT_LT((residentBytes() - before) / 3000, 24 << 10);
  }
}

TEST(Modules, HoldOneCopyOfTheirWeights) {
  constexpr int64_t kWeights = 48 << 20;
  std::string bytes = changed([](rt::Artifact &a) { a.variants[0].constants.append(kWeights, 1); });
  int64_t before = residentBytes();
  Module module = Context().load(bytes);
  if (!kSanitized) {
    EXPECT_LT(residentBytes() - before, kWeights * 5 / 4);
  }
  EXPECT_EQ(lookUp(module, 1), 6);
  EXPECT_TRUE(module.save() == bytes);
}

} // namespace
