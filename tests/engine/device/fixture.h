// Modules made by hand, whose "generated code" is a function of the test's.
#pragma once

#include "artifact/abi.h"
#include "artifact/artifact.h"
#include "mock_backend.h"
#include "runtime/runtime.hpp"
#include "support/file.h"

#include <dlfcn.h>
#include <gtest/gtest.h>

using libruntime::Value;
using Ints = std::vector<int>;

inline Mock &mock() {
  static void *const entry = dlsym(dlopen(MOCK_BACKEND, RTLD_NOW), "rt_backend_entry");
  const rt_backend *table = reinterpret_cast<decltype(&rt_backend_entry)>(entry)();
  return *reinterpret_cast<Mock *>(const_cast<rt_backend *>(table));
}

/// A descriptor of rank 1.
struct Vector {
  int *allocated;
  int *aligned;
  int64_t offset, size, stride;

  rt::abi::BufferArgument argument() const {
    return {aligned + offset, aligned + offset, aligned + offset + (size - 1) * stride + 1};
  }
};

/// What a test's code can do in a call. After a failure it launches nothing.
struct Code {
  rt::abi::Frame *frame;
  void *const *args;
  void *const *results;
  Vector constants;
  std::array<int64_t, 6> shape{1, 1, 1, 1, 1, 1};

  Vector argument(size_t index) const { return *static_cast<Vector *>(args[index]); }
  void give(Vector vector) const { *static_cast<Vector *>(results[0]) = vector; }
  Vector allocate(int64_t size, bool result = false) const {
    auto *allocate = result ? frame->services->allocateResult : frame->services->allocate;
    auto *block = static_cast<int *>(allocate(frame, size * 4, 0, "here"));
    return {block, block, 0, size, 1};
  }
  void release(Vector vector) const { frame->services->release(frame, vector.allocated, "here"); }
  void use(Vector vector, rt::abi::HostUse use) const {
    frame->services->useOnHost(frame, vector.argument().begin, vector.argument().end, use);
  }
  Vector increment(Vector from, Vector to) const {
    rt::abi::BufferArgument source = from.argument(), target = to.argument();
    std::array<void *, 5> slots{&source, &target, &to.size, &to.stride, nullptr};
    if (frame->status == RT_OK)
      frame->services->launch(frame, 0, shape.data(), slots.data(), "here");
    return to;
  }
};

using rt::abi::HostUse;
inline constexpr uint32_t kTensor = RT_PARAMETER_TENSOR;
inline constexpr uint32_t kWritten = RT_PARAMETER_WRITTEN;

inline void addThree(Code &code) {
  Vector x = code.argument(0);
  Vector first = code.increment(x, code.allocate(x.size));
  Vector second = code.increment(first, code.allocate(x.size));
  code.release(first);
  code.give(code.increment(second, code.allocate(x.size, /*result=*/true)));
}

inline void firstToSecond(Code &code) { code.increment(code.argument(0), code.argument(1)); }

inline void inPlace(Code &code) { code.give(code.increment(code.argument(0), code.argument(0))); }

inline void freeArgument(Code &code) {
  addThree(code);
  code.release(code.argument(0));
}

/// `@f` takes a vector for each of `flags`, and returns one if `returns`.
inline std::string artifactOf(const std::vector<uint32_t> &flags, bool returns) {
  auto vector = [](uint32_t flags) {
    rt::Parameter parameter;
    parameter.text = "vector";
    parameter.kind = RT_VALUE_MEMREF;
    parameter.elementType = RT_I32;
    parameter.flags = flags;
    parameter.sizes = parameter.strides = {RT_DYNAMIC};
    parameter.rowMajor = !(flags & RT_PARAMETER_WRITTEN);
    return parameter;
  };
  rt::Artifact artifact;
  rt::FunctionInfo &function = artifact.functions.emplace_back();
  function.symbol = "trampoline";
  function.signature.name = "f";
  function.signature.arguments.emplace_back().kind = RT_VALUE_POINTER;
  for (uint32_t one : flags)
    function.signature.arguments.push_back(vector(one));
  if (returns)
    function.signature.results.push_back(vector(RT_PARAMETER_TENSOR));

  using enum rt::KernelArgument::Kind;
  rt::Variant &variant = artifact.variants.emplace_back();
#if defined(__aarch64__)
  variant.triple = "aarch64-unknown-linux-gnu";
#else
  variant.triple = "x86_64-unknown-linux-gnu";
#endif
  variant.objects = {rt::readFile(TRAMPOLINE)};
  variant.constants = std::string("\7\0\0\0", 4);
  variant.device = {"mock",
                    "m1",
                    {{"image", ""}},
                    {{"increment", 0, {{Buffer}, {Buffer, 8, true}, {Scalar}, {Scalar}, {Fault}}}},
                    {"k.mlir:1:1: %d is negative"}};
  return rt::writeArtifact(artifact);
}

template <void (*body)(Code &)>
Value entry() {
  auto *run = +[](rt::abi::Frame *frame, void *const *args, void *const *results, int *constants) {
    Code code{frame, args, results, {nullptr, constants, 0, 1, 1}};
    body(code);
    return frame->status;
  };
  return Value::pointer(reinterpret_cast<void *>(run));
}

inline Value viewOf(Ints &elements) { return Value::view(elements.data(), {std::ssize(elements)}); }

inline Ints elementsOf(const Value &value) {
  Ints elements(value.sizes()[0]);
  value.copyTo(viewOf(elements));
  return elements;
}

inline std::string failureOf(const std::function<void()> &body) {
  try {
    body();
  } catch (const libruntime::Error &error) {
    return std::to_string(error.code()) + " " + error.what();
  }
  return "no error";
}

#define EXPECT_FAILURE(statement, code, text)                                                      \
  EXPECT_EQ(failureOf([&] { statement; }), std::to_string(code) + " " + (text))

class DeviceTest : public testing::Test {
protected:
  void TearDown() override {
    context_.reset();
    EXPECT_EQ(mock().live, 0);
  }

  libruntime::Function load(const std::vector<uint32_t> &flags, bool returns,
                            const libruntime::Options &options = {{"device", "mock:0"}}) {
    libruntime::Function function = context_->load(artifactOf(flags, returns), options)["f"];
    resetCounts();
    return function;
  }
  Value upload(Ints elements, const char *device = "mock:0") {
    Value value = context_->allocate(RT_I32, {std::ssize(elements)}, context_->device(device));
    viewOf(elements).copyTo(value);
    resetCounts();
    return value;
  }
  static void resetCounts() {
    mock().uploads = mock().downloads = mock().waits = mock().allocations = 0;
  }
  /// Uploads, downloads and waits. The fault record is read at each wait that follows a launch.
  static Ints counts() { return {mock().uploads, mock().downloads, mock().waits}; }

  std::optional<libruntime::Context> context_{libruntime::Options{{"backends", MOCK_BACKEND}}};
};
