#include "commands/locate.h"

#include "program/call.h"
#include "values/scanner.h"

#include <algorithm>

namespace rt::cli {
namespace {

/// How many values one compile returns: more means fewer compiles, and more memory.
constexpr size_t kBatchSize = 64;

/// The compiler describes each probed value in a remark: "LOCATION: remark: probe 7: WHAT\nSOURCE".
constexpr std::string_view kRemarkMark = "remark: probe ";

struct Remark {
  std::string location, what, source;
};

class Locator {
public:
  Locator(const Program &program, const rt_function &function, const std::vector<Array> &inputs,
          const ToleranceFlags &tolerance)
      : program_(program), name_(rt_function_name(&function)),
        ownResults_(rt_function_result_count(&function)), inputs_(inputs), tolerance_(tolerance) {}

  /// Looks at the values in program order, `step` of them in each compile.
  std::optional<std::string> search(size_t step) {
    for (size_t first = 0;; first += step) {
      std::vector<Array> expected = evaluate(referenceOptions(), first, step);
      if (expected.empty())
        return std::nullopt;
      std::vector<Array> actual = evaluate({}, first, step);
      for (size_t i = 0; i < std::min(actual.size(), expected.size()); ++i)
        if (Comparison comparison = compare(actual[i], expected[i], tolerance_); !comparison.agrees)
          return describe(remarks_[first + i], expected[i], comparison);
      if (expected.size() < step)
        return std::nullopt;
    }
  }

private:
  std::vector<Array> evaluate(OptionValues options, size_t first, size_t count) {
    options["probe"] = name_ + ":" + std::to_string(first) + ":" + std::to_string(count);
    Handle<rt_module> module =
        program_.build(options, [this](std::string_view text) { record(text); });
    const rt_function &function = chooseFunction(*module, "@" + name_);
    Call call(program_.context(), function, inputs_);
    std::vector<Array> values;
    if (rt_function_result_count(&function) > ownResults_)
      call.run();
    for (size_t i = ownResults_; i < rt_function_result_count(&function); ++i)
      values.push_back(call.result(i));
    return values;
  }

  void record(std::string_view text) {
    size_t mark = text.find(kRemarkMark);
    if (mark == std::string_view::npos)
      return;
    Scanner scanner(text.substr(mark + kRemarkMark.size()));
    std::optional<int64_t> number = scanner.takeSize();
    if (!number || !scanner.take(":"))
      return;
    std::string_view what = scanner.takeUntil("\n");
    std::string_view source = text.substr(what.data() + what.size() - text.data());
    remarks_[*number] = {std::string(text.substr(0, mark)), std::string(what),
                         std::string(source.substr(0, source.find_last_not_of('\n') + 1))};
  }

  static std::string describe(const Remark &remark, const Array &value,
                              const Comparison &comparison) {
    return "The first value that differs:\n" + remark.location + remark.what + " (" +
           value.typeText() + ") " + comparison.summary + remark.source;
  }

  const Program &program_;
  std::string name_;
  size_t ownResults_;
  const std::vector<Array> &inputs_;
  const ToleranceFlags &tolerance_;
  std::map<size_t, Remark> remarks_;
};

} // namespace

OptionValues referenceOptions() {
  return {{"pipeline", "reference"}, {"schedule", ""},        {"device", "cpu"}, {"target", ""},
          {"checks", "true"},        {"time_passes", "false"}};
}

std::string locateMismatch(const Program &program, const rt_function &function,
                           const std::vector<Array> &inputs, const ToleranceFlags &tolerance) {
  Locator locator(program, function, inputs, tolerance);
  std::string why =
      "Each one agrees when it is returned. Does the function read memory that it never wrote?";
  // Returning a value keeps it from being fused away, which may hide the fault or break a schedule.
  // One value at a time disturbs the least.
  for (size_t step : {kBatchSize, size_t{1}}) {
    try {
      if (std::optional<std::string> report = locator.search(step))
        return *report;
    } catch (const Failure &failure) {
      if (step == 1)
        why = std::string("Returning one failed: ") + failure.what();
    }
  }
  return "No intermediate value was found to differ. " + why;
}

} // namespace rt::cli
