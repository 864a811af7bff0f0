#include "artifact/abi.h"
#include "artifact/artifact.h"
#include "artifact/format.h"
#include "helpers.h"
#include "support/byte_codec.h"

namespace rt {
namespace {

using testing::ElementsAre;

Artifact sample() {
  Parameter strided{"memref<?x4xf32>",
                    RT_VALUE_MEMREF,
                    RT_F32,
                    RT_PARAMETER_WRITTEN,
                    true,
                    {RT_DYNAMIC, 4},
                    false,
                    {8, -1},
                    RT_DYNAMIC};
  Parameter unranked{
      "tensor<*xi8>", RT_VALUE_MEMREF, RT_I8, RT_PARAMETER_TENSOR, false, {}, true, {}, 0};
  Artifact artifact;
  artifact.functions = {{{"f", {strided}, {unranked}}, "rt.f", true, false, ""},
                        {{"g", {Parameter{}}, {}}, "", false, true, "takes an i7"}};
  artifact.imports = {{{"h", {unranked}, {}}, false, true, false}};
  artifact.variants = {{"x86_64", "haswell", {"avx2", "fma"}, {"one", "two"}, "weights"},
                       {"x86_64", "x86-64", {}, {"three"}, ""},
                       {"aarch64", "generic", {}, {}, std::string("a\0b", 3)}};
  artifact.variants[1].device = {"hsaco",
                                 "gfx942",
                                 {{"code", "-O"}},
                                 {{"k", 0, {{KernelArgument::Kind::Buffer, 8, true}}}},
                                 {"%d"}};
  artifact.warnings = {"careful"};
  return artifact;
}

std::string sealed(std::string bytes) {
  format::seal(bytes.data(), bytes.size());
  return bytes;
}

std::string section(uint32_t type, uint32_t flags, std::string_view payload) {
  ByteWriter out;
  out.write(type);
  out.write(flags);
  out.write(payload);
  return out.take();
}

void expectRefused(const std::string &bytes, const std::string &message) {
  EXPECT_THAT([&] { readArtifact(bytes); }, failsWith(RT_ERROR_ARTIFACT, message));
}

template <typename Change>
void expectRefusedAfter(Change change, const std::string &message) {
  Artifact artifact = sample();
  change(artifact);
  expectRefused(writeArtifact(artifact), message);
}

TEST(Artifact, ReadsBackAsWritten) {
  const std::string bytes = writeArtifact(sample());
  const Artifact artifact = readArtifact(bytes);
  EXPECT_EQ(writeArtifact(artifact), bytes);

  const Parameter &argument = artifact.functions.at(0).signature.arguments.at(0);
  EXPECT_THAT(argument.sizes, ElementsAre(RT_DYNAMIC, 4));
  EXPECT_THAT(argument.strides, ElementsAre(8, -1));
  EXPECT_EQ(argument.offset, RT_DYNAMIC);
  EXPECT_FALSE(argument.rowMajor);
  EXPECT_FALSE(artifact.functions[0].signature.results.at(0).ranked);
  EXPECT_TRUE(artifact.functions[0].readsGlobals);
  EXPECT_EQ(artifact.functions.at(1).notCallable, "takes an i7");
  EXPECT_TRUE(artifact.imports.at(0).cInterface);
  EXPECT_THAT(artifact.variants.at(0).features, ElementsAre("avx2", "fma"));
  EXPECT_THAT(artifact.variants.at(1).objects, ElementsAre("three"));
  EXPECT_EQ(artifact.variants.at(1).device.images.at(0).buildFlags, "-O");
  EXPECT_TRUE(artifact.variants.at(1).device.kernels.at(0).arguments.at(0).written);
  EXPECT_EQ(artifact.variants.at(2).constants, std::string("a\0b", 3));
  EXPECT_THAT(artifact.warnings, ElementsAre("careful"));
}

TEST(Artifact, AViewLeavesAlignedConstantsInPlace) {
  Artifact artifact = sample();
  for (size_t shift = 0; shift < abi::kAlignment; ++shift) {
    artifact.warnings = {std::string(shift, 'w')};
    const std::string bytes = writeArtifact(artifact);
    const ArtifactView view = viewArtifact(bytes);
    EXPECT_EQ(view.constants.at(0), "weights");
    EXPECT_EQ((view.constants[0].data() - bytes.data()) % abi::kAlignment, 0);
    EXPECT_EQ(view.constants.at(1), "");
  }
}

TEST(Artifact, EveryTruncationIsCalledOne) {
  const std::string bytes = writeArtifact(sample());
  for (size_t size = 1; size < bytes.size(); ++size)
    expectRefused(bytes.substr(0, size), "truncated");
}

TEST(Artifact, EveryFlippedBitIsNoticed) {
  const std::string bytes = writeArtifact(sample());
  for (size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    std::string damaged = bytes;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ 1 << bit % 8);
    expectRefused(damaged, bit / 8 < sizeof(format::Header) ? "module" : "checksum");
  }
}

TEST(Artifact, SaysWhatElseAFileIs) {
  const std::string bytes = writeArtifact(sample());
  expectRefused("", "it is empty");
  expectRefused("func.func @f() { return }", "MLIR, which must be compiled");
  expectRefused("ML\xefR bytecode", "MLIR, which must be compiled");
  expectRefused("\x93NUMPY", "not a .rtm module");
  expectRefused(std::string(bytes).erase(4, 1), "text mode");
  expectRefused(bytes + "\n", "damaged");
  expectRefused(std::string(bytes).replace(8, 1, "\x02"),
                "newer libruntime (its format is version 2");
}

TEST(Artifact, SkipsOnlySectionsThatAllowIt) {
  const std::string bytes = writeArtifact(sample());
  EXPECT_EQ(writeArtifact(readArtifact(sealed(bytes + section(format::tag("NEWS"), 0, "x")))),
            bytes);
  expectRefused(sealed(bytes + section(format::tag("NEWS"), format::kRequired, "x")),
                "newer libruntime (it requires a section of type 'NEWS')");
}

TEST(Artifact, RefusesSectionsOutOfPlace) {
  const std::string header(sizeof(format::Header), '\0');
  expectRefused(sealed(header), "no machine");
  expectRefused(sealed(header + section(format::kObject, 1, "x")), "before any variant");
  expectRefused(sealed(header + section(format::kConstants, 1, "x")), "before any variant");
  expectRefused(sealed(writeArtifact(sample()) + section(format::kConstants, 1, "x")),
                "two sections");
  expectRefused(sealed(header + section(format::kFunction, 1, std::string(8, '\xff'))),
                "past the end");
}

TEST(Artifact, RefusesSignaturesThatMakeNoSense) {
  auto argument = [](Artifact &a) -> Parameter & { return a.functions[0].signature.arguments[0]; };
  expectRefusedAfter([&](Artifact &a) { argument(a).sizes[1] = -4; }, "negative size");
  expectRefusedAfter([&](Artifact &a) { argument(a).strides.pop_back(); }, "strides");
  expectRefusedAfter([&](Artifact &a) { argument(a).ranked = false; }, "unranked");
  expectRefusedAfter([&](Artifact &a) { argument(a).elementType = RT_TYPE_NONE; }, "no type");
  expectRefusedAfter([&](Artifact &a) { argument(a).flags = 1 << 20; }, "newer");
  expectRefusedAfter([](Artifact &a) { a.functions[0].symbol.clear(); }, "no symbol");
  expectRefusedAfter([](Artifact &a) { a.functions[1].signature.name = "f"; }, "same name");
  auto kernel = [](Artifact &artifact) -> KernelInfo & {
    return artifact.variants[1].device.kernels[0];
  };
  expectRefusedAfter([&](Artifact &a) { kernel(a).image = 1; }, "image does not exist");
  expectRefusedAfter([&](Artifact &a) { kernel(a).arguments[0].size = 4; }, "impossible size");
}

} // namespace
} // namespace rt
