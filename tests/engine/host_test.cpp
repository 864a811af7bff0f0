#include "harness.h"

namespace {

const std::string kHostLibrary =
    std::filesystem::read_symlink("/proc/self/exe").replace_filename("libhost_library.so");

constexpr const char *kScale = R"(
  func.func private @host_scale(f32) -> f32
  func.func @f(%x: f32) -> f32 {
    %r = func.call @host_scale(%x) : (f32) -> f32
    return %r : f32
  })";

std::string forwarding(const std::string &name, const std::string &from, const std::string &to,
                       const std::string &attributes = "") {
  return "func.func private @" + name + "(" + from + ") -> " + to + " " + attributes +
         "\nfunc.func @f(%x: " + from + ") -> " + to + " {\n%r = func.call @" + name + "(%x) : (" +
         from + ") -> " + to + "\nreturn %r : " + to + "\n}";
}

Options withCallback(const std::string &name, Options::Callback callback) {
  Options options;
  options.bindCallback(name, std::move(callback));
  return options;
}

TEST(Host, AnImportThatNothingDefinesIsNamed) {
  EXPECT_ERROR(compile(kScale), RT_ERROR_NOT_FOUND, "@host_scale");
  Module unloaded = compile(kScale, {{"load", "false"}});
  EXPECT_REFUSED(unloaded["f"](1.f), "load option");
  Options options;
  options.bindSymbol("host_scale", +[](float x) { return x + 1; });
  EXPECT_EQ(Context().load(unloaded.save(), options)["f"](1.f)[0].scalar<float>(), 2.f);
}

TEST(Host, TheProcessAndALibrarysDependenciesAreNotSearched) {
  std::string source = forwarding("toupper", "i32", "i32");
  EXPECT_ERROR(compile(source), RT_ERROR_NOT_FOUND, "@toupper");
  EXPECT_ERROR(compile(source, {{"libraries", kHostLibrary}}), RT_ERROR_NOT_FOUND, "@toupper");
  EXPECT_EQ(compile(source, {{"libraries", "libc.so.6"}})["f"](97)[0].scalar<int>(), 65);
  EXPECT_ERROR(compile(source, {{"libraries", "./absent.so"}}), RT_ERROR_NOT_FOUND, "absent.so");
}

TEST(Host, ALibraryGivesFunctionsInBothFormsAndGlobals) {
  Options options{{"libraries", kHostLibrary}};
  EXPECT_EQ(compile(kScale, options)["f"](2.f)[0].scalar<float>(), 6.f);
  Ints v{1, 2, 3};
  Module last =
      compile(forwarding("host_last", "memref<?xi32>", "i32", "attributes {llvm.emit_c_interface}"),
              options);
  EXPECT_EQ(last["f"](viewOf(v))[0].scalar<int>(), 3);
  EXPECT_ERROR(compile(forwarding("host_last", "memref<?xi32>", "i32"), options),
               RT_ERROR_NOT_FOUND, "with llvm.emit_c_interface");
  EXPECT_REFUSED(compile(forwarding("host_table", "i32", "i32"), options), "defines a variable");

  constexpr const char *kGlobal = R"(
    memref.global "private" @host_table : memref<2xi32>
    func.func @f() -> memref<2xi32> {
      %t = memref.get_global @host_table : memref<2xi32>
      return %t : memref<2xi32>
    })";
  EXPECT_THAT(elementsOf(compile(kGlobal, options)["f"]()[0]), ElementsAre(30, 40));
  options.bindSymbol("host_table", &v[1]); // a binding comes before a library
  EXPECT_THAT(elementsOf(compile(kGlobal, options)["f"]()[0]), ElementsAre(2, 3));
  EXPECT_REFUSED(compile(kGlobal, withCallback("host_table", [](auto...) {})), "it is a global");
}

TEST(Host, TheCLibraryIsBuiltInWhereTheTypesAgree) {
  EXPECT_EQ(compile(forwarding("round", "f64", "f64"))["f"](2.5)[0].scalar<double>(), 3.0);
  EXPECT_EQ(compile(forwarding("roundf", "f32", "f32"))["f"](2.5f)[0].scalar<float>(), 3.f);
  EXPECT_ERROR(compile(forwarding("round", "f32", "f32")), RT_ERROR_NOT_FOUND, "(f64) -> (f64)");
  void *memory =
      compile(forwarding("malloc", "i64", "!llvm.ptr"))["f"](int64_t{8})[0].get().as.pointer;
  ASSERT_NE(memory, nullptr);
  std::free(memory);
}

TEST(Host, ACallbackTakesAndReturnsBuffers) {
  Context context;
  auto reverse = [&](const rt_value *args, size_t, rt_value *results, size_t) {
    EXPECT_EQ(args[0].flags, RT_VALUE_READ_ONLY);
    EXPECT_EQ(results[0].element_type, RT_I32);
    Ints elements = elementsOf(Value(args[0]));
    Value made = context.allocate(RT_I32, {static_cast<int64_t>(elements.size())});
    std::reverse_copy(elements.begin(), elements.end(), made.data<int32_t>());
    std::swap(results[0], made.get());
  };
  Ints v{1, 2, 3};
  for (const char *type : {"tensor<?xi32>", "tensor<*xi32>"}) {
    Module module = context.compile(forwarding("g", type, type), withCallback("g", reverse));
    EXPECT_THAT(elementsOf(module["f"](viewOf(v))[0]), ElementsAre(3, 2, 1));
  }
  Module wrong = context.compile(forwarding("g", "tensor<3xi32>", "tensor<2xi32>"),
                                 withCallback("g", reverse));
  EXPECT_ERROR(wrong["f"](viewOf(v)), RT_ERROR_HOST,
               "@g result 0: expected tensor<2xi32>, got tensor<3xi32>");
}

