// Shares the first loop among threads. Each output belongs to one task, so results do not depend on
// how many there are. A few rows may hold most entries, so tasks are cut by entries, not by rows.
#include "compiler/sparse/walker.h"

using namespace mlir;

namespace rt::sparse {
namespace {

/// Steps of the innermost loop that pay for waking a thread.
constexpr int64_t kStepsPerTask = 8192;
constexpr int64_t kTasksPerThread = 16;
/// A call can be stopped only between tasks.
constexpr int64_t kMostStepsPerTask = int64_t{1} << 22;
/// An entry that meets a row of another pattern.
constexpr int64_t kStepsPerProduct = 8;

} // namespace

/// How many positions of the pattern's last level lie under those of its first before `position`.
Index Walker::entriesBefore(unsigned pattern, const Index &position) {
  Index entries = position;
  for (const Level &level : ArrayRef(levels_[pattern]).drop_front()) {
    if (level.format.format == RT_LEVEL_LOOSE_COMPRESSED)
      break;
    if (level.format.format == RT_LEVEL_COMPRESSED)
      entries = loadIndex(emit_, level.positions + entries);
    else if (level.format.format != RT_LEVEL_SINGLETON)
      entries = entries * (hasCoordinates(level.format) ? level.format.kept : extents_[level.loop]);
  }
  return entries;
}

void Walker::forEachTask(int64_t mostTasks,
                         function_ref<void(const Index &, const Index &, const Site &)> run) {
  Site root{SmallVector<Index>(plan_.loops.size()), SmallVector<Cursor, 2>(levels_.size()),
            plan_.everything()};
  Index entries = 0;
  for (ArrayRef<Level> levels : levels_)
    entries = entries + levels.back().count;
  if (emit_.settings.reference || plan_.order.empty() ||
      !plan_.loops[plan_.order.front()].indexesOutput)
    return run(0, entries, root);

  unsigned first = plan_.order.front();
  auto lead =
      llvm::find_if(levels_, [&](ArrayRef<Level> levels) { return levels.front().loop == first; });
  bool hasRows = lead == levels_.end() || !hasCoordinates(lead->front().format);
  Index steps = hasRows ? entries + extents_[first] : entries;
  for (unsigned loop : ArrayRef(plan_.order).drop_front())
    if (plan_.isFree(loop))
      steps = steps * ceilDiv(extents_[loop], plan_.laneLoop == loop ? plan_.width : 1);
  if (levels_.size() > 1 && plan_.reduces)
    steps = steps * kStepsPerProduct;
  Index shared = min(steps / kStepsPerTask, (emit_.threadCount() - 1) * kTasksPerThread);
  Index tasks = max(min(max(shared, steps / kMostStepsPerTask), mostTasks), 1);

  auto startOf = [&](const Index &task) -> Index {
    if (lead == levels_.end())
      return extents_[first] * task / tasks;
    Span span = hasRows ? Span{0, extents_[first]} : childrenOf(lead->front(), {});
    auto weightOf = [&](const Index &position) {
      return entriesBefore(lead - levels_.begin(), position) + position;
    };
    Index wanted = weightOf(span.end) * task / tasks;
    Index position = partitionPoint(emit_, span.begin, span.end, [&](const Index &middle) {
      return isLess(emit_, weightOf(middle), wanted);
    });
    if (hasRows)
      return position;
    Variable coordinate(emit_, extents_[first]);
    when(emit_, isLess(emit_, position, span.end),
         [&] { coordinate.set(coordinateAt(lead->front(), position)); });
    return choose(emit_, isLess(emit_, 0, task), coordinate.index(), 0);
  };
  emit_.parallelLoop(tasks, [&](const Index &task) {
    share_ = Span{startOf(task), startOf(task + 1)};
    run(task, entries / tasks, root);
  });
  share_.reset();
}

} // namespace rt::sparse
