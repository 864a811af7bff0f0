// What the engine's tests share.
#pragma once

#include "runtime/runtime.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <optional>
#include <thread>
#include <unistd.h>

using libruntime::Context;
using libruntime::Function;
using libruntime::Module;
using libruntime::Options;
using libruntime::Value;
using testing::ElementsAre;
using testing::HasSubstr;

using Ints = std::vector<int32_t>;

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kSanitized = true;
#elif __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

inline Module compile(std::string_view source, const Options &options = {}) {
  return Context().compile(source, options);
}

template <typename T>
Value viewOf(std::vector<T> &elements) {
  return Value::view(elements.data(), {static_cast<int64_t>(elements.size())});
}

/// Of a row-major buffer.
template <typename T = int32_t>
std::vector<T> elementsOf(const Value &value) {
  std::vector<int64_t> sizes = value.sizes();
  int64_t count = std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>());
  return {value.data<T>(), value.data<T>() + count};
}

template <typename... Values>
std::vector<Value> list(Values &&...values) {
  std::vector<Value> all;
  (all.emplace_back(std::forward<Values>(values)), ...);
  return all;
}

/// Calls with the given results, and returns them.
inline std::vector<Value> callInto(const Function &function, std::vector<Value> args,
                                   std::vector<Value> results, const Options &options = {}) {
  function.call(args.data(), args.size(), results.data(), results.size(), options);
  return results;
}

/// The message of the error that `body` must throw.
inline std::string failureOf(rt_code code, const std::function<void()> &body) {
  try {
    body();
  } catch (const libruntime::Error &error) {
    EXPECT_EQ(error.code(), code) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "there was no error";
  return "";
}

#define EXPECT_ERROR(statement, code, text)                                                        \
  EXPECT_THAT(failureOf(code, [&] { statement; }), HasSubstr(text))
#define EXPECT_REFUSED(statement, text) EXPECT_ERROR(statement, RT_ERROR_INVALID_ARGUMENT, text)

inline int64_t residentBytes() {
  int64_t size = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * getpagesize();
}

inline int64_t countEntries(const char *folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

inline void onThreads(int count, const std::function<void(int)> &body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i)
    threads.emplace_back(body, i);
}

/// `@spread(n)` calls the host's `@visit(i)` for each i of a parallel loop.
inline constexpr const char *kSpread = R"(
  func.func private @visit(index)
  func.func @spread(%n: index) {
    scf.forall (%i) in (%n) {
      func.call @visit(%i) : (index) -> ()
    }
    return
  })";

/// Holds each thread that arrives until `count` have, which shows that they run at once.
class Meeting {
public:
  explicit Meeting(int count) : missing_(count) {}
  void arrive() {
    --missing_;
    auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    while (missing_ > 0) {
      if (std::chrono::steady_clock::now() > deadline)
        throw std::runtime_error("the other threads never came");
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }

private:
  std::atomic<int> missing_;
};

/// kSpread on `threads` threads, with `visit` for the host function.
inline Function spreadOver(int threads, std::function<void(int64_t)> visit) {
  Options options{{"threads", std::to_string(threads)}};
  options.bindCallback("visit", [visit = std::move(visit)](const rt_value *args, size_t, rt_value *,
                                                           size_t) { visit(args[0].as.i64); });
  return compile(kSpread, options)["spread"];
}

/// `@spin(n, first)` runs a parallel loop of `n`, whose iterations from `first` on never end.
inline constexpr const char *kSpin = R"(
  func.func @spin(%n: index, %first: index) {
    scf.forall (%i) in (%n) {
      %held = memref.alloc(%n) : memref<?xindex>
      memref.store %i, %held[%i] : memref<?xindex>
      scf.while : () -> () {
        %own = memref.load %held[%i] : memref<?xindex>
        %goes_on = arith.cmpi sge, %own, %first : index
        scf.condition(%goes_on)
      } do {
        memref.store %i, %held[%i] : memref<?xindex>  // MLIR deletes a loop that has no effect
        scf.yield
      }
    }
    return
  })";
