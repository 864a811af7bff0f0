// One message on its way, of any length and from or to any view.
#pragma once

#include "engine/memory/view.h"
#include "engine/mpi/library.h"

#include <memory>
#include <vector>

namespace rt::mpi {

/// A view that holds its own sizes and strides.
class Region {
public:
  Region(char *first, Extents sizes, Extents strides, int64_t elementSize);
  explicit Region(const View &view)
      : Region(view.first, view.sizes, {view.strides, view.sizes.size()}, view.elementSize) {}

  View view() const;

private:
  char *first_;
  std::vector<int64_t> sizes_;
  std::vector<int64_t> strides_;
  int64_t elementSize_;
};

/// Plain bytes as a view.
Region bytesAt(void *data, size_t size);

/// The elements of a view in row-major order with no gaps: the view's own memory, or a copy.
class Packed {
public:
  enum class Copy {
    IfStrided,
    /// For a message that may outlive the view.
    Always,
    /// If strided, and then without the elements.
    ToOverwrite,
  };

  Packed(const View &view, Copy copy);

  char *data() const { return data_; }
  uint64_t bytes() const { return bytes_; }
  /// Brings what was written into a copy back to the view.
  void unpack() const;

private:
  Region copyAsRegion() const;

  Region original_;
  std::unique_ptr<char[]> copy_;
  char *data_;
  uint64_t bytes_;
};

class Transfer {
public:
  struct Address {
    Handle communicator;
    int rank;
    int tag;
  };

  static Transfer send(const Library &mpi, std::shared_ptr<Packed> data, Address to);
  static Transfer receive(const Library &mpi, std::shared_ptr<Packed> data, Address from);

  /// Whether it is over. A receive then unpacks what came.
  bool test();
  void wait();
  /// Gives up on it without waiting. Its data must be a copy, which lives on while MPI may use it.
  void abandon() &&;

private:
  Transfer(const Library &mpi, std::shared_ptr<Packed> data, bool receives, Address peer);

  const Library *mpi_;
  std::shared_ptr<Packed> data_;
  bool receives_;
  bool isOver_ = false;
  Handle request_ = 0;
};

/// Paces a loop that polls, so that a rank that waits leaves its core to one that works.
class Patience {
public:
  /// Sleeping would slow a long message, which moves only while both ends poll.
  explicit Patience(bool maySleep) : maySleep_(maySleep) {}
  void pause();

private:
  bool maySleep_;
  int64_t polls_ = 0;
};

} // namespace rt::mpi
