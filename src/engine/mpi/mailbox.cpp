#include "engine/mpi/mailbox.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace rt::mpi {
namespace {

constexpr size_t kLongestMessage = 16 << 10;

Words encodeFailure(const RankFailure &failure) {
  const std::string_view text = std::string_view(failure.cause.what()).substr(0, kLongestMessage);
  Words words{failure.rank, failure.code()};
  words.resize(words.size() + text.size() / sizeof(int64_t) + 1);
  std::memcpy(words.data() + 2, text.data(), text.size());
  return words;
}

RankFailure decodeFailure(const Words &words) {
  return {static_cast<int>(words[0]),
          Error(static_cast<rt_code>(words[1]), reinterpret_cast<const char *>(words.data() + 2))};
}

} // namespace

std::string describeShape(Extents sizes) {
  std::string text;
  for (int64_t size : sizes)
    text += (text.empty() ? "" : "x") + std::to_string(size);
  return text.empty() ? "a scalar" : text;
}

Mailbox &Mailbox::of(const Library &mpi, Handle communicator) {
  static std::mutex attaching;
  std::lock_guard lock(attaching);
  static const int key = [&] {
    int created = 0;
    mpi.createKeyval(
        [](Handle, int, void *, void *, void *, int *isCopied) { return *isCopied = 0; },
        [](Handle, int, void *mailbox, void *) {
          delete static_cast<Mailbox *>(mailbox);
          return 0;
        },
        &created, nullptr);
    return created;
  }();
  Mailbox *mailbox = nullptr;
  int isAttached = 0;
  mpi.getAttr(communicator, key, static_cast<void *>(&mailbox), &isAttached);
  if (!isAttached)
    mpi.setAttr(communicator, key, mailbox = new Mailbox(mpi, communicator));
  return *mailbox;
}

Mailbox::~Mailbox() {
  if (communicator_ == 0 || mpi_.hasEnded())
    return;
  for (auto &[ranks, subgroup] : subgroups_)
    mpi_.commFree.attempt(&subgroup);
  mpi_.commFree.attempt(&communicator_);
}

std::unique_lock<std::mutex> Mailbox::open() {
  std::unique_lock turn(turn_);
  if (communicator_ == 0) {
    int isInter = 0;
    mpi_.commTestInter(hosts_, &isInter);
    if (isInter)
      throw Error(RT_ERROR_INVALID_ARGUMENT, "a grid cannot lie on an inter-communicator");
    Handle request = 0;
    Status status{};
    mpi_.commIdup(hosts_, &communicator_, &request);
    Patience patience(/*maySleep=*/true);
    for (int isDone = 0; !isDone; patience.pause())
      mpi_.test(&request, &isDone, &status);
    mpi_.setErrhandler(communicator_, mpi_.errorsReturn);
  }
  int size = 0;
  mpi_.commRank(communicator_, &rank_);
  mpi_.commSize(communicator_, &size);
  peers_.resize(size);
  for (Peer &peer : peers_) {
    peer.meetings.clear();
    peer.hasEnded = false;
    peer.failure.reset();
  }
  learned_.reset();
  return turn;
}

std::optional<RankFailure> Mailbox::close(const Error *ownFailure) {
  std::vector<int> everyone(peers_.size());
  std::iota(everyone.begin(), everyone.end(), 0);
  post(everyone, kLast,
       ownFailure ? encodeFailure(learned_.value_or(RankFailure(rank_, *ownFailure))) : Words());

  std::optional<RankFailure> failure = learned_;
  Patience patience(/*maySleep=*/true);
  for (int rank : everyone) {
    Peer &peer = peers_[rank];
    while (!peer.hasEnded)
      if (!readNote(rank))
        patience.pause();
    for (; !peer.parcels.empty(); peer.parcels.pop_front())
      discardParcel(rank, peer.parcels.front());
    if (!failure && !ownFailure)
      failure = peer.failure;
  }
  for (; !outbox_.empty(); outbox_.pop_front())
    outbox_.front().wait();
  return failure;
}

void Mailbox::post(const std::vector<int> &ranks, Kind kind, Words words) {
  if (std::ranges::count(ranks, rank_) > 0)
    file(rank_, kind, words);
  words.push_back(kind);
  const auto note = std::make_shared<Packed>(
      bytesAt(words.data(), words.size() * sizeof(int64_t)).view(), Packed::Copy::Always);
  for (int rank : ranks)
    if (rank != rank_)
      post(rank, kNoteTag, note);
}

void Mailbox::post(int rank, Tag tag, std::shared_ptr<Packed> data) {
  while (!outbox_.empty() && outbox_.front().test())
    outbox_.pop_front();
  outbox_.push_back(Transfer::send(mpi_, std::move(data), {communicator_, rank, tag}));
}

bool Mailbox::readNote(int rank) {
  int hasCome = 0;
  int bytes = 0;
  Status status{};
  mpi_.iprobe(rank, kNoteTag, communicator_, &hasCome, &status);
  if (!hasCome)
    return false;
  mpi_.getCount(&status, mpi_.byte, &bytes);
  Words words(bytes / sizeof(int64_t));
  auto room =
      std::make_shared<Packed>(bytesAt(words.data(), bytes).view(), Packed::Copy::IfStrided);
  Transfer::receive(mpi_, room, {communicator_, rank, kNoteTag}).wait();

  const auto kind = static_cast<Kind>(words.back());
  words.pop_back();
  file(rank, kind, std::move(words));
  return true;
}

