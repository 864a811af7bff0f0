#include "engine/dlpack_values.h"

#include "engine/call/value_check.h"
#include "engine/device/device.h"
#include "engine/values.h"

#include <utility>

namespace rt {
namespace {

/// Another library's tensor, as the owner of a value.
struct ImportedTensor final : Block::Attachment {
  ~ImportedTensor() override {
    if (managed && managed->deleter)
      managed->deleter(managed);
  }
  bool isForeign() const override { return true; }

  dlpack::ManagedTensor *managed = nullptr;
  std::vector<int64_t> descriptor;
};

/// A value of ours, as the manager of a tensor.
struct ExportedValue {
  dlpack::ManagedTensor managed{};
  rt_value value{};
  std::vector<int64_t> sizesAndStrides;

  static void destroy(dlpack::ManagedTensor *managed) {
    std::unique_ptr<ExportedValue> self(static_cast<ExportedValue *>(managed->manager));
    releaseValue(self->value);
  }
};

[[noreturn]] void refuseImport(const std::string &why) {
  throw Error(RT_ERROR_INVALID_ARGUMENT, "cannot take the DLPack tensor: " + why);
}

[[noreturn]] void refuseExport(const std::string &why) {
  throw Error(RT_ERROR_INVALID_ARGUMENT, "cannot make a DLPack tensor: " + why);
}

rt_element_type checkImport(const dlpack::ManagedTensor &managed) {
  if (managed.version.major != dlpack::kVersion.major)
    refuseImport("its major version is " + std::to_string(managed.version.major) + ", not " +
                 std::to_string(dlpack::kVersion.major));
  const dlpack::Tensor &tensor = managed.tensor;
  if (!tensor.device.isHost())
    refuseImport("it is on a device of type " + std::to_string(tensor.device.type) +
                 ", and only the host's memory can be shared");
  if (tensor.rank < 0 || (tensor.rank > 0 && !tensor.sizes))
    refuseImport("its rank is negative, or its shape is null");
  rt_element_type type = dlpack::elementTypeOf(tensor.type);
  if (type == RT_TYPE_NONE)
    refuseImport("its element type (code " + std::to_string(tensor.type.code) + ", " +
                 std::to_string(tensor.type.bits) + " bits, " + std::to_string(tensor.type.lanes) +
                 " lanes) is not supported");
  return type;
}

} // namespace

rt_value importDlpack(Allocator &allocator, dlpack::ManagedTensor &managed) {
  rt_element_type type = checkImport(managed);
  auto imported = std::make_unique<ImportedTensor>();
  imported->descriptor.resize(descriptorWords(managed.tensor.rank));
  rt_unranked_memref memref = dlpack::describe(managed.tensor, imported->descriptor.data());
  View view{};
  if (const char *problem = readView(memref, static_cast<int64_t>(elementSize(type)), view))
    refuseImport(problem);
  BlockPtr owner = allocator.allocate(0);
  if (!owner)
    throw std::bad_alloc();
  imported->managed = &managed;
  owner->attachment = std::move(imported);
  rt_value value = ownedValue(type, memref, std::move(owner));
  if (managed.flags & dlpack::kReadOnly)
    value.flags = RT_VALUE_READ_ONLY;
  return value;
}

dlpack::ManagedTensor *exportDlpack(rt_value &value) {
  if (value.kind != RT_VALUE_MEMREF || !isElementType(value.element_type) ||
      usesReservedBits(value))
    refuseExport("the value is not a buffer");
  if (!isOnHost(value))
    refuseExport("the value is on " + describeDevice(value.device) +
                 ", and only the host's memory can be shared");
  View view{};
  auto size = static_cast<int64_t>(elementSize(value.element_type));
  if (const char *problem = readView(value.as.memref, size, view))
    refuseExport(problem);

  // The descriptor of a view is the caller's, and need not outlive this call.
  auto exported = std::make_unique<ExportedValue>();
  auto rank = static_cast<int32_t>(view.sizes.size());
  exported->sizesAndStrides.assign(view.sizes.data(), view.strides + rank);
  int64_t *sizes = exported->sizesAndStrides.data();
  exported->managed = {
      .version = dlpack::kVersion,
      .manager = exported.get(),
      .deleter = ExportedValue::destroy,
      .flags = value.flags & RT_VALUE_READ_ONLY ? dlpack::kReadOnly : 0,
      .tensor = {view.first,
                 {dlpack::Cpu, 0},
                 rank,
                 dlpack::dataTypeOf(value.element_type),
                 sizes,
                 sizes + rank,
                 0},
  };
  exported->value = std::exchange(value, {});
  return &exported.release()->managed;
}

} // namespace rt
