// Two views meet where a sum of strides times indices equals the distance between them. That is a
// bounded equation in integers, hard in general but quick for the views that slicing makes.
#include "engine/memory/view.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <vector>

namespace rt {
namespace {

/// `step` times any whole number from 0 to `most`.
struct Term {
  int64_t step;
  int64_t most;
};

/// In bytes, the largest step first.
std::vector<Term> termsOf(const View &view) {
  std::vector<Term> terms;
  for (size_t dim = 0; dim < view.sizes.size(); ++dim)
    if (view.sizes[dim] > 1)
      terms.push_back({std::abs(view.strides[dim]) * view.elementSize, view.sizes[dim] - 1});
  std::ranges::sort(terms, std::greater(), &Term::step);
  return terms;
}

class SumSearch {
public:
  explicit SumSearch(std::vector<Term> terms) {
    std::ranges::sort(terms, std::less(), &Term::step);
    for (Term term : terms)
      if (term.step != 0 && term.most != 0)
        add(term);
  }

  bool mayReach(int64_t sum) { return search(levels_.size(), sum); }

private:
  struct Level {
    Term term;
    int64_t reach;   // the largest sum of this term and the smaller ones
    int64_t divisor; // of all their sums
  };

  void add(Term term) {
    if (levels_.empty()) {
      levels_.push_back({term, term.step * term.most, term.step});
      return;
    }
    Level &last = levels_.back();
    int64_t reach = last.reach + term.step * term.most;
    int64_t ratio = term.step / last.term.step;
    if (term.step % last.term.step == 0 && ratio <= last.term.most + 1) {
      // The smaller term fills the gaps of the larger, so together they act as one.
      last.term.most += ratio * term.most;
      last.reach = reach;
    } else {
      levels_.push_back({term, reach, std::gcd(last.divisor, term.step)});
    }
  }

  bool search(size_t depth, int64_t sum) { // NOLINT(misc-no-recursion): one level a dimension
    if (depth == 0)
      return sum == 0;
    const Level &level = levels_[depth - 1];
    if (sum < 0 || sum > level.reach || sum % level.divisor != 0)
      return false;
    int64_t restReach = depth > 1 ? levels_[depth - 2].reach : 0;
    for (int64_t times = std::min(level.term.most, sum / level.term.step);
         times >= 0 && sum - times * level.term.step <= restReach; --times)
      if (--budget_ < 0 || search(depth - 1, sum - times * level.term.step))
        return true;
    return false;
  }

  std::vector<Level> levels_; // the smallest step first
  int64_t budget_ = 1 << 22;
};

} // namespace

bool overlap(const View &a, const View &b) {
  if (!spansMeet(a, b))
    return false;
  if (a.dense && b.dense)
    return true;
  // A byte counted up from the start of `a` is one counted down from the end of `b`.
  std::vector<Term> terms = termsOf(a);
  std::ranges::copy(termsOf(b), std::back_inserter(terms));
  terms.push_back({1, a.elementSize + b.elementSize - 2});
  return SumSearch(std::move(terms)).mayReach(static_cast<int64_t>(b.high - 1 - a.low));
}

bool overlapsItself(const View &view) {
  if (view.dense)
    return false;
  std::vector<Term> terms = termsOf(view);
  if (!terms.empty() && terms.back().step == 0)
    return true;
  // Two indices first differ in some dimension. The smaller steps, each taken forwards or
  // backwards, would have to undo that difference.
  int64_t reach = 0;
  for (size_t dim = terms.size(); dim-- > 0;) {
    Term term = terms[dim];
    if (term.step <= reach) {
      std::vector<Term> moves{{term.step, term.most - 1}};
      for (size_t rest = dim + 1; rest < terms.size(); ++rest)
        moves.push_back({terms[rest].step, 2 * terms[rest].most});
      if (SumSearch(std::move(moves)).mayReach(reach - term.step))
        return true;
    }
    reach += term.step * term.most;
  }
  return false;
}

} // namespace rt
