// What the ops of the shard dialect, and partitioned functions, are made of.
#include "engine/mpi/call_table.h"
#include "engine/mpi/move.h"
#include "engine/mpi/reduce.h"
#include "support/element_type.h"

#include <algorithm>
#include <numeric>

namespace rt::mpi {
namespace {

Words wordsOf(Buffer list) {
  const View view = viewOf(*list, sizeof(int64_t));
  Words words(view.count);
  for (int64_t i = 0; i < view.count; ++i)
    words[i] = reinterpret_cast<const int64_t *>(view.first)[i * view.strides[0]];
  return words;
}

Mailbox &mailboxOf(Session &session) {
  const Frame &frame = *threadState().frame;
  if (!session.mailbox || &frame != &frame.call.frame)
    throw Error(RT_ERROR_CHECK, "the ranks of a grid cannot communicate inside a parallel loop");
  return *session.mailbox;
}

Group groupOf(const Session &session, Buffer description) {
  const Words axes = wordsOf(description);
  Group group{{session.rank}, 0};
  for (size_t i = 0; i + 1 < axes.size(); i += 2) {
    const int64_t size = axes[i], stride = axes[i + 1], index = session.rank / stride % size;
    std::vector<int> ranks;
    for (int rank : group.ranks)
      for (int64_t other = 0; other < size; ++other)
        ranks.push_back(static_cast<int>(rank + (other - index) * stride));
    group = {std::move(ranks), static_cast<size_t>(group.me * size + index)};
  }
  return group;
}

/// Factors that are as even as a greedy choice makes them, the largest first.
Words factorize(int64_t number, size_t count) {
  Words primes;
  for (int64_t prime = 2; number > 1; ++prime)
    for (; number % prime == 0; number /= prime)
      primes.push_back(prime);
  Words factors(count, 1);
  for (; !primes.empty(); primes.pop_back())
    *std::ranges::min_element(factors) *= primes.back();
  std::ranges::sort(factors, std::greater());
  return factors;
}

int64_t axis(Session &session, Buffer declared, int64_t axis) {
  const Words shape = wordsOf(declared);
  const auto isOpen = [](int64_t size) { return size < 0; };
  const auto open = static_cast<size_t>(std::ranges::count_if(shape, isOpen));
  int64_t fixed = 1;
  bool fits = true;
  std::string text;
  for (int64_t size : shape) {
    fits &= isOpen(size) || (size > 0 && !__builtin_mul_overflow(fixed, size, &fixed));
    text += (text.empty() ? "" : "x") + (isOpen(size) ? "?" : std::to_string(size));
  }
  if (!fits || (open == 0 ? session.size != fixed : session.size % fixed != 0))
    throw Error(RT_ERROR_INVALID_ARGUMENT,
                "a grid of shape " + text + " does not fit the communicator's " +
                    std::to_string(session.size) + (session.size == 1 ? " rank" : " ranks") +
                    (fits ? ": start it with mpirun -n " + std::to_string(fixed) : "") +
                    (fits && open != 0 ? ", or a multiple" : ""));
  if (!isOpen(shape.at(axis)))
    return shape[axis];
  return factorize(session.size / fixed,
                   open)[std::count_if(shape.begin(), shape.begin() + axis, isOpen)];
}

template <bool OnlyEarlier>
int64_t sum(Session &session, Buffer description, int64_t value) {
  const Group group = groupOf(session, description);
  const std::vector<Words> notes =
      mailboxOf(session).meet(group, {static_cast<int64_t>(Collective::Sum), value}, 1);
  return std::accumulate(notes.begin(), OnlyEarlier ? notes.begin() + group.me : notes.end(),
                         int64_t{0}, [](int64_t sum, const Words &note) { return sum + note[1]; });
}

void reduce(Session &session, Buffer description, Buffer input, Buffer output, int64_t type,
            abi::Reduction reduction) {
  Mailbox &mailbox = mailboxOf(session);
  const Group group = groupOf(session, description);
  const auto width = static_cast<int64_t>(elementSize(type));
  const View from = viewOf(*input, width);
  Words note{static_cast<int64_t>(Collective::Reduce), type, static_cast<int64_t>(reduction)};
  const size_t common = note.size();
  note.insert(note.end(), from.sizes.begin(), from.sizes.end());
  const std::vector<Words> notes = mailbox.meet(group, note, common);
  for (size_t member = 0; member < notes.size(); ++member)
    if (notes[member] != note)
      throw Error(RT_ERROR_CHECK, "a reduction needs the same shape on all ranks, but rank " +
                                      std::to_string(session.rank) + " has " +
                                      describeShape(from.sizes) + " and rank " +
                                      std::to_string(group.ranks[member]) + " has " +
                                      describeShape(Extents(notes[member]).subspan(common)));
  allReduce(session.mpi, mailbox.communicatorOf(group), from, viewOf(*output, width),
            static_cast<rt_element_type>(type), reduction);
}

void moveBoxes(Session &session, Buffer group, Buffer from, Buffer fromOffsets, Buffer to,
               Buffer toOffsets, int64_t width, int64_t offers, int64_t wants, abi::Cover cover) {
  move(session.mpi, mailboxOf(session), groupOf(session, group),
       {viewOf(*from, width), wordsOf(fromOffsets), offers != 0},
       {viewOf(*to, width), wordsOf(toOffsets), wants != 0}, cover);
}

void send(Session &session, Buffer group, Buffer data, int64_t width, int64_t member) {
  if (member != abi::kNoRank)
    mailboxOf(session).sendParcel(groupOf(session, group).ranks.at(member), viewOf(*data, width));
}

void receive(Session &session, Buffer description, Buffer otherwise, Buffer output, int64_t width,
             int64_t member) {
  const View to = viewOf(*output, width);
  if (member == abi::kNoRank) {
    if (const View from = viewOf(*otherwise, width); !isSameView(from, to))
      copyElements(from, to);
    return;
  }
  const Group group = groupOf(session, description);
  mailboxOf(session).receiveParcel(
      member == abi::kAnyRank ? group.ranks : std::vector{group.ranks.at(member)}, to);
}

} // namespace

const CallTable &gridCalls() {
  static const auto *const table = new CallTable{
      {"axis", guarded<axis>()},         {"total", guarded<&sum<false>>()},
      {"before", guarded<&sum<true>>()}, {"reduce", guarded<reduce>()},
      {"move", guarded<moveBoxes>()},    {"send", guarded<send>()},
      {"recv", guarded<receive>()},
  };
  return *table;
}

} // namespace rt::mpi
