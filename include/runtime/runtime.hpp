// libruntime for C++17: owning handles over the C ABI, with its errors as exceptions.
//
//   libruntime::Context context;
//   auto results = context.compile(source)["scale"](libruntime::Value::view(data, {2, 3}), 0.5f);
//   const float *y = results[0].data<float>();
//
// Ownership and thread safety are those of runtime.h: any number of threads may use an object's
// const members at once. Each class's `get()` lends the C handle that it owns.
#ifndef RUNTIME_RUNTIME_HPP
#define RUNTIME_RUNTIME_HPP

#include "runtime/host.h"
#include "runtime/runtime.h"
#include "runtime/sparse.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <complex>
#include <cstring>
#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace libruntime {

class Error : public std::runtime_error {
public:
  Error(rt_code code, const std::string &message) : std::runtime_error(message), code_(code) {}
  rt_code code() const { return code_; }

private:
  rt_code code_;
};

/// Throws `error`, unless it is null, and destroys it. Calls here are qualified, since many
/// programs have a `check` of their own.
inline void check(rt_error *error) {
  if (!error)
    return;
  std::unique_ptr<rt_error, void (*)(rt_error *)> owned(error, rt_error_destroy);
  throw Error(rt_error_code(error), rt_error_message(error));
}

/// RT_TYPE_NONE for a type that is no element. Specialize it for a class that holds f16 or bf16.
template <typename T>
inline constexpr rt_element_type kElementType = [] {
  if constexpr (std::is_same_v<T, bool>)
    return RT_BOOL;
  else if constexpr (std::is_integral_v<T> && std::is_signed_v<T>)
    return sizeof(T) == 1 ? RT_I8 : sizeof(T) == 2 ? RT_I16 : sizeof(T) == 4 ? RT_I32 : RT_I64;
  else if constexpr (std::is_integral_v<T>)
    return sizeof(T) == 1 ? RT_U8 : sizeof(T) == 2 ? RT_U16 : sizeof(T) == 4 ? RT_U32 : RT_U64;
  else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>)
    return sizeof(T) == 4 ? RT_F32 : RT_F64;
  else if constexpr (std::is_same_v<T, std::complex<float>>)
    return RT_COMPLEX_F32;
  else if constexpr (std::is_same_v<T, std::complex<double>>)
    return RT_COMPLEX_F64;
  else
    return RT_TYPE_NONE;
}();

class Options;

/// An argument or a result. It owns a result's memory, but not the memory that a view shows.
class Value {
public:
  Value() = default;
  /// Takes over what `value` owns.
  explicit Value(const rt_value &value) : value_(value) {}
  template <typename T, std::enable_if_t<kElementType<T> != RT_TYPE_NONE, int> = 0>
  Value(T scalar) : value_(rt_scalar_value(kElementType<T>, &scalar)) {}

  static Value pointer(void *address) { return Value(rt_pointer_value(address)); }

  /// A view of a sparse tensor whose values are of type T. `tensor` must outlive it.
  template <typename T>
  static Value view(const rt_sparse &tensor) {
    return Value(rt_sparse_value(kElementType<T>, &tensor));
  }

  /// Row-major unless `strides`, in elements, are given. A view of const elements is read-only.
  template <typename T>
  static Value view(T *first, const std::vector<int64_t> &sizes,
                    const std::vector<int64_t> &strides = {}) {
    using Element = std::remove_const_t<T>;
    if (!strides.empty() && strides.size() != sizes.size())
      throw Error(RT_ERROR_INVALID_ARGUMENT, "a view needs as many strides as sizes");
    Value value;
    value.descriptor_.resize(sizeof(rt_memref_header) / sizeof(int64_t) + 2 * sizes.size());
    rt_memref_header header{const_cast<Element *>(first), const_cast<Element *>(first), 0};
    std::memcpy(value.descriptor_.data(), &header, sizeof header);
    value.value_ = rt_memref_value(kElementType<Element>, static_cast<int64_t>(sizes.size()),
                                   value.descriptor_.data());
    value.value_.flags = std::is_const_v<T> ? RT_VALUE_READ_ONLY : 0;
    uint64_t rowMajor = 1;
    for (size_t dim = sizes.size(); dim-- > 0; rowMajor *= static_cast<uint64_t>(sizes[dim])) {
      rt_memref_sizes(value.value_.as.memref)[dim] = sizes[dim];
      rt_memref_strides(value.value_.as.memref)[dim] =
          strides.empty() ? static_cast<int64_t>(rowMajor) : strides[dim];
    }
    return value;
  }

