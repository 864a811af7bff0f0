// A test GPU's queue. It runs a step only when something needs it, so missing order shows.
#pragma once

#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <utility>

namespace rt::test_gpus {

class DeferredQueue {
public:
  bool isIdle() const { return steps_.empty(); }
  void add(std::function<void()> step) { steps_.push_back(std::move(step)); }

  void runOne() {
    std::function<void()> step = std::move(steps_.front());
    steps_.pop_front();
    try {
      step();
    } catch (...) {
      failure_ = failure_ ? failure_ : std::current_exception();
    }
  }

  /// Runs all steps, and throws the first failure that nothing has taken yet.
  void finish() {
    while (!isIdle())
      runOne();
    if (failure_)
      std::rethrow_exception(takeFailure());
  }

  std::exception_ptr takeFailure() { return std::exchange(failure_, nullptr); }

private:
  std::deque<std::function<void()>> steps_;
  std::exception_ptr failure_;
};

/// One recording of an event.
struct Mark {
  /// `clock` is read when the queue gets there.
  static std::shared_ptr<Mark> place(const std::shared_ptr<DeferredQueue> &queue,
                                     const std::function<int64_t()> &clock) {
    auto mark = std::make_shared<Mark>();
    mark->queue = queue;
    queue->add([mark, clock] {
      mark->time = clock();
      mark->failure = std::exchange(mark->queue, nullptr)->takeFailure();
    });
    return mark;
  }

  bool isReached() const { return !queue; }

  void reach() {
    while (std::shared_ptr<DeferredQueue> ahead = queue)
      ahead->runOne();
  }

  /// Throws the failure of the work before it.
  void wait() {
    reach();
    if (failure)
      std::rethrow_exception(failure);
  }

  /// Each poll that says no runs one step, and a patient caller gets the rest at once.
  bool poll() {
    if (std::shared_ptr<DeferredQueue> ahead = queue) {
      ++polls < 32 ? ahead->runOne() : reach();
      return false;
    }
    wait();
    return true;
  }

  std::shared_ptr<DeferredQueue> queue;
  int polls = 0;
  int64_t time = 0;
  std::exception_ptr failure;
};

} // namespace rt::test_gpus
