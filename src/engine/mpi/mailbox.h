// How the ranks of a grid stay in step, and learn of each other's failures.
//
// Before a collective moves data, each member sends the others a note of what it is about to do.
// When a call ends, each rank sends all others a last note, with its failure if it has one. A rank
// that waits for a peer therefore gets either the note that it expects or the reason why that will
// never come. Every note is read before the call returns, so the next call starts clean.
#pragma once

#include "engine/mpi/transfer.h"

#include <deque>
#include <map>
#include <optional>

namespace rt::mpi {

using Words = std::vector<int64_t>;

/// Some ranks, this one among them.
struct Group {
  std::vector<int> ranks;
  size_t me = 0;
};

/// The first failure of a call, and the rank where it happened.
class RankFailure : public Error {
public:
  RankFailure(int rank, const Error &cause)
      : Error(cause.code(), "rank " + std::to_string(rank) + " failed: " + cause.what()),
        rank(rank), cause(cause) {}
  int rank;
  Error cause;
};

class Mailbox {
public:
  /// The one that is attached to the host's communicator, and is freed with it.
  static Mailbox &of(const Library &mpi, Handle communicator);

  /// Starts a call. Calls from several threads take turns.
  [[nodiscard]] std::unique_lock<std::mutex> open();
  /// Ends it, once all ranks have. Returns the failure of another rank, if there is one.
  std::optional<RankFailure> close(const Error *ownFailure);

  /// Gives each member all members' `words`. The first `common` of them must be the same for all.
  std::vector<Words> meet(const Group &group, const Words &words, size_t common);
  /// Where the data of a collective goes, after its meeting.
  Transfer::Address addressOf(int rank) const { return {communicator_, rank, kDataTag}; }
  /// For MPI's own collectives, after a meeting. It is made once.
  Handle communicatorOf(const Group &group);

  /// Returns at once.
  void sendParcel(int rank, const View &data);
  /// Takes the next parcel from any of `ranks`.
  void receiveParcel(const std::vector<int> &ranks, const View &data);

private:
  enum Tag { kNoteTag, kDataTag, kParcelTag, kGroupTag };
  enum Kind : int64_t { kMeeting, kParcel, kLast };

  struct Peer {
    std::deque<Words> meetings;
    std::deque<Words> parcels; // an element's size, then the shape
    bool hasEnded = false;
    std::optional<RankFailure> failure;
  };

  Mailbox(const Library &mpi, Handle hosts) : mpi_(mpi), hosts_(hosts) {}
  ~Mailbox();

  void post(const std::vector<int> &ranks, Kind kind, Words words);
  void post(int rank, Tag tag, std::shared_ptr<Packed> data);
  bool readNote(int rank);
  void file(int rank, Kind kind, Words words);
  /// Waits until one of `ranks` has a note in `queue`, and gives that rank.
  int await(std::span<const int> ranks, std::deque<Words> Peer::*queue);
  void discardParcel(int rank, const Words &note);

  const Library &mpi_;
  Handle hosts_;
  /// A duplicate, so that our messages never meet the host's.
  Handle communicator_ = 0;
  int rank_ = 0;
  std::map<std::vector<int>, Handle> subgroups_;

  std::mutex turn_;
  std::vector<Peer> peers_;
  std::deque<Transfer> outbox_;
  /// What made this rank give up, if it was another's failure.
  std::optional<RankFailure> learned_;
};

/// "2x3", or "a scalar".
std::string describeShape(Extents sizes);

} // namespace rt::mpi