  /// Gives the value up. The caller calls the tensor's deleter.
  DLManagedTensorVersioned *toDlpack() &&;
  DLManagedTensorVersioned *toDlpack(const Options &options) &&;

  Value(Value &&other) noexcept { *this = std::move(other); }
  Value &operator=(Value &&other) noexcept {
    std::swap(value_, other.value_);
    std::swap(isBorrowed_, other.isBorrowed_);
    descriptor_.swap(other.descriptor_);
    return *this;
  }
  ~Value() {
    if (!isBorrowed_)
      rt_value_release(&value_);
  }

  /// The same value without its ownership. It must not outlive this one.
  Value borrow() const {
    Value borrowed(value_);
    // A sparse tensor's owner tells a call that it has been validated.
    borrowed.isBorrowed_ = kind() == RT_VALUE_SPARSE;
    if (!borrowed.isBorrowed_)
      borrowed.value_.owner = nullptr;
    return borrowed;
  }

  rt_value &get() { return value_; }
  const rt_value &get() const { return value_; }
  rt_value_kind kind() const { return static_cast<rt_value_kind>(value_.kind); }
  rt_element_type elementType() const { return static_cast<rt_element_type>(value_.element_type); }

  /// Null for the host's memory.
  const rt_device *device() const { return value_.device; }

  /// Copies the elements to a buffer of the same type and sizes, wherever each is.
  void copyTo(const Value &to) const;
  void copyTo(const Value &to, const Options &options) const;

  // Each of these throws if the value is of another kind or type. Any integer type of the right
  // width will do for an integer.

  template <typename T>
  T scalar() const {
    expect<T>(RT_VALUE_SCALAR);
    T scalar;
    std::memcpy(static_cast<void *>(&scalar), &value_.as, sizeof scalar);
    return scalar;
  }
  /// The first element, as its device addresses it, or a sparse tensor's values. Results are
  /// row-major.
  template <typename T>
  T *data() const {
    if (kind() == RT_VALUE_SPARSE) {
      expect<std::remove_const_t<T>>(RT_VALUE_SPARSE);
      return static_cast<T *>(sparse().values);
    }
    expect<std::remove_const_t<T>>(RT_VALUE_MEMREF);
    return static_cast<T *>(rt_value_data(&value_));
  }
  const rt_sparse &sparse() const {
    if (kind() != RT_VALUE_SPARSE)
      throw Error(RT_ERROR_INVALID_ARGUMENT, "the value is not a sparse tensor");
    return *value_.as.sparse;
  }
  std::vector<int64_t> sizes() const {
    if (kind() == RT_VALUE_SPARSE)
      return {sparse().sizes, sparse().sizes + sparse().rank};
    return {rt_memref_sizes(memref()), rt_memref_strides(memref())};
  }
  std::vector<int64_t> strides() const {
    return {rt_memref_strides(memref()), rt_memref_strides(memref()) + memref().rank};
  }

private:
  rt_unranked_memref memref() const {
    if (kind() != RT_VALUE_MEMREF)
      throw Error(RT_ERROR_INVALID_ARGUMENT, "the value is not a buffer");
    return value_.as.memref;
  }

