#include "compiler/driver/step_timer.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace rt {

void StepTimer::start(llvm::StringRef name) {
  std::list<Row> &siblings = running_.empty() ? rows_ : running_.back().row->children;
  auto row = llvm::find_if(siblings, [&](const Row &sibling) { return sibling.name == name; });
  if (row == siblings.end())
    row = siblings.insert(row, Row{name.str(), {}, {}});
  running_.push_back({&*row, Clock::now()});
}

void StepTimer::stop() {
  running_.back().row->time += Clock::now() - running_.back().since;
  running_.pop_back();
}

std::string StepTimer::report() const {
  std::string text = "time of each pass:";
  for (const Row &row : rows_)
    print(row, 0, text);
  print(Row{"total", Clock::now() - created_, {}}, 0, text);
  return text;
}

void StepTimer::print(const Row &row, unsigned depth, std::string &text) {
  double milliseconds = std::chrono::duration<double, std::milli>(row.time).count();
  text += llvm::formatv("\n{0,10:F1} ms  {1}{2}", milliseconds, std::string(size_t{2} * depth, ' '),
                        row.name);
  for (const Row &child : row.children)
    print(child, depth + 1, text);
}

} // namespace rt
