#include "harness.h"

namespace {

constexpr const char *kShapes = R"(
  func.func @gemm(%x: f32, %m: memref<?x64xf32>) { return }
  func.func @signless(%x: i32) -> i32 { return %x : i32 }
  func.func @unsigned(%x: ui32) -> ui32 { return %x : ui32 }
  func.func @index(%x: index) -> index { return %x : index }
  func.func @pointer(%x: !llvm.ptr) -> !llvm.ptr { return %x : !llvm.ptr }
  func.func @widen(%x: i1) -> i32 {
    %r = arith.extui %x : i1 to i32
    return %r : i32
  })";

/// `@add(a, b)` does b[i] += a[i] in order; `@address(m)` tells where the code finds m[0].
std::string memrefProgram(const std::string &from, const std::string &to) {
  return "!from = " + from + "\n!to = " + to + R"(
    func.func @add(%a: !from, %b: !to) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = memref.dim %b, %c0 : !to
      scf.for %i = %c0 to %n step %c1 {
        %x = memref.load %a[%i] : !from
        %y = memref.load %b[%i] : !to
        %s = arith.addi %x, %y : i32
        memref.store %s, %b[%i] : !to
      }
      return
    }
    func.func @address(%m: !from) -> index {
      %c4 = arith.constant 4 : index
      %base, %offset, %size, %stride = memref.extract_strided_metadata %m : !from -> memref<i32>, index, index, index
      %start = memref.extract_aligned_pointer_as_index %m : !from -> index
      %skip = arith.muli %offset, %c4 : index
      %r = arith.addi %start, %skip : index
      return %r : index
    })";
}

const std::string kDense = "memref<?xi32>";
const std::string kStrided = "memref<?xi32, strided<[?], offset: ?>>";

TEST(Arguments, MessagesSayWhatWasExpectedAndWhatCame) {
  Function gemm = compile(kShapes)["gemm"];
  std::vector<float> floats(512);
  std::vector<double> doubles(512);
  EXPECT_REFUSED(gemm(1.f, Value::view(floats.data(), {8, 32})),
                 "@gemm argument 1: expected memref<?x64xf32>, got memref<8x32xf32> (dimension 1 "
                 "is 32, not 64)");
  EXPECT_REFUSED(gemm(1.f, viewOf(floats)), "got memref<512xf32> (rank 1, not 2)");
  EXPECT_REFUSED(gemm(1.f, Value::view(doubles.data(), {8, 64})), "element type is f64, not f32");
  EXPECT_REFUSED(gemm(1.0, 2), "@gemm argument 0: expected f32, got a scalar f64");
  EXPECT_REFUSED(gemm(1.f, Value()), "got an empty value");
  EXPECT_REFUSED(gemm(1.f), "@gemm: expected 2 arguments (f32, memref<?x64xf32>), got 1");
  EXPECT_REFUSED(callInto(gemm, list(1.f, 1.f), list(Value())), "expected 0 results, got 1");
  EXPECT_TRUE(gemm(1.f, Value::view(floats.data(), {8, 64})).empty());
}

TEST(Arguments, BrokenValuesAreRefused) {
  Function gemm = compile(kShapes)["gemm"];
  std::vector<float> floats(64);
  EXPECT_REFUSED(gemm(1.f, Value::view(floats.data(), {-1, 64})), "a size is negative");
  EXPECT_REFUSED(gemm(1.f, Value::view<float>(nullptr, {1, 64})), "data pointer is null");
  EXPECT_REFUSED(gemm(1.f, Value::view(floats.data(), {INT64_MAX, 64})), "address space");
  EXPECT_REFUSED(gemm(1.f, Value::view(floats.data(), {2, 64}, {INT64_MIN, 1})), "address space");
  EXPECT_REFUSED(gemm(1.f, Value(rt_memref_value(RT_F32, 2, nullptr))), "descriptor is null");

  auto changed = [&](auto change) {
    Value value = Value::view(floats.data(), {1, 64});
    change(value.get());
    gemm(1.f, value);
  };
  EXPECT_REFUSED(changed([](rt_value &v) { v.reserved[2] = 1; }), "reserved");
  EXPECT_REFUSED(changed([](rt_value &v) { v.element_type = 99; }), "element type 99");
  EXPECT_REFUSED(changed([](rt_value &v) { v.kind = 9; }), "unknown kind 9");
  EXPECT_REFUSED(changed([](rt_value &v) { v.device = reinterpret_cast<rt_device *>(&v); }),
                 "device");
  Context other;
  changed([&](rt_value &v) { v.device = rt_device_at(other.get(), 0); });
  gemm(1.f, Value::view<float>(nullptr, {0, 64}));
}

