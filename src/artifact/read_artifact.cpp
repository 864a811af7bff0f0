#include "artifact/artifact.h"
#include "artifact/format.h"
#include "artifact/sparse_layout.h"
#include "support/byte_codec.h"
#include "support/element_type.h"
#include "support/text.h"

#include <algorithm>
#include <set>

namespace rt {
namespace {

constexpr uint32_t kKnownParameterFlags = RT_PARAMETER_TENSOR | RT_PARAMETER_SIGNLESS |
                                          RT_PARAMETER_WRITTEN | RT_PARAMETER_DONATABLE |
                                          RT_PARAMETER_CONSUMED;

[[noreturn]] void refuse(const std::string &message) { throw Error(RT_ERROR_ARTIFACT, message); }

[[noreturn]] void refuseAsNewer(const std::string &evidence) {
  refuse("the module is from a newer libruntime (" + evidence +
         "): upgrade libruntime, or compile the module again with this one");
}

void expect(bool holds, const char *otherwise) {
  if (!holds)
    throw MalformedBytes(otherwise);
}

[[noreturn]] void refuseOtherFile(std::string_view bytes) {
  std::string_view start = bytes.substr(0, 4096);
  if (bytes.empty())
    refuse("not a .rtm module: it is empty");
  if (start.starts_with(format::kMagic.substr(0, 4)))
    refuse("the module is damaged: its line ends were changed, as by a transfer in text mode");
  if (start.starts_with("ML\xefR") || start.find("func.func") != std::string_view::npos)
    refuse("not a .rtm module but MLIR, which must be compiled rather than loaded");
  refuse("not a .rtm module: it does not start with the format's signature. If it is an ONNX "
         "model, make one with `rt compile`");
}

void checkHeader(std::string_view bytes) {
  if (bytes.empty() || !format::kMagic.starts_with(bytes.substr(0, format::kMagic.size())))
    refuseOtherFile(bytes);
  format::Header header{};
  if (bytes.size() < sizeof header)
    refuse("the module is truncated: it ends inside its header");
  std::memcpy(&header, bytes.data(), sizeof header);

  if (header.version > format::kVersion)
    refuseAsNewer("its format is version " + std::to_string(header.version) + ", not " +
                  std::to_string(format::kVersion));
  expect(header.version != 0, "its format version is 0");
  std::string sizes =
      "it has " + std::to_string(bytes.size()) + " bytes, not " + std::to_string(header.size);
  if (bytes.size() < header.size)
    refuse("the module is truncated: " + sizes);
  expect(bytes.size() == header.size, sizes.c_str());
  expect(header.checksum == format::checksumOf(bytes), "its checksum does not match");
}

void checkShape(const Parameter &parameter) {
  expect(std::ranges::all_of(parameter.sizes,
                             [](int64_t size) { return size >= 0 || size == RT_DYNAMIC; }),
         "a parameter has a negative size");
  expect(parameter.ranked || parameter.sizes.empty(), "an unranked parameter has sizes");
  expect(parameter.rowMajor || parameter.strides.size() == parameter.sizes.size(),
         "a parameter's strides do not match its rank");
}

SparseEncoding readEncoding(ByteReader &in, size_t rank) {
  SparseEncoding encoding;
  in.read(encoding.positionBits);
  in.read(encoding.coordinateBits);
  for (auto count = in.read<uint64_t>(); count != 0; --count) {
    rt_sparse_level &level = encoding.levels.emplace_back();
    in.read(level.format);
    in.read(level.flags);
    if (level.format > RT_LEVEL_BATCH)
      refuseAsNewer("it has a sparse level of a new format");
    for (int64_t *field : {&level.dimension, &level.block, &level.kept, &level.coordinate_stride})
      in.read(*field);
  }
  expect(problemWithLayout(descriptorOf(encoding, rank)).empty(),
         "a sparse encoding makes no sense");
  return encoding;
}

Parameter readParameter(ByteReader in) {
  Parameter parameter;
  in.read(parameter.text);
  auto kind = in.read<uint32_t>();
  auto elementType = in.read<uint32_t>();
  in.read(parameter.flags);
  if (kind > RT_VALUE_SPARSE || (elementType != RT_TYPE_NONE && !isElementType(elementType)) ||
      (parameter.flags & ~kKnownParameterFlags) != 0)
    refuseAsNewer("it has a parameter of a new kind, " + quote(parameter.text));
  parameter.kind = static_cast<rt_value_kind>(kind);
  parameter.elementType = static_cast<rt_element_type>(elementType);
  in.read(parameter.ranked);
  in.read(parameter.sizes);
  in.read(parameter.rowMajor);
  in.read(parameter.strides);
  in.read(parameter.offset);
  checkShape(parameter);
  if (parameter.kind == RT_VALUE_SPARSE)
    parameter.encoding = readEncoding(in, parameter.sizes.size());
  if (!in.atEnd())
    in.read(parameter.name);
  return parameter;
}

Signature readSignature(ByteReader &in) {
  Signature signature;
  in.read(signature.name);
  for (auto *parameters : {&signature.arguments, &signature.results})
    for (auto count = in.read<uint64_t>(); count != 0; --count)
      parameters->push_back(readParameter(ByteReader(in.readView())));
  return signature;
}

/// Whether an `rt_value` can stand for each argument and result.
bool fitsValues(const Signature &signature) {
  auto fits = [](const Parameter &parameter) {
    return parameter.kind == RT_VALUE_POINTER ||
           (parameter.kind != RT_VALUE_NONE && parameter.elementType != RT_TYPE_NONE);
  };
  return std::ranges::all_of(signature.arguments, fits) &&
         std::ranges::all_of(signature.results, fits);
}

FunctionInfo readFunction(ByteReader in) {
  FunctionInfo function;
  function.signature = readSignature(in);
  in.read(function.symbol);
  in.read(function.readsGlobals);
  in.read(function.writesGlobals);
  in.read(function.notCallable);
  auto mpiUse = in.atEnd() ? 0 : in.read<uint32_t>();
  if (mpiUse > static_cast<uint32_t>(MpiUse::Grid))
    refuseAsNewer("a function uses MPI in a new way");
  function.mpiUse = static_cast<MpiUse>(mpiUse);
  if (function.notCallable.empty()) {
    expect(!function.symbol.empty(), "a function has no symbol");
    expect(fitsValues(function.signature), "a function has a parameter with no type");
  }
  return function;
}

Import readImport(ByteReader in) {
  Import import;
  import.signature = readSignature(in);
  in.read(import.isGlobal);
  in.read(import.cInterface);
  in.read(import.needsAddress);
  for (const auto *parameters : {&import.signature.arguments, &import.signature.results})
    expect(std::ranges::count(*parameters, RT_VALUE_SPARSE, &Parameter::kind) == 0,
           "an import has a sparse parameter");
  expect(import.needsAddress || fitsValues(import.signature),
         "an import has a parameter with no type");
  return import;
}

Variant readVariant(ByteReader in) {
  Variant variant;
  in.read(variant.triple);
  in.read(variant.cpu);
  in.read(variant.features);
  expect(!variant.triple.empty(), "a variant has no target triple");
  return variant;
}

KernelInfo readKernel(ByteReader in) {
  KernelInfo kernel;
  in.read(kernel.name);
  in.read(kernel.image);
  expect(!kernel.name.empty(), "a kernel has no name");
  for (auto count = in.read<uint64_t>(); count != 0; --count) {
    auto kind = in.read<uint32_t>();
    if (kind > static_cast<uint32_t>(KernelArgument::Kind::Fault))
      refuseAsNewer("the kernel " + quote(kernel.name) + " has an argument of a new kind");
    KernelArgument &argument = kernel.arguments.emplace_back();
    argument.kind = static_cast<KernelArgument::Kind>(kind);
    in.read(argument.size);
    in.read(argument.written);
    expect(argument.kind == KernelArgument::Kind::Scalar ? argument.size != 0
                                                         : argument.size == sizeof(void *),
           "a kernel's argument has an impossible size");
  }
  return kernel;
}

DeviceCode readDeviceCode(ByteReader in) {
  DeviceCode code;
  in.read(code.imageFormat);
  in.read(code.architecture);
  expect(!code.imageFormat.empty(), "device code has no image format");
  for (auto count = in.read<uint64_t>(); count != 0; --count) {
    KernelImage &image = code.images.emplace_back();
    in.read(image.bytes);
    in.read(image.buildFlags);
    expect(!image.bytes.empty(), "a kernel image is empty");
  }
  for (auto count = in.read<uint64_t>(); count != 0; --count) {
    code.kernels.push_back(readKernel(ByteReader(in.readView())));
    expect(code.kernels.back().image < code.images.size(), "a kernel's image does not exist");
  }
  in.read(code.faultMessages);
  return code;
}

void readSection(ByteReader &in, ArtifactView &view) {
  auto type = in.read<uint32_t>();
  auto flags = in.read<uint32_t>();
  std::string_view payload = in.readView();
  Artifact &artifact = view.artifact;
  switch (type) {
  case format::kFunction:
    artifact.functions.push_back(readFunction(ByteReader(payload)));
    break;
  case format::kImport:
    artifact.imports.push_back(readImport(ByteReader(payload)));
    break;
  case format::kWarning:
    artifact.warnings.emplace_back(payload);
    break;
  case format::kVariant:
    artifact.variants.push_back(readVariant(ByteReader(payload)));
    view.constants.emplace_back();
    break;
  case format::kObject:
    expect(!artifact.variants.empty(), "an object comes before any variant");
    artifact.variants.back().objects.emplace_back(payload);
    break;
  case format::kConstants:
    expect(!artifact.variants.empty(), "constants come before any variant");
    expect(view.constants.back().empty(), "a variant has two sections of constants");
    view.constants.back() = payload;
    break;
  case format::kDevice:
    expect(!artifact.variants.empty(), "device code comes before any variant");
    expect(artifact.variants.back().device.imageFormat.empty(),
           "a variant has two sections of device code");
    artifact.variants.back().device = readDeviceCode(ByteReader(payload));
    break;
  default:
    if (flags & format::kRequired)
      refuseAsNewer("it requires a section of type " +
                    quote({reinterpret_cast<const char *>(&type), sizeof type}));
  }
}

void checkWhole(const Artifact &artifact) {
  expect(!artifact.variants.empty(), "it holds code for no machine");
  std::set<std::string_view> names;
  for (const FunctionInfo &function : artifact.functions)
    expect(names.insert(function.signature.name).second, "two functions have the same name");
}

} // namespace

ArtifactView viewArtifact(std::string_view bytes) {
  try {
    checkHeader(bytes);
    ArtifactView view;
    for (ByteReader in(bytes.substr(sizeof(format::Header))); !in.atEnd();)
      readSection(in, view);
    checkWhole(view.artifact);
    return view;
  } catch (const MalformedBytes &fault) {
    refuse(std::string("the module is damaged: ") + fault.what());
  }
}

Artifact readArtifact(std::string_view bytes) {
  ArtifactView view = viewArtifact(bytes);
  for (size_t i = 0; i < view.constants.size(); ++i)
    view.artifact.variants[i].constants = view.constants[i];
  return std::move(view.artifact);
}

} // namespace rt
