#include "engine/mpi/library.h"

#include "artifact/mpi_calls.h"
#include "engine/threads/float_mode.h"
#include "engine/threads/per_process.h"
#include "support/launcher.h"
#include "support/text.h"

#include <algorithm>
#include <dlfcn.h>

namespace rt::mpi {
namespace {

// The error classes in the order of the mpi dialect's enum: MPI_SUCCESS, then from MPI_ERR_ACCESS
// to MPI_ERR_WIN by the alphabet. A few are missing from MPI before 4.1.
constexpr std::array<int8_t, 62> kMpichClasses{
    0,  20, 21, 12, 53, 22, 46, 1,  5,  23, 2,  11, 52, 24, -1, 27, 25, 26, 8,  28, 29,
    31, 30, 17, 16, 32, 48, 47, 33, 34, 36, 37, 35, 9,  15, 18, 38, 76, 39, 6,  40, 19,
    56, 49, 58, 55, 57, 50, 7,  41, 75, 51, 42, 4,  10, 14, 3,  13, 43, 44, 77, 45};
constexpr std::array<int8_t, 62> kOpenMpiClasses{
    0,  20, 21, 13, 22, 23, 24, 1,  5,  25, 2,  12, 26, 27, -1, 30, 28, 29, 9,  34, 31,
    32, 33, 18, 17, 35, 36, 37, 38, 39, 41, 42, 40, 10, 16, 19, 43, -1, 44, 6,  45, 7,
    69, 46, 70, 68, 71, 47, 8,  48, -1, 49, 50, 4,  11, 15, 3,  14, 51, 52, -1, 53};

} // namespace

const Library &Library::get(const std::string &choice) {
  static std::mutex opening;
  static Library *library = nullptr; // never destroyed: MPI may call back into it until the end
  {
    std::lock_guard lock(opening);
    if (!library) {
      std::unique_ptr<Library> opened(new Library(findLibrary(choice)));
      checkChoice(opened->found_, choice);
      opened->start();
      library = opened.release();
    }
  }
  checkChoice(library->found_, choice);
  if (library->forkGeneration_ != forkGeneration)
    throw Error(RT_ERROR_MPI, "MPI cannot be used in a process that was forked from a rank");
  if (library->hasEnded())
    throw Error(RT_ERROR_MPI, "MPI cannot be used after MPI_Finalize");
  library->checkThread();
  if (library->startedByUs_)
    library->checkLauncher();
  return *library;
}

void Library::start() {
  forkGeneration_ = forkGeneration;
  if (hasEnded())
    return;
  int started = 0;
  int level = 0;
  initialized_(&started);
  if (started) {
    queryThread_(&level);
  } else {
    DefaultFloatMode restored;
    initThread_(nullptr, nullptr, static_cast<int>(ThreadLevel::Multiple), &level);
    startedByUs_ = true;
    // MPI_Finalize waits for all ranks. Without it, a rank that fails makes the launcher end the
    // job.
    on_exit(
        [](int status, void *self) {
          const auto &library = *static_cast<const Library *>(self);
          if (status == 0 && library.forkGeneration_ == forkGeneration && !library.hasEnded())
            library.finalize_.attempt();
        },
        this);
  }
  threadLevel_ = static_cast<ThreadLevel>(level);
}

/// Under another MPI's launcher each process would take itself for the only rank.
void Library::checkLauncher() const {
  int size = 0;
  commSize(world, &size);
  if (size == 1 && launchedRanks() > 1)
    throw Error(RT_ERROR_MPI, "the launcher started " + std::to_string(launchedRanks()) +
                                  " ranks, but the MPI in " + quote(found_.path) +
                                  " sees one: use that MPI's own mpirun, or set mpi_library");
}

void Library::checkThread() const {
  int isMain = 1;
  if (threadLevel_ < ThreadLevel::Serialized)
    isThreadMain_.attempt(&isMain);
  if (!isMain)
    throw Error(RT_ERROR_MPI, "only the thread that started MPI may use it: for others, start it "
                              "with MPI_THREAD_SERIALIZED or MPI_THREAD_MULTIPLE");
}

bool Library::hasEnded() const {
  int ended = 0;
  finalized_.attempt(&ended);
  return ended != 0;
}

void *Library::symbol(const char *name) const {
  if (void *address = dlsym(found_.handle, name))
    return address;
  throw Error(RT_ERROR_UNAVAILABLE, "the MPI in " + quote(found_.path) + " has no " + name +
                                        ": install one that implements MPI 3.0 or later");
}

Handle Library::constant(Handle inMpich, const char *inOpenMpi) const {
  return isMpich() ? inMpich : reinterpret_cast<Handle>(symbol(inOpenMpi));
}

Handle Library::fromFortran(int64_t communicator) const {
  if (isMpich())
    return static_cast<uint32_t>(communicator);
  return reinterpret_cast<Handle (*)(int)>(commF2c_)(static_cast<int>(communicator));
}

int64_t Library::toFortran(Handle communicator) const {
  if (isMpich())
    return static_cast<int32_t>(communicator);
  return reinterpret_cast<int (*)(Handle)>(commC2f_)(communicator);
}

int Library::peer(int64_t rank) const {
  if (isMpich() || (rank != abi::kNoRank && rank != abi::kAnyRank))
    return static_cast<int>(rank);
  return rank == abi::kNoRank ? -2 : -1;
}

int Library::errorClass(int64_t dialectClass) const {
  const auto &classes = isMpich() ? kMpichClasses : kOpenMpiClasses;
  return static_cast<size_t>(dialectClass) < classes.size() ? classes[dialectClass] : -1;
}

void Library::fail(const char *function, int status) const {
  std::array<char, 4096> buffer{};
  int length = 0;
  errorString_.attempt(status, buffer.data(), &length);
  std::string text = buffer.data();
  std::ranges::replace(text, '\n', ' ');
  throw MpiError(status, std::string(function) + " failed: " + text);
}

} // namespace rt::mpi
