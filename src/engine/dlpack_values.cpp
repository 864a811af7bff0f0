#include "engine/dlpack_values.h"

#include "engine/call/value_check.h"
#include "engine/device/device_values.h"
#include "engine/device/shared_memory.h"
#include "engine/values.h"

#include <utility>

namespace rt {
namespace {

/// Another library's tensor, as the owner of a value.
struct ImportedTensor final : Block::Attachment {
  static void destroy(dlpack::ManagedTensor **slot) {
    if (*slot && (*slot)->deleter)
      (*slot)->deleter(*slot);
    delete slot;
  }

  ~ImportedTensor() override {
    if (device)
      giveMemoryBack(*device, span, std::move(tensor));
  }
  bool isForeign() const override { return true; }

  /// Null for the host.
  std::shared_ptr<Device> device;
  Span span;
  /// Calls the deleter of the tensor that it points at, if it points at one.
  std::shared_ptr<dlpack::ManagedTensor *> tensor{new dlpack::ManagedTensor *(), destroy};
  std::vector<int64_t> descriptor;
};

/// A value of ours, as the manager of a tensor.
struct ExportedValue {
  dlpack::ManagedTensor managed{};
  rt_value value{};
  std::vector<int64_t> sizesAndStrides;
  /// Null for the host.
  std::shared_ptr<Device> device;
  Span span;

  static void destroy(dlpack::ManagedTensor *managed) {
    std::unique_ptr<ExportedValue> self(static_cast<ExportedValue *>(managed->manager));
    if (self->device)
      takeMemoryBack(*self->device, self->span);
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
  if (tensor.rank < 0 || (tensor.rank > 0 && !tensor.sizes))
    refuseImport("its rank is negative, or its shape is null");
  rt_element_type type = dlpack::elementTypeOf(tensor.type);
  if (type == RT_TYPE_NONE)
    refuseImport("its element type (code " + std::to_string(tensor.type.code) + ", " +
                 std::to_string(tensor.type.bits) + " bits, " + std::to_string(tensor.type.lanes) +
                 " lanes) is not supported");
  return type;
}

/// Null for the host.
std::shared_ptr<Device> findHome(DeviceRegistry &devices, dlpack::Device where) {
  if (where.isHost())
    return nullptr;
  std::shared_ptr<Device> device;
  try {
    device = devices.findShared(where.type, where.index);
  } catch (const Error &error) {
    refuseImport(error.what());
  }
  if (!device)
    refuseImport("it is on a device of type " + std::to_string(where.type) +
                 ", with which no backend shares memory");
  return device;
}

} // namespace

rt_value importDlpack(Allocator &allocator, DeviceRegistry &devices,
                      dlpack::ManagedTensor &managed) {
  rt_element_type type = checkImport(managed);
  auto imported = std::make_unique<ImportedTensor>();
  imported->descriptor.resize(descriptorWords(managed.tensor.rank));
  rt_unranked_memref memref = dlpack::describe(managed.tensor, imported->descriptor.data());
  View view{};
  if (const char *problem = readView(memref, static_cast<int64_t>(elementSize(type)), view))
    refuseImport(problem);
  imported->device = findHome(devices, managed.tensor.device);
  imported->span = Span::of(view);
  const rt_device *device = imported->device.get();
  BlockPtr owner = allocator.allocate(0);
  if (!owner)
    throw std::bad_alloc();
  *imported->tensor = &managed;
  owner->attachment = std::move(imported);
  rt_value value = ownedValue(type, memref, std::move(owner));
  value.device = device;
  if (managed.flags & dlpack::kReadOnly)
    value.flags = RT_VALUE_READ_ONLY;
  return value;
}

dlpack::ManagedTensor *exportDlpack(rt_value &value, const Configuration *options) {
  if (value.kind != RT_VALUE_MEMREF || !isElementType(value.element_type) ||
      usesReservedBits(value))
    refuseExport("the value is not a buffer");
  std::shared_ptr<Device> device = deviceBehind(value.device);
  dlpack::Device where{dlpack::Cpu, 0};
  if (device)
    where = {static_cast<int32_t>(device->backend().dlpack_device_type), device->index()};
  if (where.type == 0)
    refuseExport("the value is on " + describeDevice(value.device) +
                 ", whose backend shares no memory with other libraries");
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
      .tensor = {view.first, where, rank, dlpack::dataTypeOf(value.element_type), sizes,
                 sizes + rank, 0},
  };
  exported->span = Span::of(view);
  if (device)
    lendMemory(*device, exported->span, options);
  exported->device = std::move(device);
  exported->value = std::exchange(value, {});
  return &exported.release()->managed;
}

} // namespace rt
