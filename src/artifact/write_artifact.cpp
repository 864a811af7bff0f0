#include "artifact/abi.h"
#include "artifact/artifact.h"
#include "artifact/format.h"
#include "artifact/lay_out_artifact.h"
#include "support/byte_codec.h"

#include <array>

namespace rt {
namespace {

void write(ByteWriter &out, const SparseEncoding &encoding) {
  out.write(encoding.positionBits);
  out.write(encoding.coordinateBits);
  out.write<uint64_t>(encoding.levels.size());
  for (const rt_sparse_level &level : encoding.levels) {
    out.write(level.format);
    out.write(level.flags);
    for (int64_t field : {level.dimension, level.block, level.kept, level.coordinate_stride})
      out.write(field);
  }
}

std::string encode(const Parameter &parameter) {
  ByteWriter out;
  out.write(parameter.text);
  out.write<uint32_t>(parameter.kind);
  out.write<uint32_t>(parameter.elementType);
  out.write(parameter.flags);
  out.write(parameter.ranked);
  out.write(parameter.sizes);
  out.write(parameter.rowMajor);
  out.write(parameter.strides);
  out.write(parameter.offset);
  if (parameter.kind == RT_VALUE_SPARSE)
    write(out, parameter.encoding);
  if (!parameter.name.empty())
    out.write(parameter.name);
  return out.take();
}

void write(ByteWriter &out, const Signature &signature) {
  out.write(signature.name);
  for (const auto *parameters : {&signature.arguments, &signature.results}) {
    out.write<uint64_t>(parameters->size());
    for (const Parameter &parameter : *parameters)
      out.write(encode(parameter));
  }
}

std::string encode(const FunctionInfo &function) {
  ByteWriter out;
  write(out, function.signature);
  out.write(function.symbol);
  out.write(function.readsGlobals);
  out.write(function.writesGlobals);
  out.write(function.notCallable);
  out.write(static_cast<uint32_t>(function.mpiUse));
  return out.take();
}

std::string encode(const Import &import) {
  ByteWriter out;
  write(out, import.signature);
  out.write(import.isGlobal);
  out.write(import.cInterface);
  out.write(import.needsAddress);
  return out.take();
}

std::string encode(const Variant &variant) {
  ByteWriter out;
  out.write(variant.triple);
  out.write(variant.cpu);
  out.write(variant.features);
  return out.take();
}

std::string encode(const KernelInfo &kernel) {
  ByteWriter out;
  out.write(kernel.name);
  out.write(kernel.image);
  out.write<uint64_t>(kernel.arguments.size());
  for (const KernelArgument &argument : kernel.arguments) {
    out.write(static_cast<uint32_t>(argument.kind));
    out.write(argument.size);
    out.write(argument.written);
  }
  return out.take();
}

std::string encode(const DeviceCode &code) {
  ByteWriter out;
  out.write(code.imageFormat);
  out.write(code.architecture);
  out.write<uint64_t>(code.images.size());
  for (const KernelImage &image : code.images) {
    out.write(image.bytes);
    out.write(image.buildFlags);
  }
  out.write<uint64_t>(code.kernels.size());
  for (const KernelInfo &kernel : code.kernels)
    out.write(encode(kernel));
  out.write(code.faultMessages);
  return out.take();
}

template <typename Plain>
std::string_view bytesOf(const Plain &plain) {
  return {reinterpret_cast<const char *>(&plain), sizeof plain};
}

class SectionList {
public:
  void add(uint32_t type, uint32_t flags, ScatteredBytes payload) {
    sections_.copy(bytesOf(format::SectionHeader{type, flags, payload.size()}));
    sections_.append(std::move(payload));
  }

  void addRecord(uint32_t type, std::string_view record) {
    ScatteredBytes payload;
    payload.copy(record);
    add(type, format::kRequired, std::move(payload));
  }

  void alignNextPayload() {
    static constexpr std::array<char, abi::kAlignment> kZeros{};
    size_t start = sizeof(format::Header) + sections_.size() + 2 * sizeof(format::SectionHeader);
    add(format::kPadding, 0, ScatteredBytes(Bytes{{kZeros.data(), -start % kZeros.size()}}));
  }

  ScatteredBytes withHeader() && {
    ScatteredBytes whole;
    whole.copy(bytesOf(format::headerFor(sections_)));
    whole.append(std::move(sections_));
    return whole;
  }

private:
  ScatteredBytes sections_;
};

std::vector<ScatteredBytes> constantsOf(const Artifact &artifact) {
  std::vector<ScatteredBytes> constants;
  constants.reserve(artifact.variants.size());
  for (const Variant &variant : artifact.variants)
    constants.emplace_back(Bytes{variant.constants});
  return constants;
}

} // namespace

ScatteredBytes layOutArtifact(const Artifact &artifact, std::vector<ScatteredBytes> constants) {
  SectionList sections;
  for (const FunctionInfo &function : artifact.functions)
    sections.addRecord(format::kFunction, encode(function));
  for (const Import &import : artifact.imports)
    sections.addRecord(format::kImport, encode(import));
  for (const std::string &warning : artifact.warnings)
    sections.add(format::kWarning, 0, ScatteredBytes(Bytes{warning}));
  for (size_t i = 0; i < artifact.variants.size(); ++i) {
    const Variant &variant = artifact.variants[i];
    sections.addRecord(format::kVariant, encode(variant));
    for (const std::string &object : variant.objects)
      sections.add(format::kObject, format::kRequired, ScatteredBytes(Bytes{object}));
    if (!variant.device.imageFormat.empty())
      sections.addRecord(format::kDevice, encode(variant.device));
    if (constants[i].size() != 0) {
      sections.alignNextPayload();
      sections.add(format::kConstants, format::kRequired, std::move(constants[i]));
    }
  }
  return std::move(sections).withHeader();
}

std::string writeArtifact(const Artifact &artifact) {
  return layOutArtifact(artifact, constantsOf(artifact)).join();
}

std::string writeArtifact(const Artifact &artifact, size_t variant, std::string_view constants) {
  std::vector<ScatteredBytes> all = constantsOf(artifact);
  all[variant] = ScatteredBytes(Bytes{constants});
  return layOutArtifact(artifact, std::move(all)).join();
}

} // namespace rt
