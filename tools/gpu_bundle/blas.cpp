// Both libraries are column-major, so they compute the transpose: b times a.

#include "blas.h"

#include <dlfcn.h>
#include <map>
#include <optional>
#include <vector>

namespace rt::gpu_bench {
namespace {

template <typename Vendor>
std::unique_ptr<Blas> openFirst(const std::string &name, const std::string &folder,
                                const std::vector<const char *> &versions) {
  std::optional<BlasRefusal> refusal;
  for (const std::string &prefix : {std::string(), folder})
    for (const char *version : versions)
      if (void *library = dlopen((prefix + name + version).c_str(), RTLD_NOW | RTLD_LOCAL)) {
        try {
          return std::make_unique<Vendor>(library);
        } catch (const BlasRefusal &latest) {
          refusal = latest;
        }
      }
  if (refusal)
    throw BlasRefusal(*refusal);
  return nullptr;
}

/// What the two have in common. A status of 0 is a success.
class VendorBlas : public Blas {
public:
  VendorBlas(void *library, const char *create, const char *destroy)
      : library_(library), destroy_(destroy) {
    call(create, &handle_);
  }
  VendorBlas(const VendorBlas &) = delete;
  VendorBlas &operator=(const VendorBlas &) = delete;
  ~VendorBlas() override {
    if (void *destroy = dlsym(library_, destroy_))
      reinterpret_cast<int (*)(void *)>(destroy)(handle_);
  }

protected:
  template <typename... Arguments>
  void call(const std::string &function, Arguments... arguments) {
    void *address = dlsym(library_, function.c_str());
    if (!address)
      throw BlasRefusal("the library has no " + function);
    if (const int status = reinterpret_cast<int (*)(Arguments...)>(address)(arguments...))
      throw BlasRefusal(function + " gave status " + std::to_string(status));
  }

  /// 0 or 1, in the type of the sums.
  static const void *factor(const Product &product, int value) {
    static constexpr float kFloats[] = {0, 1};
    static constexpr double kDoubles[] = {0, 1};
    return product.type == RT_F64 ? static_cast<const void *>(&kDoubles[value]) : &kFloats[value];
  }

  void *handle() const { return handle_; }

private:
  void *library_, *handle_ = nullptr;
  const char *destroy_;
};

class Cublas final : public VendorBlas {
public:
  explicit Cublas(void *library) : VendorBlas(library, "cublasCreate_v2", "cublasDestroy_v2") {}

  const char *name() const override { return "cuBLAS"; }

  void multiply(const Product &p) override {
    constexpr int kAsItIs = 0, kSumsInF32 = 68, kSumsInF64 = 70, kDefaultAlgorithm = -1;
    const std::map<rt_element_type, int> types = {
        {RT_F32, 0}, {RT_F64, 1}, {RT_F16, 2}, {RT_BF16, 14}};
    const int type = types.at(p.type);
    call("cublasGemmEx", handle(), kAsItIs, kAsItIs, p.columns, p.rows, p.depth, factor(p, 1), p.b,
         type, p.columns, p.a, type, p.depth, factor(p, 0), p.c, type, p.columns,
         p.type == RT_F64 ? kSumsInF64 : kSumsInF32, kDefaultAlgorithm);
  }
};

class Rocblas final : public VendorBlas {
public:
  explicit Rocblas(void *library)
      : VendorBlas(library, "rocblas_create_handle", "rocblas_destroy_handle") {}

  const char *name() const override { return "rocBLAS"; }

  void multiply(const Product &p) override {
    constexpr int kAsItIs = 111, kDefaultAlgorithm = 0, kDefaultSolution = 0;
    constexpr unsigned kNoFlags = 0;
    const std::map<rt_element_type, int> types = {
        {RT_F16, 150}, {RT_F32, 151}, {RT_F64, 152}, {RT_BF16, 168}};
    const int type = types.at(p.type), sums = types.at(p.type == RT_F64 ? p.type : RT_F32);
    call("rocblas_gemm_ex", handle(), kAsItIs, kAsItIs, p.columns, p.rows, p.depth, factor(p, 1),
         p.b, type, p.columns, p.a, type, p.depth, factor(p, 0), p.c, type, p.columns, p.c, type,
         p.columns, sums, kDefaultAlgorithm, kDefaultSolution, kNoFlags);
  }
};

} // namespace

std::unique_ptr<Blas> Blas::open(const std::string &device) {
  if (device == "cuda:0")
    return openFirst<Cublas>("libcublas.so", "/usr/local/cuda/lib64/", {".13", ".12", ".11"});
  if (device == "rocm:0")
    return openFirst<Rocblas>("librocblas.so", "/opt/rocm/lib/", {".5", ".4", ".3", ".0"});
  return nullptr;
}

} // namespace rt::gpu_bench
