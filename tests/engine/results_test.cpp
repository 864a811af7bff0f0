#include "harness.h"

#include <sys/mman.h>

namespace {

constexpr const char *kTensors = R"(
  func.func @double(%v: tensor<?xi32>) -> tensor<?xi32> {
    %c0 = arith.constant 0 : index
    %n = tensor.dim %v, %c0 : tensor<?xi32>
    %e = tensor.empty(%n) : tensor<?xi32>
    %d = linalg.add ins(%v, %v : tensor<?xi32>, tensor<?xi32>) outs(%e : tensor<?xi32>) -> tensor<?xi32>
    return %d : tensor<?xi32>
  }
  func.func @swap(%a: tensor<2xi32>, %b: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>) {
    return %b, %a : tensor<2xi32>, tensor<2xi32>
  }
  func.func @mixed(%v: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) {
    %k = arith.constant dense<[7, 8]> : tensor<2xi32>
    %d = arith.addi %v, %v : tensor<2xi32>
    return %k, %v, %d, %d : tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>
  }
  func.func @set(%v: tensor<2xi32> {bufferization.writable = true}, %w: tensor<2xi32>) -> (tensor<2xi32>, i32) {
    %c0 = arith.constant 0 : index
    %nine = arith.constant 9 : i32
    %r = tensor.insert %nine into %v[%c0] : tensor<2xi32>
    %x = tensor.extract %w[%c0] : tensor<2xi32>
    return %r, %x : tensor<2xi32>, i32
  })";

TEST(Results, AreIndependentOfEverything) {
  Ints v{1, 2};
  std::vector<Value> results = compile(kTensors)["mixed"](viewOf(v));
  for (Value &result : results)
    result.data<int32_t>()[1] += 100;
  EXPECT_THAT(elementsOf(results[0]), ElementsAre(7, 108));
  EXPECT_THAT(elementsOf(results[1]), ElementsAre(1, 102));
  EXPECT_THAT(elementsOf(results[2]), ElementsAre(2, 104));
  results[2] = Value();
  EXPECT_THAT(elementsOf(results[3]), ElementsAre(2, 104));
  EXPECT_THAT(v, ElementsAre(1, 2));
}

TEST(Results, ALargeOneIsReleasedAfterItsContextOnAnotherThread) {
  Ints v(1 << 20, 21);
  std::vector<Value> results = compile(kTensors)["double"](viewOf(v));
  EXPECT_EQ(elementsOf(results[0]), Ints(v.size(), 42));
  onThreads(1, [&](int) { results.clear(); });
}

