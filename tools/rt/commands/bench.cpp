// rt bench
#include "commands/commands.h"
#include "commands/timing.h"
#include "io/console.h"
#include "io/files.h"
#include "io/json.h"
#include "program/arguments.h"
#include "program/call.h"
#include "program/program.h"
#include "values/format.h"

#include <algorithm>
#include <array>

namespace rt::cli {
namespace {

constexpr size_t kFewestCalls = 3;
constexpr size_t kMostCalls = 1'000'000;

Timing timeCalls(Call &call, double seconds) {
  auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  std::vector<double> times;
  while (times.size() < kFewestCalls ||
         (times.size() < kMostCalls && std::chrono::steady_clock::now() < end))
    times.push_back(call.run().count());
  return Timing(std::move(times));
}

std::vector<rt_profile_entry> takeProfile(const rt_module &module) {
  std::vector<rt_profile_entry> entries;
  auto keep = [](void *kept, const rt_profile_entry *entry) {
    static_cast<std::vector<rt_profile_entry> *>(kept)->push_back(*entry);
  };
  throwIfError(rt_module_take_profile(&module, keep, &entries));
  return entries;
}

/// A profile's entry, as the mean over the function's calls.
struct Part {
  std::string name, location;
  double calls = 1, seconds = 0, flops = 0, bytes = 0;
};

/// The slowest first, and last what no timer saw.
std::vector<Part> timeParts(const rt_module &module, Call &call, double seconds) {
  call.run();
  if (takeProfile(module).empty())
    return {};
  Timing timing = timeCalls(call, seconds);
  auto count = static_cast<double>(timing.calls);
  double rest = timing.mean;
  std::vector<Part> parts;
  for (const rt_profile_entry &entry : takeProfile(module)) {
    parts.push_back({entry.name, entry.location, static_cast<double>(entry.calls) / count,
                     entry.seconds / count, entry.flops / count, entry.bytes / count});
    rest -= parts.back().seconds;
  }
  std::ranges::sort(parts, std::greater(), &Part::seconds);
  parts.push_back({.name = "other", .location = "", .seconds = std::max(rest, 0.0)});
  return parts;
}

void printTable(const std::vector<Part> &parts) {
  constexpr size_t kNumberColumns = 5;
  using Line = std::array<std::string, kNumberColumns + 2>;
  double total = 0;
  for (const Part &part : parts)
    total += part.seconds;
  std::vector<Line> lines{{"time", "share", "calls", "GFLOP/s", "GB/s", "what", "where"}};
  for (const Part &part : parts) {
    auto rate = [&](double work) {
      return work > 0 ? printed("%.1f", work / part.seconds / 1e9) : "";
    };
    lines.push_back({formatSeconds(part.seconds), printed("%.1f%%", 100 * part.seconds / total),
                     printed("%g", part.calls), rate(part.flops), rate(part.bytes), part.name,
                     part.location});
  }
  std::array<size_t, kNumberColumns + 2> widths{};
  for (const Line &line : lines)
    for (size_t i = 0; i < widths.size(); ++i)
      widths[i] = std::max(widths[i], line[i].size());
  for (const Line &line : lines) {
    std::string text;
    for (size_t i = 0; i < widths.size(); ++i) {
      std::string padding(widths[i] - line[i].size(), ' ');
      text += (i < kNumberColumns ? padding + line[i] : line[i] + padding) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1);
    printLine(&line == &lines.front() ? styled(Style::Heading, text) : text);
  }
}

std::string toJson(const rt_function &function, const Timing &timing,
                   const std::vector<Part> &parts) {
  std::vector<std::string> entries;
  entries.reserve(parts.size());
  for (const Part &part : parts)
    entries.push_back(json::object({{"name", json::text(part.name)},
                                    {"location", json::text(part.location)},
                                    {"calls", json::number(part.calls)},
                                    {"seconds", json::number(part.seconds)},
                                    {"flops", json::number(part.flops)},
                                    {"bytes", json::number(part.bytes)}}));
  json::Members report = timing.members();
  report.emplace(report.begin(), "function", json::text(rt_function_name(&function)));
  report.emplace_back("parts", json::array(entries));
  return json::object(report);
}

} // namespace

void benchFunction(const Invocation &invocation) {
  Program program(invocation);
  Handle<rt_module> module = program.build({}, printMessage);
  const rt_function &function = chooseFunction(*module, invocation.function);
  std::vector<Array> inputs = chooseInputs(invocation, function);
  Call whole(program.context(), function, inputs);
  explainingRandomInputs(invocation, [&] { whole.run(); });
  Timing timing = timeCalls(whole, invocation.seconds);

  // Timers cost time, so they are in a module of their own.
  Handle<rt_module> profiled =
      program.build({{"profile", "true"}, {"time_passes", "false"}}, [](std::string_view) {});
  Call byPart(program.context(), chooseFunction(*profiled, invocation.function), inputs);
  std::vector<Part> parts = timeParts(*profiled, byPart, invocation.seconds);

  if (!invocation.outputs.empty())
    writeFile(invocation.outputs.front(), toJson(function, timing, parts) + "\n");
  if (invocation.json)
    printJson(toJson(function, timing, parts));
  if (invocation.json || !invocation.outputs.empty())
    return;
  printLine("@" + std::string(rt_function_name(&function)) + ", " + timing.text());
  if (!parts.empty()) {
    printLine("");
    printTable(parts);
  } else if (program.isCompiled()) {
    printMessage("rt: note: a module shows its kernels only if it was compiled with --profile");
  }
}

} // namespace rt::cli
