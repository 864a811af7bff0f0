// The test driver sees the mistakes that it is there to see; and what only this backend does.
#include "runtime/backend.h"
#include "support/file.h"

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdlib>

namespace rt::backends::level_zero {
const rt_backend *table();
} // namespace rt::backends::level_zero

namespace {

const rt_backend &backend = *rt::backends::level_zero::table();

void failNext(const char *function) {
  void *driver = dlopen(std::getenv("ZE_ENABLE_ALT_DRIVERS"), RTLD_NOW | RTLD_NOLOAD);
  reinterpret_cast<void (*)(const char *, int64_t)>(dlsym(driver, "rt_test_gpu_fail"))(function, 1);
}

class LevelZero : public testing::Test {
protected:
  void SetUp() override {
    if (!std::getenv("RT_TEST_POCL_LIBRARY"))
      GTEST_SKIP();
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const std::string spirv = rt::readFile("add.spv");
    ASSERT_EQ(backend.open_device(0, &device, &why), RT_OK) << why.text;
    ASSERT_EQ(backend.create_queue(device, &queue, &why), RT_OK);
    ASSERT_EQ(backend.allocate(device, sizeof host, &memory, &why), RT_OK);
    ASSERT_EQ(backend.load_image(device, spirv.data(), spirv.size(), "", &image, &why), RT_OK);
    ASSERT_EQ(backend.find_kernel(image, "add", &kernel, &why), RT_OK);
  }

  void TearDown() override {
    if (!kernel)
      return;
    EXPECT_EQ(backend.deallocate(device, memory, &why), RT_OK);
    EXPECT_EQ(backend.unload_image(image, &why), RT_OK);
    EXPECT_EQ(backend.destroy_queue(queue, &why), RT_OK);
    EXPECT_EQ(backend.close_device(device, &why), RT_OK);
  }

  rt_code upload() {
    return backend.copy(queue, RT_COPY_TO_DEVICE, memory, host.data(), sizeof host, &why);
  }
  rt_code download() {
    return backend.copy(queue, RT_COPY_TO_HOST, host.data(), memory, sizeof host, &why);
  }
  rt_code wait() { return backend.wait(queue, &why); }
  bool says(const char *text) const {
    return std::string(why.text).find(text) != std::string::npos;
  }

  rt_code addOne(void *values, uint32_t count, uint32_t amountSize = 4) {
    const int64_t amount = 1;
    const rt_kernel_argument arguments[] = {{&values, sizeof values, RT_KERNEL_POINTER},
                                            {&amount, amountSize, RT_KERNEL_SCALAR}};
    const rt_launch launch{sizeof launch, {count, 1, 1}, {1, 1, 1}, arguments, 2};
    return backend.launch(queue, kernel, &launch, &why);
  }

  std::array<int32_t, 4> host{10, 20, 30, 40};
  rt_backend_message why{};
  rt_backend_device *device = nullptr;
  rt_backend_queue *queue = nullptr;
  rt_backend_image *image = nullptr;
  rt_backend_kernel *kernel = nullptr;
  void *memory = nullptr;
};

TEST_F(LevelZero, NothingRunsUntilItIsWaitedFor) {
  ASSERT_EQ(upload(), RT_OK);
  ASSERT_EQ(addOne(memory, 3), RT_OK);
  ASSERT_EQ(download(), RT_OK);
  EXPECT_EQ(host, (std::array{10, 20, 30, 40}));
  ASSERT_EQ(wait(), RT_OK);
  EXPECT_EQ(host, (std::array{11, 21, 31, 40}));
}

TEST_F(LevelZero, RefusesACopyPastTheEnd) {
  EXPECT_EQ(backend.copy(queue, RT_COPY_TO_HOST, host.data(), static_cast<char *>(memory) + 1,
                         sizeof host, &why),
            RT_ERROR_DEVICE);
  EXPECT_TRUE(says("zeCommandListAppendMemoryCopy")) << why.text;
}

TEST_F(LevelZero, SeesAKernelWritePastTheEnd) {
  ASSERT_EQ(addOne(memory, 5), RT_OK);
  EXPECT_EQ(wait(), RT_ERROR_DEVICE);
  EXPECT_TRUE(says("zeCommandQueueSynchronize failed: ZE_RESULT_ERROR_DEVICE_LOST")) << why.text;
}

TEST_F(LevelZero, RefusesAKernelOnHostOrFreedMemory) {
  ASSERT_EQ(addOne(host.data(), 4), RT_OK);
  EXPECT_EQ(wait(), RT_ERROR_DEVICE);
  void *freed = nullptr;
  ASSERT_EQ(backend.allocate(device, sizeof host, &freed, &why), RT_OK);
  ASSERT_EQ(addOne(freed, 4), RT_OK);
  ASSERT_EQ(backend.deallocate(device, freed, &why), RT_OK);
  EXPECT_EQ(wait(), RT_ERROR_DEVICE);
}

TEST_F(LevelZero, RefusesAnArgumentOfAnotherSize) {
  EXPECT_EQ(addOne(memory, 4, 8), RT_ERROR_DEVICE);
  EXPECT_TRUE(says("ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE")) << why.text;
}

TEST_F(LevelZero, EndsAProcessThatLeaks) {
  EXPECT_EXIT(backend.close_device(device, &why), testing::ExitedWithCode(1),
              "leak: 1 allocations");
}

TEST_F(LevelZero, AFailedLoadQuotesTheBuildLog) {
  const std::array<uint32_t, 8> zeros{};
  rt_backend_image *bad = nullptr;
  EXPECT_EQ(backend.load_image(device, zeros.data(), sizeof zeros, "", &bad, &why),
            RT_ERROR_DEVICE);
  EXPECT_STREQ(why.text, "zeModuleCreate failed: ZE_RESULT_ERROR_MODULE_BUILD_FAILURE: not SPIR-V: "
                         "the magic number is wrong");
}

TEST_F(LevelZero, ALongQueueKeepsItsOrder) {
  ASSERT_EQ(upload(), RT_OK);
  for (int i = 0; i < 5000; ++i)
    ASSERT_EQ(i == 4090 ? addOne(memory, 4) : i == 4100 ? addOne(memory, 1) : download(), RT_OK);
  ASSERT_EQ(wait(), RT_OK);
  EXPECT_EQ(host, (std::array{12, 21, 31, 41}));
}

TEST_F(LevelZero, WorkLostFromALongQueueFailsTheWaitToo) {
  failNext("zeCommandQueueExecuteCommandLists");
  rt_code code = RT_OK;
  for (int i = 0; i < 5000 && code == RT_OK; ++i)
    code = upload();
  EXPECT_EQ(code, RT_ERROR_DEVICE);
  why = {};
  EXPECT_EQ(wait(), RT_ERROR_DEVICE);
  EXPECT_TRUE(says("zeCommandQueueExecuteCommandLists")) << why.text;
  EXPECT_EQ(upload(), RT_OK);
  EXPECT_EQ(wait(), RT_OK);
}

} // namespace