  template <typename T>
  void expect(rt_value_kind wanted) const {
    if (kind() != wanted)
      throw Error(RT_ERROR_INVALID_ARGUMENT, wanted == RT_VALUE_SCALAR
                                                 ? "the value is not a scalar"
                                                 : "the value is not a buffer");
    auto isInteger = [](rt_element_type type) { return type >= RT_I8 && type <= RT_INDEX; };
    if (elementType() != kElementType<T> &&
        !(isInteger(elementType()) && isInteger(kElementType<T>) &&
          rt_element_size(elementType()) == sizeof(T)))
      throw Error(RT_ERROR_INVALID_ARGUMENT, std::string("the value holds ") +
                                                 rt_element_name(elementType()) + ", not " +
                                                 rt_element_name(kElementType<T>));
  }

  rt_value value_{};
  bool isBorrowed_ = false;
  std::vector<int64_t> descriptor_;
};

/// Settings by key, as `rt_option_at` lists them. What it is given to keeps a copy.
class Options {
public:
  /// It may run on several threads at once. What it throws becomes the call's error.
  using Callback = std::function<void(const rt_value *args, size_t argCount, rt_value *results,
                                      size_t resultCount)>;
  using WarningHandler = std::function<void(std::string_view)>;

  /// Takes the compiler's current step, and returns false to stop it. It must not throw.
  using ProgressHandler = std::function<bool(std::string_view step)>;

  /// An option's value: a text, an integer or a bool.
  struct Text {
    template <typename T, std::enable_if_t<std::is_convertible_v<T, std::string_view> &&
                                               !std::is_null_pointer_v<T>,
                                           int> = 0>
    Text(const T &text) : text(std::string_view(text)) {}
    template <typename T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
    Text(T number) : text(std::to_string(number)) {}

    std::string text;
  };

  Options() = default;
  Options(std::initializer_list<std::pair<std::string, Text>> settings) {
    for (const auto &[key, value] : settings)
      set(key, value);
  }
  Options(const Options &other) : handlers_(other.handlers_) {
    rt_options *copy = nullptr;
    libruntime::check(rt_options_copy(other.get(), &copy));
    handle_.reset(copy);
  }
  Options(Options &&) noexcept = default;
  Options &operator=(Options other) noexcept {
    handle_.swap(other.handle_);
    handlers_.swap(other.handlers_);
    return *this;
  }

  Options &set(const std::string &key, const Text &value) {
    libruntime::check(
        rt_options_set_bytes(getMutable(), key.c_str(), value.text.data(), value.text.size()));
    return *this;
  }

  /// Binds a declared function or global to a C function or variable.
  template <typename T>
  Options &bindSymbol(const std::string &name, T *address) {
    libruntime::check(rt_options_bind_symbol(getMutable(), name.c_str(), (void *)address));
    return *this;
  }

  Options &bindCallback(const std::string &name, Callback callback) {
    auto run = [](void *self, const rt_value *args, size_t argCount, rt_value *results,
                  size_t resultCount) -> rt_error * {
      try {
        (*static_cast<Callback *>(self))(args, argCount, results, resultCount);
        return nullptr;
      } catch (const Error &error) {
        return rt_error_create(error.code(), error.what());
      }
    };
    rt_options *options = getMutable();
    libruntime::check(
        rt_options_bind_callback(options, name.c_str(), run, new Callback(std::move(callback)),
                                 [](void *self) { delete static_cast<Callback *>(self); }));
    return *this;
  }

  Options &onWarning(WarningHandler handler) {
    auto kept = std::make_shared<WarningHandler>(std::move(handler));
    auto run = [](void *self, const char *text, size_t size) {
      (*static_cast<WarningHandler *>(self))({text, size});
    };
    libruntime::check(rt_options_on_warning(getMutable(), run, kept.get()));
    handlers_[0] = std::move(kept);
    return *this;
  }