TEST(Results, ViewsComeBackRowMajor) {
  Function f = compile(R"(
    func.func @f(%m: memref<2x3xi32>) -> (memref<3x2xi32, strided<[1, 3]>>, memref<2xi32, strided<[3], offset: 1>>, memref<2x3xi32>) {
      %new = memref.alloc() : memref<2x3xi32>
      memref.copy %m, %new : memref<2x3xi32> to memref<2x3xi32>
      %t = memref.transpose %new (i, j) -> (j, i) : memref<2x3xi32> to memref<3x2xi32, strided<[1, 3]>>
      %column = memref.subview %new[0, 1] [2, 1] [1, 1] : memref<2x3xi32> to memref<2xi32, strided<[3], offset: 1>>
      return %t, %column, %new : memref<3x2xi32, strided<[1, 3]>>, memref<2xi32, strided<[3], offset: 1>>, memref<2x3xi32>
    })")["f"];
  Ints v{1, 2, 3, 4, 5, 6};
  std::vector<Value> results = f(Value::view(v.data(), {2, 3}));
  EXPECT_THAT(results[0].strides(), ElementsAre(2, 1));
  EXPECT_THAT(elementsOf(results[0]), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(elementsOf(results[1]), ElementsAre(2, 5));
  EXPECT_EQ(elementsOf(results[2]), v);
}

TEST(Results, UnrankedOnesHaveAnyRank) {
  Function same = compile(
      "func.func @same(%m: memref<*xi32>) -> memref<*xi32> { return %m : memref<*xi32> }")["same"];
  Ints v{1, 2, 3, 4};
  EXPECT_THAT(elementsOf(same(Value::view(&v[2], {}))[0]), ElementsAre(3));
  EXPECT_THAT(elementsOf(same(Value::view(v.data(), {2, 2}, {1, 2}))[0]), ElementsAre(1, 3, 2, 4));
  std::vector<int64_t> sizes(400, 1);
  sizes[17] = 4;
  std::vector<Value> results = same(Value::view(v.data(), sizes));
  EXPECT_EQ(results[0].sizes(), sizes);
  EXPECT_EQ(elementsOf(results[0]), v);
  EXPECT_THAT(same(Value::view(v.data(), {3, 0}))[0].sizes(), ElementsAre(3, 0));
}

TEST(Results, ASuppliedBufferMayBeAnyWritableView) {
  Function twice = compile(kTensors)["double"];
  Ints v{1, 2, 3};
  Ints out(6);
  callInto(twice, list(viewOf(v)), list(Value::view(&out[5], {3}, {-2})));
  EXPECT_THAT(out, ElementsAre(0, 6, 0, 4, 0, 2));
  callInto(twice, list(Value::view(&out[1], {3})), list(Value::view(&out[2], {3})));
  EXPECT_THAT(out, ElementsAre(0, 6, 12, 0, 8, 2));

  EXPECT_REFUSED(callInto(twice, list(viewOf(v)), list(viewOf(out))),
                 "@double result 0: the result is tensor<3xi32>, but the buffer given for it is "
                 "tensor<6xi32>");
  EXPECT_REFUSED(callInto(twice, list(viewOf(v)), list(Value::view<const int>(out.data(), {3}))),
                 "read-only");
  EXPECT_REFUSED(callInto(twice, list(viewOf(v)), list(Value::view(out.data(), {3}, {0}))),
                 "overlaps itself");
  EXPECT_REFUSED(callInto(twice, list(viewOf(v)), list(1.5f)), "got a scalar f32");
  EXPECT_THAT(out, ElementsAre(0, 6, 12, 0, 8, 2));
}

TEST(Results, ADenseSuppliedBufferIsFilledWithNoOtherMemory) {
  Ints v(100001, 4);
  Ints out(v.size() + 1);
  callInto(compile(kTensors)["double"], list(viewOf(v)), list(Value::view(&out[1], {100001})),
           {{"max_call_memory", "4K"}});
  EXPECT_EQ(std::count(out.begin(), out.end(), 8), 100001);
}

TEST(Results, DonatedTensorsCanBeSwapped) {
  Function swap = compile(kTensors)["swap"];
  Ints a{1, 2};
  Ints b{3, 4};
  callInto(swap, list(viewOf(a), viewOf(b)), list(viewOf(a), viewOf(b)));
  EXPECT_THAT(a, ElementsAre(3, 4));
  EXPECT_THAT(b, ElementsAre(1, 2));
  auto results = callInto(swap, list(viewOf(a), viewOf(b)), list(viewOf(a), Value()));
  EXPECT_THAT(a, ElementsAre(1, 2));
  EXPECT_THAT(elementsOf(results[1]), ElementsAre(3, 4));
  EXPECT_REFUSED(callInto(swap, list(viewOf(a), viewOf(b)), list(viewOf(a), viewOf(a))),
                 "overlaps that of result 0");
}

TEST(Results, AWritableTensorChangesOnlyWhenDonated) {
  Function set = compile(kTensors)["set"];
  EXPECT_NE(set.argument(0)->flags & RT_PARAMETER_DONATABLE, 0u);
  Ints v{1, 2};
  EXPECT_THAT(elementsOf(set(viewOf(v), viewOf(v))[0]), ElementsAre(9, 2));
  EXPECT_THAT(v, ElementsAre(1, 2));
  auto results = callInto(set, list(viewOf(v), viewOf(v)), list(viewOf(v), Value()));
  EXPECT_THAT(v, ElementsAre(9, 2));
  EXPECT_EQ(results[1].scalar<int32_t>(), 1); // the second argument kept its value
}

TEST(Results, InsertingARowIntoADonatedTensorCopiesNothingElse) {
  Function insert = compile(R"(
    func.func @insert(%all: tensor<10000x1000xi32> {bufferization.writable = true}, %row: tensor<1000xi32>, %i: index) -> tensor<10000x1000xi32> {
      %r = tensor.insert_slice %row into %all[%i, 0] [1, 1000] [1, 1] : tensor<1000xi32> into tensor<10000x1000xi32>
      return %r : tensor<10000x1000xi32>
    })")["insert"];
  // Any access to the other rows would be a fault.
  constexpr size_t kBytes = 40'000'000;
  auto *all =
      static_cast<int32_t *>(mmap(nullptr, kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  int32_t *target = all + 1024 * 1000;
  ASSERT_EQ(mprotect(target, 4000, PROT_READ | PROT_WRITE), 0);
  Ints row(1000, 7);
  callInto(insert, list(Value::view(all, {10000, 1000}), viewOf(row), int64_t{1024}),
           list(Value::view(all, {10000, 1000})), {{"max_call_memory", "4K"}});
  EXPECT_EQ(Ints(target, target + 1000), row);
  munmap(all, kBytes);
}

constexpr const char *kConsuming = R"(
  func.func @take(%m: memref<2xi32>, %other: memref<2xi32>, %ok: i1) -> i32 {
    %c1 = arith.constant 1 : index
    cf.assert %ok, "told to fail"
    %x = memref.load %m[%c1] : memref<2xi32>
    memref.dealloc %m : memref<2xi32>
    return %x : i32
  })";

TEST(Results, AFunctionThatFreesItsArgumentTakesOnlyOurs) {
  Context context;
  Function take = compile(kConsuming)["take"];
  Ints v{1, 2};
  EXPECT_REFUSED(take(viewOf(v), viewOf(v), true), "the function frees this buffer");

  auto args = list(context.allocate(RT_I32, {2}), Value(), true);
  args[0].data<int32_t>()[1] = 5;
  args[1] = args[0].borrow();
  Value result;
  EXPECT_REFUSED(take.call(args.data(), 3, &result, 1), "which the function frees");
  args[1] = viewOf(v);
  take.call(args.data(), 3, &result, 1);
  EXPECT_EQ(result.scalar<int32_t>(), 5);
  EXPECT_EQ(args[0].kind(), RT_VALUE_NONE);

  args = list(context.allocate(RT_I32, {2}), viewOf(v), false);
  EXPECT_ERROR(take.call(args.data(), 3, &result, 1), RT_ERROR_CHECK, "told to fail");
  EXPECT_EQ(args[0].kind(), RT_VALUE_NONE);
}

TEST(Results, StayEmptyWhenALaterOneCannotBeMade) {
  Function both = compile(R"(
    func.func @both(%v: tensor<?xi32>) -> (i32, tensor<?xi32>, tensor<?xi32>) {
      %one = arith.constant 1 : i32
      return %one, %v, %v : i32, tensor<?xi32>, tensor<?xi32>
    })")["both"];
  Ints v(1000);
  Value argument = viewOf(v);
  std::vector<Value> results(3);
  EXPECT_ERROR(both.call(&argument, 1, results.data(), 3, {{"max_call_memory", "6000"}}),
               RT_ERROR_LIMIT, "max_call_memory");
  for (const Value &result : results)
    EXPECT_EQ(result.kind(), RT_VALUE_NONE);
}

TEST(UncheckedEntry, RunsManyTimesInAFrameThatReportsAFailure) {
  Function half = compile(R"(
    func.func @half(%x: i32, %ok: i1) -> i32 {
      %two = arith.constant 2 : i32
      cf.assert %ok, "told to fail"
      %r = arith.divsi %x, %two : i32
      return %r : i32
    })")["half"];
  rt_unchecked_entry entry = rt_function_unchecked_entry(half.get());
  int32_t x = 40;
  bool ok = true;
  std::array<void *, 2> args{&x, &ok};
  void *result = &x;
  rt_frame *frame = nullptr;
  libruntime::check(rt_frame_begin(half.get(), nullptr, &frame));
  for (int i = 0; i < 3; ++i)
    EXPECT_EQ(entry(frame, args.data(), &result), RT_OK);
  EXPECT_EQ(x, 5);
  onThreads(1, [&](int) { EXPECT_REFUSED(libruntime::check(rt_frame_end(frame)), "own thread"); });
  ok = false;
  EXPECT_EQ(entry(frame, args.data(), &result), RT_ERROR_CHECK);
  EXPECT_ERROR(libruntime::check(rt_frame_end(frame)), RT_ERROR_CHECK, "told to fail");
}

} // namespace
