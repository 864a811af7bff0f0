// The conformance suite's tests that take CUDA's own API, or PTX.
#include "backends/suite.h"

#include <gmock/gmock.h>

namespace rt::conformance {
namespace {

using testing::AllOf;
using testing::HasSubstr;

template <typename... Arguments>
void cuda(const char *function, Arguments... arguments) {
  void *address = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), function);
  ASSERT_EQ(reinterpret_cast<int (*)(Arguments...)>(address)(arguments...), 0) << function;
}

void *currentContext() {
  void *context = nullptr;
  cuda("cuCtxGetCurrent", &context);
  return context;
}

/// A host that works in a device's primary context, as the CUDA runtime does.
class HostOn {
public:
  explicit HostOn(int device) : device_(device) {
    cuda("cuDevicePrimaryCtxRetain", &context, device);
    cuda("cuCtxPushCurrent_v2", context);
    cuda("cuStreamCreate", &stream, 0U);
  }
  HostOn(const HostOn &) = delete;
  HostOn &operator=(const HostOn &) = delete;
  ~HostOn() {
    cuda("cuStreamDestroy_v2", stream);
    cuda("cuCtxPopCurrent_v2", &context);
    cuda("cuDevicePrimaryCtxRelease_v2", device_);
  }

  void *context = nullptr, *stream = nullptr;

private:
  int device_;
};

std::string messageOf(const std::function<void()> &action) {
  const std::optional<Failure> failure = failureOf(action);
  return failure ? failure->what() : "";
}

class Cuda : public Backend {
protected:
  void SetUp() override {
    Backend::SetUp();
    if (!isBackend("cuda"))
      GTEST_SKIP();
  }
};

TEST_F(Cuda, AdoptsAStream) {
  const HostOn host(0);
  rt_backend_queue *adopted = nullptr;
  call(backend->adopt_queue, session.device, host.stream, &adopted);
  int64_t *memory = session.upload(adopted, sequence(64));
  session.affine(adopted, session.kernel("affine"), 1, memory, memory, 3, 4);
  cuda("cuStreamSynchronize", host.stream);
  call(backend->destroy_queue, adopted);
  EXPECT_EQ(session.download(queue, memory, 64), sequence(64, 3, 4));
}

TEST_F(Cuda, RefusesAnotherDevicesStream) {
  if (deviceCount < 2)
    GTEST_SKIP() << "there is one device";
  const HostOn host(1);
  const std::optional<Failure> failure = failureOf([&] { session.adoptQueue(host.stream); });
  EXPECT_EQ(failure ? failure->code : RT_OK, RT_ERROR_INVALID_ARGUMENT);
}

TEST_F(Cuda, LeavesTheCurrentContextAlone) {
  roundTrip(session);
  EXPECT_EQ(currentContext(), nullptr);
  const HostOn host(deviceCount - 1);
  roundTrip(session);
  EXPECT_EQ(currentContext(), host.context);
}

TEST_F(Cuda, ReportsWhatTheDriversCompilerSays) {
  std::string text = session.imageBytes();
  text.replace(text.find("ret;"), 4, "absent;");
  EXPECT_THAT(messageOf([&] { session.load(text); }),
              AllOf(HasSubstr("CUDA_ERROR_INVALID_PTX"), HasSubstr("absent")));
  roundTrip(session);
}

TEST_F(Cuda, SaysThatAFailedKernelEndsTheDevicesUse) {
  if (!testGpu)
    GTEST_SKIP() << "it would fail all later tests";
  for (auto [offset, error] : {std::pair{8, "ILLEGAL_ADDRESS"}, std::pair{4, "MISALIGNED"}}) {
    Session victim(*backend);
    victim.open(1);
    rt_backend_queue *own = victim.createQueue();
    auto *moved = reinterpret_cast<int64_t *>(
        reinterpret_cast<char *>(victim.upload(own, sequence(64))) + offset);
    victim.affine(own, victim.kernel("affine"), 1, moved, moved, 1, 0);
    const auto isSticky = AllOf(HasSubstr(error), HasSubstr("until the process is restarted"));
    EXPECT_THAT(messageOf([&] { victim.wait(own); }), isSticky);
    EXPECT_THAT(messageOf([&] { victim.allocate(1); }), isSticky);
    EXPECT_THAT(messageOf([&] { victim.close(); }), isSticky);
  }
  roundTrip(session);
}

} // namespace
} // namespace rt::conformance