  Options &onProgress(ProgressHandler handler) {
    auto kept = std::make_shared<ProgressHandler>(std::move(handler));
    auto run = [](void *self, const char *step) -> int {
      return !(*static_cast<ProgressHandler *>(self))(step);
    };
    libruntime::check(rt_options_on_progress(getMutable(), run, kept.get()));
    handlers_[1] = std::move(kept);
    return *this;
  }

  /// A call or a compile stops once `flag` is set, by any thread or a signal handler. The flag must
  /// outlive all that these options are given to.
  Options &cancelWhen(const std::atomic<bool> &flag) {
    auto isSet = [](void *self) -> int { return static_cast<std::atomic<bool> *>(self)->load(); };
    libruntime::check(
        rt_options_cancel_when(getMutable(), isSet, const_cast<std::atomic<bool> *>(&flag)));
    return *this;
  }

  /// It may be null while nothing is set.
  const rt_options *get() const { return handle_.get(); }
  /// For the C functions that set options.
  rt_options *getMutable() {
    if (!handle_) {
      rt_options *created = nullptr;
      libruntime::check(rt_options_create(&created));
      handle_.reset(created);
    }
    return handle_.get();
  }

private:
  friend class Context;

  /// For warnings and for progress.
  using Handlers = std::array<std::shared_ptr<void>, 2>;

  std::unique_ptr<rt_options, void (*)(rt_options *)> handle_{nullptr, rt_options_destroy};
  Handlers handlers_;
};

inline DLManagedTensorVersioned *Value::toDlpack(const Options &options) && {
  DLManagedTensorVersioned *tensor = nullptr;
  libruntime::check(rt_value_to_dlpack(&value_, options.get(), &tensor));
  return tensor;
}
inline DLManagedTensorVersioned *Value::toDlpack() && { return std::move(*this).toDlpack({}); }

inline void Value::copyTo(const Value &to, const Options &options) const {
  libruntime::check(rt_value_copy(&value_, &to.value_, options.get()));
}
inline void Value::copyTo(const Value &to) const { copyTo(to, {}); }

/// A call that has been enqueued. It keeps its module alive, and may be dropped at any time.
class Pending {
public:
  // Both throw the call's failure once it is over.

  void wait(const Options &options = {}) const {
    libruntime::check(rt_pending_wait(get(), options.get()));
  }
  bool done() const {
    int over = 0;
    libruntime::check(rt_pending_poll(get(), &over));
    return over != 0;
  }

  const rt_pending *get() const { return handle_.get(); }

  /// Those of `Function::enqueue`. Further calls may take them at once.
  std::vector<Value> results;

private:
  friend class Function;

  std::shared_ptr<const rt_function> function_;
  std::unique_ptr<rt_pending, void (*)(rt_pending *)> handle_{nullptr, rt_pending_destroy};
};

/// It keeps its module alive.
class Function {
public:
  /// One to assign to later. Calling it is an error.
  Function() = default;
  explicit Function(std::shared_ptr<const rt_function> handle) : handle_(std::move(handle)) {}

  /// Takes Values and scalars. To let the function consume a result, move it in.
  template <typename... Args>
  std::vector<Value> operator()(Args &&...args) const {
    return callWith({}, std::forward<Args>(args)...);
  }

  /// The same with options, such as a deadline.
  template <typename... Args>
  std::vector<Value> callWith(const Options &options, Args &&...args) const {
    std::array<Value, sizeof...(Args)> arguments{toArgument(std::forward<Args>(args))...};
    std::vector<Value> results(resultCount());
    call(arguments.data(), arguments.size(), results.data(), results.size(), options);
    return results;
  }

  /// As rt_call: a result that is not empty is the buffer that receives it.
  void call(Value *args, size_t argCount, Value *results, size_t resultCount,
            const Options &options = {}) const {
    withRawValues(args, argCount, results, resultCount, [&](rt_value *raw) {
      return rt_call(get(), raw, argCount, raw + argCount, resultCount, options.get());
    });
  }

