// A built-in function's MLIR type is derived from its C++ type, so the two cannot disagree.
#pragma once

#include "runtime/runtime.h"

#include <array>
#include <bit>
#include <complex>
#include <map>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace rt {

inline constexpr int64_t kUnranked = -1;

/// Element types that C++ lacks, as their bits.
enum class Half : uint16_t {};
enum class Bfloat : uint16_t {};

template <typename T>
constexpr rt_element_type elementTypeOf() {
  if constexpr (std::is_integral_v<T>)
    return sizeof(T) == 1 ? RT_I8 : sizeof(T) == 2 ? RT_I16 : sizeof(T) == 4 ? RT_I32 : RT_I64;
  else if constexpr (std::is_floating_point_v<T>)
    return sizeof(T) == 4 ? RT_F32 : RT_F64;
  else if constexpr (std::is_enum_v<T>)
    return std::is_same_v<T, Half> ? RT_F16 : RT_BF16;
  else if constexpr (std::is_same_v<T, std::complex<float>>)
    return RT_COMPLEX_F32;
  else if constexpr (std::is_same_v<T, std::complex<double>>)
    return RT_COMPLEX_F64;
  else
    return RT_TYPE_NONE;
}

/// A parameter that is a memref under MLIR's C interface: a pointer to its descriptor.
template <typename T, int64_t Rank>
struct Memref {
  void *pointer;

  rt_unranked_memref descriptor() const {
    if constexpr (Rank == kUnranked)
      return *static_cast<rt_unranked_memref *>(pointer);
    else
      return {Rank, pointer};
  }
};

struct BuiltinType {
  rt_value_kind kind = RT_VALUE_NONE;
  /// RT_TYPE_NONE in a memref stands for any.
  rt_element_type element = RT_TYPE_NONE;
  int64_t rank = 0;
};

template <typename T>
inline constexpr BuiltinType kBuiltinType{RT_VALUE_SCALAR, elementTypeOf<T>()};
template <typename T>
inline constexpr BuiltinType kBuiltinType<T *>{RT_VALUE_POINTER};
template <typename T, int64_t Rank>
inline constexpr BuiltinType kBuiltinType<Memref<T, Rank>>{RT_VALUE_MEMREF, elementTypeOf<T>(),
                                                           Rank};

struct Builtin {
  std::vector<BuiltinType> arguments;
  std::vector<BuiltinType> results;
  /// Takes each memref as a pointer to its descriptor.
  void *cInterface = nullptr;
  /// Takes each memref as the fields of its descriptor.
  void *plain = nullptr;
};

/// Gives `Function`, which takes Memrefs, a twin that takes their fields.
template <auto Function, typename Signature = decltype(Function)>
struct PlainForm;

template <auto Function, typename Result, typename... Parameters>
struct PlainForm<Function, Result (*)(Parameters...)> {
  /// Every parameter of such a function is passed as 64-bit integers.
  static constexpr size_t wordsOf(BuiltinType type) {
    return type.kind != RT_VALUE_MEMREF ? 1 : type.rank == kUnranked ? 2 : 3 + 2 * type.rank;
  }

  template <typename T>
  static T gather(int64_t *&next) {
    int64_t *fields = std::exchange(next, next + wordsOf(kBuiltinType<T>));
    if constexpr (kBuiltinType<T>.kind == RT_VALUE_MEMREF)
      return {fields};
    else
      return std::bit_cast<T>(*fields);
  }

  template <size_t>
  using Field = int64_t;

  template <size_t... Word>
  static Result call(Field<Word>... words) {
    std::array<int64_t, sizeof...(Word)> fields{words...};
    int64_t *next = fields.data();
    return std::apply(Function, std::tuple<Parameters...>{gather<Parameters>(next)...});
  }

  static void *address() {
    return []<size_t... Word>(std::index_sequence<Word...>) {
      return reinterpret_cast<void *>(&call<Word...>);
    }(std::make_index_sequence<(wordsOf(kBuiltinType<Parameters>) + ...)>());
  }
};

class BuiltinTable {
public:
  template <typename Result, typename... Parameters>
  Builtin &add(std::string name, Result (*function)(Parameters...)) {
    auto *address = reinterpret_cast<void *>(function);
    if constexpr (std::is_void_v<Result>)
      return insert(std::move(name), {kBuiltinType<Parameters>...}, {}, address);
    else
      return insert(std::move(name), {kBuiltinType<Parameters>...}, {kBuiltinType<Result>},
                    address);
  }

  /// For a function that takes Memrefs.
  template <auto Function>
  void addBothForms(std::string name) {
    add(std::move(name), Function).plain = PlainForm<Function>::address();
  }

  std::multimap<std::string, Builtin, std::less<>> functions;

private:
  Builtin &insert(std::string name, std::initializer_list<BuiltinType> arguments,
                  std::initializer_list<BuiltinType> results, void *address);
};

/// libm, and the memory and string functions of libc.
void addCLibrary(BuiltinTable &table);
/// What MLIR's libmlir_c_runner_utils has for dense programs.
void addRunnerUtilities(BuiltinTable &table);
/// What MLIR's libmlir_runner_utils has: the printMemref and verifyMemRef families.
void addMemrefUtilities(BuiltinTable &table);

} // namespace rt
