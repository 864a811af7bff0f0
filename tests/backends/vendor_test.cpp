// What takes a vendor's own API to check: above all, streams that the host has made.
#include "backends/suite.h"

#include <level_zero/ze_api.h>

namespace rt::conformance {
namespace {

/// Calls a function of the vendor's library, which the backend has loaded.
template <typename Result = int, typename... Arguments>
Result vendor(const char *function, Arguments... arguments) {
  for (const char *name : {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                           "libze_loader.so.1", "libOpenCL.so.1"})
    if (void *library = dlopen(name, RTLD_NOW | RTLD_NOLOAD))
      if (void *address = dlsym(library, function))
        return reinterpret_cast<Result (*)(Arguments...)>(address)(arguments...);
  throw std::runtime_error(std::string("no library has ") + function);
}

/// Two adopted queues are one stream, which is still the host's afterwards.
void shareStream(Session &session, void *stream) {
  rt_backend_queue *first = nullptr, *second = nullptr;
  rt_backend_kernel *kernel = session.kernel("affine");
  call(backend->adopt_queue, session.device, stream, &first);
  call(backend->adopt_queue, session.device, stream, &second);
  int64_t *memory = session.upload(first, sequence(64));
  session.affine(first, kernel, 1, memory, memory, 3, 0);
  session.mark(first);
  session.affine(second, kernel, 1, memory, memory, 1, 4);
  EXPECT_EQ(session.download(second, memory, 64), sequence(64, 3, 4));
  call(backend->destroy_queue, first);
  call(backend->destroy_queue, second);
}

rt_code refusalOf(Session &session, void *stream) {
  auto failure = failureOf([&] { session.adoptQueue(stream); });
  return failure ? failure->code : RT_OK;
}

TEST_F(Backend, AdoptsAHipStream) {
  if (!isBackend("rocm"))
    GTEST_SKIP();
  void *stream = nullptr;
  ASSERT_EQ(vendor("hipStreamCreateWithFlags", &stream, 1U), 0);
  shareStream(session, stream);
  if (testGpu) {
    Session other(*backend);
    other.open(1);
    EXPECT_EQ(refusalOf(other, stream), RT_ERROR_INVALID_ARGUMENT);
    other.close();
  }
  EXPECT_EQ(vendor("hipStreamDestroy", stream), 0);
}

TEST_F(Backend, AdoptsALevelZeroQueue) {
  if (!isBackend("level_zero"))
    GTEST_SKIP();
  uint32_t count = 1;
  void *driver = nullptr, *device = nullptr, *stream = nullptr;
  ASSERT_EQ(vendor("zeDriverGet", &count, &driver), 0);
  ASSERT_EQ(vendor("zeDeviceGet", driver, &count, &device), 0);
  count = 8;
  std::vector<ze_command_queue_group_properties_t> groups(
      count, {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES, nullptr, 0, 0, 0});
  ASSERT_EQ(vendor("zeDeviceGetCommandQueueGroupProperties", device, &count, groups.data()), 0);
  uint32_t ordinal = 0;
  while (!(groups.at(ordinal).flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE))
    ++ordinal;
  const ze_command_queue_desc_t description{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                            nullptr,
                                            ordinal,
                                            0,
                                            0,
                                            ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
                                            ZE_COMMAND_QUEUE_PRIORITY_NORMAL};
  ASSERT_EQ(vendor("zeCommandQueueCreate", backend->native_context(session.device), device,
                   &description, &stream),
            0);
  shareStream(session, stream);
  EXPECT_EQ(vendor("zeCommandQueueDestroy", stream), 0);
  EXPECT_EQ(refusalOf(session, nullptr), RT_ERROR_INVALID_ARGUMENT);
}

TEST_F(Backend, AdoptsAnOpenClQueue) {
  if (!isBackend("opencl"))
    GTEST_SKIP();
  constexpr unsigned kContextDevices = 0x1081;
  void *context = backend->native_context(session.device), *device = nullptr;
  ASSERT_EQ(vendor("clGetContextInfo", context, kContextDevices, sizeof device, &device, nullptr),
            0);
  int status = 0;
  void *stream =
      vendor<void *>("clCreateCommandQueueWithProperties", context, device, nullptr, &status);
  ASSERT_EQ(status, 0);
  shareStream(session, stream);
  Session other(*backend);
  other.open(0);
  EXPECT_EQ(refusalOf(other, stream), RT_ERROR_INVALID_ARGUMENT);
  other.close();
  EXPECT_EQ(vendor("clReleaseCommandQueue", stream), 0);
}

TEST_F(Backend, LeavesHipsCurrentDeviceAlone) {
  if (!isBackend("rocm") || deviceCount < 2)
    GTEST_SKIP();
  vendor("hipSetDevice", 1);
  roundTrip(session);
  int current = 0;
  vendor("hipGetDevice", &current);
  EXPECT_EQ(current, 1);
  vendor("hipSetDevice", 0);
}

TEST_F(Backend, LeavesNoErrorForTheHostsHipToFind) {
  if (!isBackend("rocm"))
    GTEST_SKIP();
  constexpr size_t kTooMany = size_t{1} << 50;
  void *memory = nullptr;
  const int status = vendor("hipMalloc", &memory, kTooMany);
  ASSERT_NE(status, 0);
  ASSERT_EQ(vendor("hipGetLastError"), status);
  EXPECT_TRUE(failureOf([&] { session.allocate(kTooMany); }));
  EXPECT_EQ(vendor("hipGetLastError"), 0);
}

TEST_F(Backend, ReportsAKernelThatLeavesItsMemory) {
  if (!isBackend("rocm") || !testGpu)
    GTEST_SKIP() << "only the interpreter sees each access";
  int64_t *memory = session.upload(queue, sequence(63));
  rt_backend_kernel *kernel = session.kernel("affine");
  session.affine(queue, kernel, 1, memory, memory, 1, 0);
  auto failure = failureOf([&] { session.wait(queue); });
  ASSERT_TRUE(failure);
  EXPECT_STREQ(failure->what(), "hipStreamSynchronize failed with hipErrorIllegalAddress (700)");

  session.affine(queue, kernel, 1, memory, memory, 1, 0);
  failure = failureOf([&] { call(backend->wait_event, session.mark(queue)); });
  ASSERT_TRUE(failure);
  EXPECT_STREQ(failure->what(), "hipEventSynchronize failed with hipErrorIllegalAddress (700)");
}

} // namespace
} // namespace rt::conformance
