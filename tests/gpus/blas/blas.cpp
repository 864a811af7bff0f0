// The vendors' general matrix products, column-major as their manuals define them. They compute on
// the host, and reach the test GPUs' memory through the default stream.

#include <bit>
#include <cstdint>
#include <dlfcn.h>
#include <map>
#include <vector>

namespace {

enum class Type : uint8_t { F16, BF16, F32, F64 };
constexpr int kSuccess = 0, kNotSupported = 15;

template <typename... Arguments>
void call(const char *library, const char *function, Arguments... arguments) {
  void *address = dlsym(dlopen(library, RTLD_NOW), function);
  reinterpret_cast<int (*)(Arguments...)>(address)(arguments...);
}

using Copy = void (*)(void *to, const void *from, size_t size, bool toDevice);

void copyWithCuda(void *to, const void *from, size_t size, bool toDevice) {
  const char *cuda = "libcuda.so.1";
  void *context = nullptr;
  call(cuda, "cuDevicePrimaryCtxRetain", &context, 0);
  call(cuda, "cuCtxPushCurrent_v2", context);
  call(cuda, toDevice ? "cuMemcpyHtoDAsync_v2" : "cuMemcpyDtoHAsync_v2", to, from, size, nullptr);
  call(cuda, "cuStreamSynchronize", nullptr);
  call(cuda, "cuCtxPopCurrent_v2", &context);
  call(cuda, "cuDevicePrimaryCtxRelease_v2", 0);
}

void copyWithHip(void *to, const void *from, size_t size, bool toDevice) {
  call("libamdhip64.so.7", "hipMemcpyAsync", to, from, size, toDevice ? 1 : 2, nullptr);
  call("libamdhip64.so.7", "hipStreamSynchronize", nullptr);
}

struct Brain {
  uint16_t bits = 0;
  Brain() = default;
  explicit Brain(float number) : bits((std::bit_cast<uint32_t>(number) + 0x8000) >> 16) {}
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

struct Gemm {
  int m, n, k;
  const void *alpha, *a;
  int lda;
  const void *b;
  int ldb;
  const void *beta;
  void *c;
  int ldc;

  template <typename T, typename Sum>
  int run(Copy copy) const {
    if (lda < m || ldb < k || ldc < m || *static_cast<const Sum *>(beta) != 0)
      return kNotSupported;
    std::vector<T> left(size_t{1} * lda * k), right(size_t{1} * ldb * n), out(size_t{1} * ldc * n);
    copy(left.data(), a, left.size() * sizeof(T), false);
    copy(right.data(), b, right.size() * sizeof(T), false);
    for (int column = 0; column < n; ++column)
      for (int row = 0; row < m; ++row) {
        Sum sum = 0;
        for (int step = 0; step < k; ++step)
          sum += Sum(left[row + step * lda]) * Sum(right[step + column * ldb]);
        out[row + column * ldc] = T(*static_cast<const Sum *>(alpha) * sum);
      }
    copy(c, out.data(), out.size() * sizeof(T), true);
    return kSuccess;
  }

  int run(Type type, Copy copy) const {
    return type == Type::F16    ? run<_Float16, float>(copy)
           : type == Type::BF16 ? run<Brain, float>(copy)
           : type == Type::F32  ? run<float, float>(copy)
                                : run<double, double>(copy);
  }
};

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int cublasCreate_v2(void **) { return kSuccess; }
int cublasDestroy_v2(void *) { return kSuccess; }
int rocblas_create_handle(void **) { return kSuccess; }
int rocblas_destroy_handle(void *) { return kSuccess; }

int cublasGemmEx(void *, int turnA, int turnB, int m, int n, int k, const void *alpha,
                 const void *a, int typeA, int lda, const void *b, int typeB, int ldb,
                 const void *beta, void *c, int typeC, int ldc, int sums, int) {
  std::map<int, Type> types = {{0, Type::F32}, {1, Type::F64}, {2, Type::F16}};
  constexpr int kCapabilityMajor = 75;
  int generation = 0;
  call("libcuda.so.1", "cuDeviceGetAttribute", &generation, kCapabilityMajor, 0);
  if (generation >= 8)
    types[14] = Type::BF16;
  if (turnA != 0 || turnB != 0 || typeA != typeB || typeA != typeC || !types.contains(typeA) ||
      sums != (typeA == 1 ? 70 : 68))
    return kNotSupported;
  return Gemm{m, n, k, alpha, a, lda, b, ldb, beta, c, ldc}.run(types.at(typeA), copyWithCuda);
}

int rocblas_gemm_ex(void *, int turnA, int turnB, int m, int n, int k, const void *alpha,
                    const void *a, int typeA, int lda, const void *b, int typeB, int ldb,
                    const void *beta, const void *, int typeC, int, void *d, int typeD, int ldd,
                    int sums, int, int32_t, uint32_t) {
  const std::map<int, Type> types = {
      {150, Type::F16}, {151, Type::F32}, {152, Type::F64}, {168, Type::BF16}};
  if (turnA != 111 || turnB != 111 || typeA != typeB || typeA != typeC || typeA != typeD ||
      !types.contains(typeA) || sums != (typeA == 152 ? 152 : 151))
    return kNotSupported;
  return Gemm{m, n, k, alpha, a, lda, b, ldb, beta, d, ldd}.run(types.at(typeA), copyWithHip);
}
}
#pragma GCC visibility pop