TEST(Host, ACallbackIsToldThatAConstantIsReadOnly) {
  std::vector<uint32_t> flags;
  compile(R"(
    memref.global "private" constant @fixed : memref<2xi32> = dense<[1, 2]>
    memref.global "private" @free : memref<2xi32> = dense<[1, 2]>
    func.func private @g(memref<2xi32>, memref<2xi32>)
    func.func @f() {
      %a = memref.get_global @fixed : memref<2xi32>
      %b = memref.get_global @free : memref<2xi32>
      func.call @g(%a, %b) : (memref<2xi32>, memref<2xi32>) -> ()
      return
    })",
          withCallback("g", [&](const rt_value *args, auto...) {
            flags = {args[0].flags, args[1].flags};
          }))["f"]();
  EXPECT_THAT(flags, ElementsAre(RT_VALUE_READ_ONLY, 0));
}

TEST(Host, ACallbacksFailureIsTheCalls) {
  Function f = compile(kScale, withCallback("host_scale", [](const rt_value *args, size_t,
                                                             rt_value *results, size_t) {
                         if (args[0].as.f32 == 1)
                           throw libruntime::Error(RT_ERROR_IO, "100% full, %d");
                         if (args[0].as.f32 == 2)
                           throw std::logic_error("thrown");
                         results[0].as.f32 = 8;
                       }))["f"];
  EXPECT_ERROR(f(1.f), RT_ERROR_IO, "@host_scale failed: 100% full, %d");
  EXPECT_ERROR(f(2.f), RT_ERROR_HOST, "@host_scale threw an exception: thrown");
  EXPECT_EQ(f(3.f)[0].scalar<float>(), 8.f);
}

TEST(Host, AnExceptionFromASymbolUnwindsToTheCall) {
  Options options;
  options.bindSymbol(
      "host_scale", +[](float x) -> float {
        if (x == 1)
          throw std::runtime_error("thrown");
        if (x == 2)
          throw 2;
        return x;
      });
  Function f = compile(kScale, options)["f"];
  EXPECT_ERROR(f(1.f), RT_ERROR_HOST, "thrown");
  EXPECT_ERROR(f(2.f), RT_ERROR_HOST, "not a std::exception");
  EXPECT_EQ(f(3.f)[0].scalar<float>(), 3.f);
}

TEST(Host, AnExceptionOnAPoolThreadReachesTheCaller) {
  static Meeting meeting(2);
  static const std::thread::id caller = std::this_thread::get_id();
  Options options{{"threads", "2"}};
  options.bindSymbol(
      "visit", +[](int64_t) {
        meeting.arrive();
        if (std::this_thread::get_id() != caller)
          throw std::runtime_error("from the pool");
      });
  EXPECT_ERROR(compile(kSpread, options)["spread"](int64_t{2}), RT_ERROR_HOST, "from the pool");
}

TEST(Host, AThreadMayEndInsideACallback) {
  Function f =
      compile(kScale, withCallback("host_scale", [](auto...) { pthread_exit(nullptr); }))["f"];
  pthread_t thread;
  pthread_create(
      &thread, nullptr,
      [](void *function) -> void * {
        (*static_cast<Function *>(function))(1.f);
        return function;
      },
      &f);
  void *returned = &f;
  pthread_join(thread, &returned);
  EXPECT_EQ(returned, nullptr);
}

TEST(Host, APoolThreadThatIsEndedCostsOneCall) {
  Meeting meeting(2);
  Function spread = spreadOver(2, [&, caller = std::this_thread::get_id()](int64_t) {
    meeting.arrive();
    if (std::this_thread::get_id() != caller)
      pthread_exit(nullptr);
  });
  EXPECT_ERROR(spread(int64_t{2}), RT_ERROR_HOST, "ended its thread");
  EXPECT_NO_THROW(spread(int64_t{2}));
}

TEST(Host, UserDataLivesAsLongAsTheOptionsOrAModule) {
  auto data = std::make_shared<int>();
  std::optional<Module> module = compile(kScale, withCallback("host_scale", [data](auto...) {}));
  EXPECT_EQ(data.use_count(), 2);
  module.reset();
  EXPECT_EQ(data.use_count(), 1);

  int destroyed = 0;
  rt_error_destroy(rt_options_bind_callback(nullptr, "f", nullptr, &destroyed,
                                            [](void *count) { ++*static_cast<int *>(count); }));
  EXPECT_EQ(destroyed, 1);
}

TEST(Host, EndlessRecursionThroughACallbackIsAnError) {
  std::optional<Function> f;
  f = compile(
      kScale, withCallback("host_scale", [&](auto...) {
        try {
          (*f)(1.f);
        } catch (const libruntime::Error &error) { // keeps the message from growing at each level
          throw libruntime::Error(error.code(),
                                  std::strstr(error.what(), "stack") ? "stack" : "other");
        }
      }))["f"];
  EXPECT_ERROR((*f)(1.f), RT_ERROR_CHECK, "stack");
}

} // namespace
