// What the compiler hands to the engine: a reply, a cache entry and a .rtm file alike.
#pragma once

#include "runtime/sparse.h"
#include "runtime/types.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rt {

/// How a sparse tensor is stored. Its levels hold no arrays.
struct SparseEncoding {
  std::vector<rt_sparse_level> levels;
  uint32_t positionBits = 64;
  uint32_t coordinateBits = 64;
};

/// An argument or result, as the user wrote it and as the generated code takes it.
struct Parameter {
  std::string text;
  rt_value_kind kind = RT_VALUE_NONE;
  rt_element_type elementType = RT_TYPE_NONE;
  uint32_t flags = 0; // RT_PARAMETER_*
  bool ranked = true;
  std::vector<int64_t> sizes; // or RT_DYNAMIC
  /// Dense row-major with offset 0. Otherwise `strides` and `offset` give the layout.
  bool rowMajor = true;
  std::vector<int64_t> strides; // or RT_DYNAMIC
  int64_t offset = 0;           // or RT_DYNAMIC
  SparseEncoding encoding{};
  /// Its position in messages, where sparse tensors have been taken apart. It is not stored.
  int64_t shownPosition = -1;
  std::string name{}; // or empty
};

struct Signature {
  std::string name;
  std::vector<Parameter> arguments;
  std::vector<Parameter> results;
};

/// What a function, or one that it calls, asks of MPI.
enum class MpiUse : uint8_t {
  None,
  Direct, // ops of the mpi dialect
  Grid,   // ops of the shard dialect, so all ranks call it together
};

struct FunctionInfo {
  Signature signature;
  std::string symbol;        // an abi::Entry
  bool readsGlobals = false; // mutable ones
  bool writesGlobals = false;
  /// Why the function cannot be called, if a type of its has no `rt_value`; it then has no symbol.
  std::string notCallable;
  MpiUse mpiUse = MpiUse::None;
};

/// Something declared but not defined. Its position in the list is its slot in abi::kImportsSymbol.
struct Import {
  Signature signature; // of a global, only the name
  bool isGlobal = false;
  /// Marked `llvm.emit_c_interface`: a plain symbol takes pointers to descriptors, and a library
  /// names it `_mlir_ciface_<name>`.
  bool cInterface = false;
  /// It has a type with no `rt_value`, or its address is taken, so no callback can stand for it.
  bool needsAddress = false;
};

/// Machine code for a device.
struct KernelImage {
  std::string bytes;
  std::string buildFlags;
};

struct KernelArgument {
  enum class Kind : uint8_t {
    Scalar,
    Buffer, // a device address; the host passes an abi::BufferArgument
    Fault,  // the address of the call's abi::DeviceFault; the host passes nothing
  };
  Kind kind = Kind::Scalar;
  uint32_t size = 8;    // as the kernel takes it
  bool written = false; // of a buffer
};

/// Its position in the list is what abi::Services::launch takes.
struct KernelInfo {
  std::string name;
  uint32_t image = 0;
  std::vector<KernelArgument> arguments;
};

/// The part of a variant that runs on a GPU.
struct DeviceCode {
  std::string imageFormat;  // empty if the variant is for the CPU alone
  std::string architecture; // empty if the images are portable
  std::vector<KernelImage> images;
  std::vector<KernelInfo> kernels;
  /// Formats as for abi::Services::fail, by abi::DeviceFault::check less one.
  std::vector<std::string> faultMessages;
};

/// The code for one kind of machine.
struct Variant {
  std::string triple;
  std::string cpu;
  std::vector<std::string> features; // that the code needs, by LLVM's names: "avx2"
  std::vector<std::string> objects;  // position-independent ELF
  /// At abi::kConstantsSymbol. Each variant has its own because packing depends on the CPU.
  std::string constants;
  DeviceCode device{};
};

struct Artifact {
  std::vector<FunctionInfo> functions;
  std::vector<Import> imports;
  std::vector<Variant> variants;
  std::vector<std::string> warnings; // repeated on a cache hit
};

std::string writeArtifact(const Artifact &artifact);
/// For an artifact whose one variant has its constants elsewhere.
std::string writeArtifact(const Artifact &artifact, size_t variant, std::string_view constants);
/// Throws an Error that says what is wrong with the bytes.
Artifact readArtifact(std::string_view bytes);

/// An artifact whose constants were left in the bytes that it was read from.
struct ArtifactView {
  Artifact artifact; // each variant's `constants` is empty
  /// One for each variant. They are written at a multiple of abi::kAlignment from the start.
  std::vector<std::string_view> constants;
};

/// As readArtifact, without copying the constants.
ArtifactView viewArtifact(std::string_view bytes);

} // namespace rt