void Mailbox::file(int rank, Kind kind, Words words) {
  Peer &peer = peers_[rank];
  peer.hasEnded = kind == kLast;
  if (!peer.hasEnded)
    (kind == kMeeting ? peer.meetings : peer.parcels).push_back(std::move(words));
  else if (!words.empty())
    peer.failure = decodeFailure(words);
}

int Mailbox::await(std::span<const int> ranks, std::deque<Words> Peer::*queue) {
  for (Patience patience(/*maySleep=*/true);; patience.pause()) {
    bool mayCome = false;
    for (int rank : ranks) {
      Peer &peer = peers_[rank];
      // What follows a peer's last note belongs to its next call.
      while ((peer.*queue).empty() && !peer.hasEnded && readNote(rank)) {
      }
      if (!(peer.*queue).empty())
        return rank;
      if (peer.failure) {
        learned_ = peer.failure;
        throw RankFailure(*learned_);
      }
      mayCome |= !peer.hasEnded && rank != rank_;
    }
    if (!mayCome)
      throw Error(RT_ERROR_MPI, "rank " + std::to_string(rank_) + " waits for rank " +
                                    std::to_string(ranks.front()) + ", which will never take part");
  }
}

std::vector<Words> Mailbox::meet(const Group &group, const Words &words, size_t common) {
  // A group is told from others by its first and last rank and its size.
  Words note{group.ranks.front(), group.ranks.back(), std::ssize(group.ranks)};
  const auto heading = std::ssize(note);
  note.insert(note.end(), words.begin(), words.end());
  post(group.ranks, kMeeting, note);

  std::vector<Words> all;
  for (const int &rank : group.ranks) {
    std::deque<Words> &meetings = peers_[await({&rank, 1}, &Peer::meetings)].meetings;
    const Words other = std::move(meetings.front());
    meetings.pop_front();
    if (other.size() != note.size() ||
        !std::equal(note.begin(), note.begin() + heading + common, other.begin()))
      throw Error(RT_ERROR_MPI, "rank " + std::to_string(rank_) + " and rank " +
                                    std::to_string(rank) +
                                    " are in different collectives: all ranks must call the same "
                                    "function, and reach its collectives in the same order");
    all.emplace_back(other.begin() + heading, other.end());
  }
  return all;
}

Handle Mailbox::communicatorOf(const Group &group) {
  if (group.ranks.size() == peers_.size())
    return communicator_;
  std::vector<int> ranks = group.ranks;
  std::ranges::sort(ranks);
  if (auto known = subgroups_.find(ranks); known != subgroups_.end())
    return known->second;
  // Unlike MPI_Comm_split, this involves only the members.
  Handle everyone = 0;
  Handle members = 0;
  Handle created = 0;
  mpi_.commGroup(communicator_, &everyone);
  mpi_.groupIncl(everyone, static_cast<int>(ranks.size()), ranks.data(), &members);
  mpi_.commCreateGroup(communicator_, members, kGroupTag, &created);
  mpi_.groupFree(&members);
  mpi_.groupFree(&everyone);
  mpi_.setErrhandler(created, mpi_.errorsReturn);
  return subgroups_[ranks] = created;
}

void Mailbox::sendParcel(int rank, const View &data) {
  auto copy = std::make_shared<Packed>(data, Packed::Copy::Always);
  Words note{data.elementSize};
  note.insert(note.end(), data.sizes.begin(), data.sizes.end());
  post({rank}, kParcel, std::move(note));
  post(rank, kParcelTag, std::move(copy));
}

void Mailbox::receiveParcel(const std::vector<int> &ranks, const View &data) {
  const int rank = await(ranks, &Peer::parcels);
  std::deque<Words> &parcels = peers_[rank].parcels;
  const Extents shape = Extents(parcels.front()).subspan(1);
  if (parcels.front().front() != data.elementSize || !std::ranges::equal(shape, data.sizes))
    throw Error(RT_ERROR_CHECK, "expected " + describeShape(data.sizes) + " elements of " +
                                    std::to_string(data.elementSize) + " bytes, but rank " +
                                    std::to_string(rank) + " sent " + describeShape(shape) +
                                    " of " + std::to_string(parcels.front().front()));
  auto room = std::make_shared<Packed>(data, Packed::Copy::ToOverwrite);
  parcels.pop_front();
  Transfer::receive(mpi_, room, {communicator_, rank, kParcelTag}).wait();
}

void Mailbox::discardParcel(int rank, const Words &note) {
  std::vector<char> bytes(std::reduce(note.begin(), note.end(), int64_t{1}, std::multiplies()));
  auto room =
      std::make_shared<Packed>(bytesAt(bytes.data(), bytes.size()).view(), Packed::Copy::IfStrided);
  Transfer::receive(mpi_, room, {communicator_, rank, kParcelTag}).wait();
}

} // namespace rt::mpi