  /// As `operator()`, without waiting for the device.
  template <typename... Args>
  Pending enqueue(Args &&...args) const {
    return enqueueWith({}, std::forward<Args>(args)...);
  }

  template <typename... Args>
  Pending enqueueWith(const Options &options, Args &&...args) const {
    std::array<Value, sizeof...(Args)> arguments{toArgument(std::forward<Args>(args))...};
    std::vector<Value> results(resultCount());
    Pending pending =
        enqueueCall(arguments.data(), arguments.size(), results.data(), results.size(), options);
    pending.results = std::move(results);
    return pending;
  }

  /// As `call`, without waiting for the device.
  Pending enqueueCall(Value *args, size_t argCount, Value *results, size_t resultCount,
                      const Options &options = {}) const {
    rt_pending *handle = nullptr;
    withRawValues(args, argCount, results, resultCount, [&](rt_value *raw) {
      return rt_enqueue(get(), raw, argCount, raw + argCount, resultCount, options.get(), &handle);
    });
    Pending pending;
    pending.function_ = handle_;
    pending.handle_.reset(handle);
    return pending;
  }

  std::string_view name() const { return rt_function_name(get()); }
  size_t argumentCount() const { return rt_function_argument_count(get()); }
  size_t resultCount() const { return rt_function_result_count(get()); }
  /// Null past the last.
  const rt_parameter *argument(size_t index) const { return rt_function_argument_at(get(), index); }
  const rt_parameter *result(size_t index) const { return rt_function_result_at(get(), index); }
  const rt_function *get() const { return handle_.get(); }

private:
  /// `run` gets the arguments and then the results, in one array.
  template <typename Run>
  static void withRawValues(Value *args, size_t argCount, Value *results, size_t resultCount,
                            Run run) {
    std::array<rt_value, 16> few;
    std::vector<rt_value> many(argCount + resultCount > few.size() ? argCount + resultCount : 0);
    rt_value *raw = many.empty() ? few.data() : many.data();
    auto slot = [&](size_t i) -> rt_value & {
      return i < argCount ? args[i].get() : results[i - argCount].get();
    };
    for (size_t i = 0; i < argCount + resultCount; ++i)
      raw[i] = slot(i);
    rt_error *error = run(raw);
    for (size_t i = 0; i < argCount + resultCount; ++i)
      slot(i) = raw[i];
    libruntime::check(error);
  }

  static Value toArgument(const Value &value) { return value.borrow(); }
  static Value toArgument(Value &&value) { return std::move(value); }
  static Value toArgument(const Options &) = delete; // they go first, in callWith or enqueueWith

  std::shared_ptr<const rt_function> handle_;
};

namespace detail {
inline void appendText(void *text, const char *bytes, size_t size) {
  static_cast<std::string *>(text)->append(bytes, size);
}
} // namespace detail

/// Its copies share one loaded module, which may outlive its Context.
class Module {
public:
  /// Takes over `handle`.
  explicit Module(rt_module *handle) : handle_(handle, rt_module_destroy) {}

  Function operator[](const std::string &name) const {
    const rt_function *function = nullptr;
    libruntime::check(rt_module_find(get(), name.c_str(), &function));
    return Function({handle_, function});
  }

  std::vector<Function> functions() const {
    std::vector<Function> all;
    while (const rt_function *function = rt_module_function_at(get(), all.size()))
      all.push_back(Function({handle_, function}));
    return all;
  }

  /// The bytes of a .rtm file.
  std::string save() const {
    std::string bytes;
    libruntime::check(rt_module_save(get(), detail::appendText, &bytes));
    return bytes;
  }
  void saveFile(const std::string &path) const {
    libruntime::check(rt_module_save_file(get(), path.c_str()));
  }

  /// What has run since this was last called. The strings belong to the module.
  std::vector<rt_profile_entry> takeProfile() const {
    std::vector<rt_profile_entry> entries;
    auto keep = [](void *kept, const rt_profile_entry *entry) {
      static_cast<std::vector<rt_profile_entry> *>(kept)->push_back(*entry);
    };
    libruntime::check(rt_module_take_profile(get(), keep, &entries));
    return entries;
  }

