#include "engine/mpi/move.h"

#include <algorithm>
#include <cstring>

namespace rt::mpi {
namespace {

struct Box {
  Words begin;
  Words end;
  bool exists = true;

  int64_t volume() const {
    int64_t count = exists ? 1 : 0;
    for (size_t dim = 0; dim < begin.size(); ++dim)
      count *= std::max<int64_t>(end[dim] - begin[dim], 0);
    return count;
  }

  Words sizes() const {
    Words sizes(begin.size());
    std::ranges::transform(end, begin, sizes.begin(), std::minus());
    return sizes;
  }

  auto operator<=>(const Box &) const = default;
};

Box intersect(Box box, const Box &other) {
  box.exists &= other.exists;
  for (size_t dim = 0; dim < box.begin.size(); ++dim) {
    box.begin[dim] = std::max(box.begin[dim], other.begin[dim]);
    box.end[dim] = std::min(box.end[dim], other.end[dim]);
  }
  return box;
}

/// The smallest box around all that exist.
Box hullOf(const std::vector<Box> &boxes) {
  Box hull = boxes.front();
  for (const Box &box : boxes) {
    if (!hull.exists)
      hull = box;
    for (size_t dim = 0; box.exists && dim < box.begin.size(); ++dim) {
      hull.begin[dim] = std::min(hull.begin[dim], box.begin[dim]);
      hull.end[dim] = std::max(hull.end[dim], box.end[dim]);
    }
  }
  return hull;
}

void append(Words &words, const Placed &placed) {
  words.push_back(placed.takesPart);
  words.insert(words.end(), placed.offsets.begin(), placed.offsets.end());
  for (size_t dim = 0; dim < placed.offsets.size(); ++dim)
    words.push_back(placed.offsets[dim] + placed.view.sizes[dim]);
}

Box readBox(Words::const_iterator &next, size_t rank) {
  Box box{{next + 1, next + 1 + rank}, {next + 1 + rank, next + 1 + 2 * rank}, *next != 0};
  next += 1 + 2 * rank;
  return box;
}

Region partOf(const Placed &placed, const Box &box) {
  const View &view = placed.view;
  char *first = view.first;
  for (size_t dim = 0; dim < box.begin.size(); ++dim)
    first += (box.begin[dim] - placed.offsets[dim]) * view.strides[dim] * view.elementSize;
  return {first, box.sizes(), {view.strides, view.sizes.size()}, view.elementSize};
}

/// Who offers and wants what. All members work out the same plan.
class Plan {
public:
  Plan(const std::vector<Words> &notes, size_t common, size_t rank) {
    for (const Words &note : notes) {
      auto next = note.begin() + common;
      offered.push_back(readBox(next, rank));
      wanted.push_back(readBox(next, rank));
      std::vector<size_t> &twins = holders[offered.back()];
      placeAmongTwins_.push_back(twins.size());
      twins.push_back(offered.size() - 1);
    }
  }

  /// Which of the members that offer one box sends it to `receiver`. It is the receiver itself if
  /// that has the box, and the load is spread.
  size_t supplier(const std::vector<size_t> &twins, size_t receiver) const {
    return twins[placeAmongTwins_[receiver] % twins.size()];
  }

  bool isCovered(const Box &box) const {
    int64_t covered = 0;
    for (const auto &[offer, twins] : holders)
      covered += intersect(offer, box).volume();
    return covered == box.volume();
  }

  std::vector<Box> offered;
  std::vector<Box> wanted;
  std::map<Box, std::vector<size_t>> holders;

private:
  std::vector<size_t> placeAmongTwins_;
};

[[noreturn]] void refuseShapes(const Plan &plan, const Group &group) {
  constexpr size_t kMostListed = 8;
  std::string shapes;
  for (size_t member = 0; member < std::min(group.ranks.size(), kMostListed); ++member)
    shapes += (member == 0 ? "rank " : ", rank ") + std::to_string(group.ranks[member]) + " has " +
              describeShape(plan.offered[member].sizes());
  throw Error(RT_ERROR_CHECK, "the ranks' parts of a tensor do not fit together: " + shapes +
                                  (group.ranks.size() > kMostListed ? ", ..." : ""));
}

} // namespace

void move(const Library &mpi, Mailbox &mailbox, const Group &group, const Placed &from,
          const Placed &to, abi::Cover cover) {
  Words note{static_cast<int64_t>(Collective::Move), from.view.elementSize};
  const size_t common = note.size();
  append(note, from);
  append(note, to);
  const Plan plan(mailbox.meet(group, note, common), common, from.offsets.size());
  if (cover == abi::Cover::Exact && hullOf(plan.offered) != hullOf(plan.wanted))
    refuseShapes(plan, group);
  const Box &wanted = plan.wanted[group.me];
  const bool isCovered = plan.isCovered(wanted);
  if ((!isCovered || !to.takesPart) && to.view.count != 0)
    std::memset(to.view.first, 0, to.view.bytes());

  // All memory is allocated before any message starts, so that none is left with a dead buffer.
  std::vector<std::pair<size_t, std::shared_ptr<Packed>>> incoming, outgoing;
  for (const auto &[offer, twins] : plan.holders) {
    const Box piece = intersect(offer, wanted);
    const size_t supplier = plan.supplier(twins, group.me);
    if (piece.volume() != 0 && supplier != group.me)
      incoming.emplace_back(
          supplier, std::make_shared<Packed>(partOf(to, piece).view(), Packed::Copy::ToOverwrite));
  }
  const Box &offered = plan.offered[group.me];
  const std::vector<size_t> &twins = plan.holders.at(offered);
  std::map<Box, std::shared_ptr<Packed>> packed;
  for (size_t step = 1; step < group.ranks.size(); ++step) {
    const size_t receiver = (group.me + step) % group.ranks.size();
    const Box piece = intersect(offered, plan.wanted[receiver]);
    if (piece.volume() == 0 || plan.supplier(twins, receiver) != group.me)
      continue;
    std::shared_ptr<Packed> &data = packed[piece];
    if (!data)
      data = std::make_shared<Packed>(partOf(from, piece).view(), Packed::Copy::IfStrided);
    outgoing.emplace_back(receiver, data);
  }

  std::vector<Transfer> transfers;
  transfers.reserve(incoming.size() + outgoing.size());
  for (const auto &[member, data] : incoming)
    transfers.push_back(Transfer::receive(mpi, data, mailbox.addressOf(group.ranks[member])));
  for (const auto &[member, data] : outgoing)
    transfers.push_back(Transfer::send(mpi, data, mailbox.addressOf(group.ranks[member])));
  if (const Box own = intersect(offered, wanted); own.volume() != 0)
    copyElements(partOf(from, own).view(), partOf(to, own).view());
  for (Transfer &transfer : transfers)
    transfer.wait();
  // Only now, since the others may not see it, and have counted on this rank.
  if (!isCovered && cover != abi::Cover::Padded)
    refuseShapes(plan, group);
}

} // namespace rt::mpi
