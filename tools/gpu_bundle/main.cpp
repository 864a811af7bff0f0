// Times a module that was compiled with --profile beside a peer, and prints the cells of the
// report's row. It takes the fields of a line of workloads.txt:
//
//   gpu-bench DEVICE MODULE blas|copy|none FLOPS REPEATS random:SHAPExTYPE...

#include "blas.h"
#include "device_clock.h"
#include "runtime/runtime.hpp"
#include "values/compare.h"
#include "values/generator.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <optional>

namespace rt::gpu_bench {
namespace {

using libruntime::check;
using libruntime::Context;
using libruntime::Module;
using libruntime::Value;

struct Timing {
  /// Its name, or why it has no time.
  std::string peer;
  std::optional<double> seconds{};
};

class Benchmark {
public:
  Benchmark(const std::string &device, const std::string &path, int repeats)
      : deviceName_(device), context_({{"device", device}}), module_(context_.loadFile(path)),
        repeats_(repeats) {}

  void addArgument(const std::string &description) {
    const cli::Array array = cli::generate(description, {}, /*seed=*/0, arguments_.size());
    const Value host = context_.allocate(array.element->type, array.shape);
    std::memcpy(rt_value_data(&host.get()), array.data.data(), array.data.size());
    host.copyTo(arguments_.emplace_back(onDeviceLike(host)));
    operandBytes_ += array.data.size();
  }

  double timeOurs() {
    return median([&] {
      result_ = Value();
      module_["main"].call(arguments_.data(), arguments_.size(), &result_, 1);
      double seconds = 0;
      const auto add = [](void *sum, const rt_profile_entry *entry) {
        *static_cast<double *>(sum) += entry->seconds;
      };
      check(rt_module_take_profile(module_.get(), add, &seconds));
      return seconds;
    });
  }

  Timing timeCopy() {
    DeviceClock clock(deviceName_);
    const std::function<void()> copy = clock.copyOf(operandBytes_);
    return {"a copy", median([&] { return clock.secondsOf(copy); })};
  }

  /// After timeOurs, whose result shows that the library was asked for the same product.
  Timing timeBlas() try {
    DeviceClock clock(deviceName_);
    const std::unique_ptr<Blas> blas = Blas::open(deviceName_);
    if (!blas)
      return {"no BLAS was found"};
    const Value &a = arguments_.at(0), &b = arguments_.at(1), c = onDeviceLike(result_);
    const Product product{c.elementType(),
                          static_cast<int>(c.sizes().at(0)),
                          static_cast<int>(c.sizes().at(1)),
                          static_cast<int>(a.sizes().at(1)),
                          rt_value_data(&a.get()),
                          rt_value_data(&b.get()),
                          rt_value_data(&c.get())};
    const double seconds =
        median([&] { return clock.secondsOf([&] { blas->multiply(product); }); });
    if (const cli::Comparison found = cli::compare(download(c), download(result_), {});
        !found.agrees)
      throw std::runtime_error(std::string(blas->name()) + "'s result " + found.summary);
    return {blas->name(), seconds};
  } catch (const BlasRefusal &refusal) {
    return {refusal.what()};
  }

  size_t operandBytes() const { return operandBytes_; }

private:
  Value onDeviceLike(const Value &model) const {
    return context_.allocate(model.elementType(), model.sizes(), context_.device(deviceName_));
  }

  cli::Array download(const Value &value) const {
    const Value host = context_.allocate(value.elementType(), value.sizes());
    value.copyTo(host);
    return cli::Array::gather(cli::elementOf(host.elementType()), host.sizes(),
                              static_cast<const std::byte *>(rt_value_data(&host.get())),
                              host.strides().data());
  }

  /// The first third of the runs only warms the device up.
  double median(const std::function<double()> &run) const {
    std::vector<double> times(repeats_ + repeats_ / 2);
    std::ranges::generate(times, run);
    times.erase(times.begin(), times.end() - repeats_);
    std::ranges::sort(times);
    return times[times.size() / 2];
  }

  std::string deviceName_;
  Context context_;
  Module module_;
  int repeats_;
  std::vector<Value> arguments_;
  Value result_;
  size_t operandBytes_ = 0;
};

void run(const std::vector<std::string> &words) {
  if (words.size() < 6)
    throw std::runtime_error("usage: gpu-bench DEVICE MODULE PEER FLOPS REPEATS ARGUMENT...");
  Benchmark benchmark(words[0], words[1], std::max(std::stoi(words[4]), 1));
  for (size_t i = 5; i < words.size(); ++i)
    benchmark.addArgument(words[i]);
  const double flops = std::stod(words[3]), seconds = benchmark.timeOurs();
  if (seconds <= 0)
    throw std::runtime_error("no kernel was timed: compile the module with --profile");
  const Timing peer = words[2] == "blas"   ? benchmark.timeBlas()
                      : words[2] == "copy" ? benchmark.timeCopy()
                                           : Timing();

  // A row that memory bounds reads its operand and writes as much.
  const double rate =
      flops > 0 ? flops / 1e12 : 2e-9 * static_cast<double>(benchmark.operandBytes());
  std::printf("%.3f ms | %.1f %s | ", 1e3 * seconds, rate / seconds,
              flops > 0 ? "TFLOP/s" : "GB/s");
  if (peer.seconds)
    std::printf("%s | %.3f ms | %.2f\n", peer.peer.c_str(), 1e3 * *peer.seconds,
                *peer.seconds / seconds);
  else
    std::printf("%s | |\n", peer.peer.c_str());
}

} // namespace
} // namespace rt::gpu_bench

int main(int argc, char **argv) {
  try {
    rt::gpu_bench::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception &error) {
    std::fprintf(stderr, "gpu-bench: %s\n", error.what());
    return 1;
  }
}