TEST(Arguments, ScalarsFollowTheRulesForSigns) {
  Module module = compile(kShapes);
  EXPECT_EQ(module["signless"](uint32_t{0xffffffff})[0].scalar<int32_t>(), -1);
  EXPECT_EQ(module["unsigned"](7u)[0].elementType(), RT_U32);
  EXPECT_REFUSED(module["unsigned"](7), "expected ui32, got a scalar i32");
  EXPECT_EQ(module["index"](uint64_t{5})[0].elementType(), RT_INDEX);
  EXPECT_REFUSED(module["index"](5), "expected index, got a scalar i32");
  EXPECT_EQ(module["pointer"](Value::pointer(&module))[0].get().as.pointer, &module);
  uint8_t two = 2;
  EXPECT_EQ(module["widen"](Value(rt_scalar_value(RT_BOOL, &two)))[0].scalar<int32_t>(), 1);
}

TEST(Arguments, AnyViewIsReadAndWritten) {
  for (const std::string &type :
       {kDense, kStrided, std::string("memref<?xi32, strided<[-3], offset: 20>>")}) {
    SCOPED_TRACE(type);
    Function add = compile(memrefProgram(type, type))["add"];
    Ints a{1, 2, 4, 8, 16, 32};
    Ints b{0, 0, 0, 0, 0, 0, 0};
    add(Value::view(&a[5], {3}, {-1}), Value::view(&b[1], {3}, {2}));
    EXPECT_THAT(b, ElementsAre(0, 32, 0, 16, 0, 8, 0));
    add(Value::view(&a[1], {3}, {0}), Value::view(&b[6], {3}, {-3}));
    EXPECT_THAT(b, ElementsAre(2, 32, 0, 18, 0, 8, 2));
    add(Value::view(a.data(), {0}, {5}), Value::view(b.data(), {0}, {0}));

    alignas(4) std::array<char, 9> bytes{0, 1, 0, 0, 0, 2, 0, 0, 0};
    add(Value::view(&a[2], {2}), Value::view(reinterpret_cast<int32_t *>(&bytes[1]), {2}));
    EXPECT_THAT(bytes, ElementsAre(0, 5, 0, 0, 0, 10, 0, 0, 0));
    EXPECT_THAT(a, ElementsAre(1, 2, 4, 8, 16, 32));
  }
}

TEST(Arguments, ALayoutThatFitsIsNotCopied) {
  Ints a(8);
  auto isSeenInPlace = [&](const std::string &type, int64_t size, int64_t stride) {
    Value view = Value::view(a.data(), {size}, {stride});
    static_cast<rt_memref_header *>(view.get().as.memref.descriptor)->offset = 3;
    return compile(memrefProgram(type, type))["address"](view)[0].scalar<intptr_t>() ==
           reinterpret_cast<intptr_t>(&a[3]);
  };
  EXPECT_TRUE(isSeenInPlace(kDense, 2, 1));
  EXPECT_TRUE(isSeenInPlace(kDense, 1, 77));
  EXPECT_FALSE(isSeenInPlace(kDense, 2, 2));
  EXPECT_TRUE(isSeenInPlace(kStrided, 3, -1));
  EXPECT_TRUE(isSeenInPlace("memref<?xi32, strided<[2], offset: 9>>", 2, 2));
}

TEST(Arguments, WritingNeedsAWritableView) {
  Module module = compile(memrefProgram(kStrided, kStrided));
  const Ints fixed{1, 2};
  Ints b{0, 0};
  EXPECT_EQ(module["add"].argument(0)->flags & RT_PARAMETER_WRITTEN, 0u);
  EXPECT_NE(module["add"].argument(1)->flags & RT_PARAMETER_WRITTEN, 0u);
  module["add"](Value::view(fixed.data(), {2}), viewOf(b));
  EXPECT_REFUSED(module["add"](viewOf(b), Value::view(fixed.data(), {2})), "read-only");
  EXPECT_REFUSED(module["add"](Value::view(fixed.data(), {2}), Value::view(b.data(), {2}, {0})),
                 "overlaps itself");
  EXPECT_THAT(b, ElementsAre(1, 2));
}