  const rt_module *get() const { return handle_.get(); }

private:
  std::shared_ptr<rt_module> handle_;
};

/// Threads, compiler processes, devices and default options.
class Context {
public:
  explicit Context(const Options &defaults = {}) : handlers_(defaults.handlers_) {
    rt_context *created = nullptr;
    libruntime::check(rt_context_create(defaults.get(), &created));
    handle_.reset(created);
  }

  /// With the host's own memory, threads or log. A template, so that braces always mean options.
  template <typename Host, std::enable_if_t<std::is_same_v<Host, rt_host>, int> = 0>
  explicit Context(const Host &host, const Options &defaults = {}) : handlers_(defaults.handlers_) {
    rt_context *created = nullptr;
    libruntime::check(rt_context_create_with_host(&host, defaults.get(), &created));
    handle_.reset(created);
  }

  Module compile(std::string_view source, const Options &options = {}) const {
    return make(rt_compile, source.data(), source.size(), options.get());
  }
  Module compileFile(const std::string &path, const Options &options = {}) const {
    return make(rt_compile_file, path.c_str(), options.get());
  }
  Module load(std::string_view bytes, const Options &options = {}) const {
    return make(rt_load, bytes.data(), bytes.size(), options.get());
  }
  Module loadFile(const std::string &path, const Options &options = {}) const {
    return make(rt_load_file, path.c_str(), options.get());
  }

  /// The IR after a stage, or the "llvm" or "asm" text.
  std::string dump(std::string_view source, const std::string &after,
                   const Options &options = {}) const {
    std::string text;
    libruntime::check(rt_dump(get(), source.data(), source.size(), after.c_str(), options.get(),
                              detail::appendText, &text));
    return text;
  }

  /// A row-major buffer that is not initialized, owned like a result.
  Value allocate(rt_element_type type, const std::vector<int64_t> &sizes,
                 const rt_device *device = nullptr) const {
    Value value;
    libruntime::check(rt_value_allocate(get(), device, type, static_cast<int64_t>(sizes.size()),
                                        sizes.data(), &value.get()));
    return value;
  }

  /// Takes the tensor over, unless it throws.
  Value fromDlpack(DLManagedTensorVersioned *tensor) const {
    Value value;
    libruntime::check(rt_value_from_dlpack(get(), tensor, &value.get()));
    return value;
  }

  /// A copy of a sparse tensor that calls need not validate, in `encoding` or else in its own.
  Value convertSparse(const Value &tensor, const rt_sparse *encoding = nullptr) const {
    Value value;
    libruntime::check(rt_sparse_convert(get(), &tensor.get(), encoding, &value.get()));
    return value;
  }

  /// The CPU first.
  std::vector<const rt_device *> devices() const {
    std::vector<const rt_device *> all;
    while (const rt_device *device = rt_device_at(get(), all.size()))
      all.push_back(device);
    return all;
  }
  const rt_device *device(const std::string &name) const {
    const rt_device *found = nullptr;
    libruntime::check(rt_device_find(get(), name.c_str(), &found));
    return found;
  }
  /// For each backend that has no device, its name and why.
  std::vector<std::string> backendProblems() const {
    std::vector<std::string> all;
    while (const char *problem = rt_backend_problem_at(get(), all.size()))
      all.emplace_back(problem);
    return all;
  }

  rt_context *get() const { return handle_.get(); }

private:
  template <typename Make, typename... Args>
  Module make(Make function, Args... args) const {
    rt_module *module = nullptr;
    libruntime::check(function(get(), args..., &module));
    return Module(module);
  }

  Options::Handlers handlers_;
  std::unique_ptr<rt_context, void (*)(rt_context *)> handle_{nullptr, rt_context_destroy};
};

} // namespace libruntime

#endif
