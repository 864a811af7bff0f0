// The C++ wrapper: strided views, a function supplied by the host, and errors as exceptions.
#include <runtime/runtime.hpp>

#include <array>
#include <iostream>

namespace {

constexpr const char *kSource = R"(
func.func private @audit(i32)

func.func @total(%x: tensor<?xi32>) -> i32 {
  %zero = arith.constant dense<0> : tensor<i32>
  %sum = linalg.reduce { arith.addi } ins(%x : tensor<?xi32>) outs(%zero : tensor<i32>)
         dimensions = [0]
  %total = tensor.extract %sum[] : tensor<i32>
  call @audit(%total) : (i32) -> ()
  return %total : i32
})";

void audit(const rt_value *args, size_t /*argCount*/, rt_value * /*results*/,
           size_t /*resultCount*/) {
  if (args[0].as.i32 < 0)
    throw libruntime::Error(RT_ERROR_HOST, "the total is negative");
}

void run() {
  using libruntime::Value;
  libruntime::Context context;
  libruntime::Options options;
  options.bindCallback("audit", audit);
  libruntime::Function total = context.compile(kSource, options)["total"];

  const std::array<int32_t, 6> matrix{1, -9, 3, 4, 5, 6}; // 2x3
  std::cout << "row 1: " << total(Value::view(&matrix[3], {3}))[0].scalar<int32_t>() << '\n';
  std::cout << "column 2: " << total(Value::view(&matrix[2], {2}, {3}))[0].scalar<int32_t>()
            << '\n';
  try {
    total(Value::view(matrix.data(), {3}));
  } catch (const libruntime::Error &error) {
    std::cout << "error: " << error.what() << '\n';
  }
}

} // namespace

int main() {
  try {
    run();
  } catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