TEST(Arguments, OverlappingMemrefsKeepTheirMeaningOrAreRefused) {
  Function add = compile(memrefProgram(kDense, kDense))["add"];
  Ints v{1, 1, 1, 1, 1, 1};
  add(Value::view(v.data(), {5}), Value::view(&v[1], {5}));
  EXPECT_THAT(v, ElementsAre(1, 2, 3, 4, 5, 6));
  add(Value::view(v.data(), {3}, {2}), Value::view(&v[1], {3}, {2})); // interleaved, but apart
  EXPECT_THAT(v, ElementsAre(1, 3, 3, 7, 5, 11));
  add(Value::view(v.data(), {3}, {2}), Value::view(v.data(), {3}, {2})); // one view twice
  EXPECT_THAT(v, ElementsAre(2, 3, 6, 7, 10, 11));
  EXPECT_REFUSED(add(Value::view(v.data(), {2}, {2}), Value::view(&v[2], {2}, {2})),
                 "@add argument 1: it overlaps argument 0");
  EXPECT_THAT(v, ElementsAre(2, 3, 6, 7, 10, 11));
}

TEST(Arguments, ATensorKeepsItsValueWhileAMemrefOverItIsWritten) {
  Function shift = compile(R"(
    func.func @shift(%t: tensor<3xi32>, %m: memref<3xi32>) {
      affine.for %i = 0 to 3 {
        %x = tensor.extract %t[%i] : tensor<3xi32>
        memref.store %x, %m[%i] : memref<3xi32>
      }
      return
    })")["shift"];
  Ints v{1, 2, 3, 4};
  shift(Value::view(v.data(), {3}), Value::view(&v[1], {3}));
  EXPECT_THAT(v, ElementsAre(1, 1, 2, 3));
}

TEST(Arguments, StridesThatCannotHoldTheSizesAreRefused) {
  Function f = compile("func.func @f(%m: memref<?x?xi32, strided<[2, 1]>>) { return }")["f"];
  Ints v(6);
  EXPECT_REFUSED(f(Value::view(v.data(), {2, 3})), "cannot hold the elements");
}

TEST(Arguments, AnyByteButZeroIsTrue) {
  Function count = compile(R"(
    func.func @count(%m: memref<4xi1>) -> i32 {
      %zero = arith.constant 0 : i32
      %n = affine.for %i = 0 to 4 iter_args(%sum = %zero) -> i32 {
        %bit = memref.load %m[%i] : memref<4xi1>
        %one = arith.extui %bit : i1 to i32
        %next = arith.addi %sum, %one : i32
        affine.yield %next : i32
      }
      return %n : i32
    })")["count"];
  std::array<uint8_t, 4> bytes{2, 0, 255, 1};
  EXPECT_EQ(count(Value::view(reinterpret_cast<const bool *>(bytes.data()), {4}))[0].scalar<int>(),
            3);
  EXPECT_THAT(bytes, ElementsAre(2, 0, 255, 1));
}

TEST(Arguments, ThereMayBeHundreds) {
  constexpr int kCount = 300;
  std::string parameters;
  for (int i = 0; i < kCount; ++i)
    parameters += (i ? ", %a" : "%a") + std::to_string(i) + ": tensor<2xi32>";
  Function last = compile("func.func @last(" + parameters +
                          ") -> tensor<2xi32> { return %a299 : tensor<2xi32> }")["last"];
  Ints v(2 * kCount);
  std::iota(v.begin(), v.end(), 0);
  std::vector<Value> args;
  args.reserve(kCount);
  for (int i = 0; i < kCount; ++i)
    args.push_back(Value::view(&v[i], {2}, {kCount}));
  EXPECT_THAT(elementsOf(callInto(last, std::move(args), list(Value()))[0]), ElementsAre(299, 599));
}

} // namespace
