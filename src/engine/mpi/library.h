// The process's MPI, with the differences between the two ABIs hidden. It needs no MPI header.
#pragma once

#include "engine/mpi/discovery.h"
#include "support/error.h"

#include <array>
#include <cstdint>
#include <mutex>

namespace rt::mpi {

/// A communicator, datatype, request or the like: an int in MPICH, a pointer in Open MPI. Either is
/// passed in one register, and on our little-endian machines either can be stored into a zeroed
/// one.
using Handle = uintptr_t;

/// Room for the MPI_Status of either.
using Status = std::array<int64_t, 4>;

/// A failure that MPI itself reported.
class MpiError : public Error {
public:
  MpiError(int status, const std::string &message) : Error(RT_ERROR_MPI, message), status(status) {}
  int status;
};

class Library {
  template <typename... Parameters>
  class Function {
  public:
    Function(const Library &library, const char *name)
        : library_(library), name_(name),
          address_(reinterpret_cast<int (*)(Parameters...)>(library.symbol(name))) {}

    /// Throws an MpiError if it fails.
    void operator()(Parameters... arguments) const {
      library_.checkThread();
      if (int status = attempt(arguments...))
        library_.fail(name_, status);
    }

    /// For cleaning up.
    int attempt(Parameters... arguments) const noexcept {
      std::unique_lock turn(library_.turn_, std::defer_lock);
      if (library_.threadLevel_ == ThreadLevel::Serialized)
        turn.lock();
      return address_(arguments...);
    }

  private:
    const Library &library_;
    const char *name_;
    int (*address_)(Parameters...);
  };

  enum class ThreadLevel { Single, Funneled, Serialized, Multiple };

  FoundLibrary found_;
  ThreadLevel threadLevel_ = ThreadLevel::Multiple;
  mutable std::recursive_mutex turn_;

public:
  /// Opens MPI on first use, and starts it unless the host has. Throws an Error if this thread
  /// cannot use it now.
  static const Library &get(const std::string &choice);

  bool isMpich() const { return found_.family == Family::Mpich; }
  bool hasEnded() const;
  /// A predefined handle: its value in MPICH, and the object that it points at in Open MPI.
  Handle constant(Handle inMpich, const char *inOpenMpi) const;

  /// A Fortran handle is an integer under both ABIs.
  Handle fromFortran(int64_t communicator) const;
  int64_t toFortran(Handle communicator) const;
  /// Turns abi::kNoRank and abi::kAnyRank into this MPI's own.
  int peer(int64_t rank) const;
  /// This MPI's number for an error class of the mpi dialect; -1 if it has none.
  int errorClass(int64_t dialectClass) const;

  using CopyAttribute = int (*)(Handle, int, void *, void *, void *, int *);
  using DeleteAttribute = int (*)(Handle, int, void *, void *);
  using Combine = void (*)(void *, void *, int *, void *);

  const Handle world = constant(0x44000000, "ompi_mpi_comm_world");
  const Handle self = constant(0x44000001, "ompi_mpi_comm_self");
  const Handle noCommunicator = constant(0x04000000, "ompi_mpi_comm_null");
  const Handle byte = constant(0x4c00010d, "ompi_mpi_byte");
  const Handle errorsReturn = constant(0x54000001, "ompi_mpi_errors_return");
  void *const inPlace = reinterpret_cast<void *>(isMpich() ? intptr_t{-1} : 1);

  // clang-format off
  Function<Handle, int *> commRank{*this, "MPI_Comm_rank"};
  Function<Handle, int *> commSize{*this, "MPI_Comm_size"};
  Function<Handle, int *> commTestInter{*this, "MPI_Comm_test_inter"};
  Function<Handle, int, int, Handle *> commSplit{*this, "MPI_Comm_split"};
  Function<Handle, Handle *, Handle *> commIdup{*this, "MPI_Comm_idup"};
  Function<Handle *> commFree{*this, "MPI_Comm_free"};
  Function<Handle, Handle *> commGroup{*this, "MPI_Comm_group"};
  Function<Handle, Handle, int, Handle *> commCreateGroup{*this, "MPI_Comm_create_group"};
  Function<Handle, int, const int *, Handle *> groupIncl{*this, "MPI_Group_incl"};
  Function<Handle *> groupFree{*this, "MPI_Group_free"};
  Function<Handle, Handle *> getErrhandler{*this, "MPI_Comm_get_errhandler"};
  Function<Handle, Handle> setErrhandler{*this, "MPI_Comm_set_errhandler"};
  Function<Handle *> errhandlerFree{*this, "MPI_Errhandler_free"};
  Function<int, int *> errorClassOf{*this, "MPI_Error_class"};
  Function<CopyAttribute, DeleteAttribute, int *, void *> createKeyval{*this, "MPI_Comm_create_keyval"};
  Function<Handle, int, void *, int *> getAttr{*this, "MPI_Comm_get_attr"};
  Function<Handle, int, void *> setAttr{*this, "MPI_Comm_set_attr"};
  Function<int, Handle, Handle *> typeContiguous{*this, "MPI_Type_contiguous"};
  Function<int, const int *, const intptr_t *, const void *, Handle *> typeCreateStruct{*this, "MPI_Type_create_struct"};
  Function<Handle *> typeCommit{*this, "MPI_Type_commit"};
  Function<Handle *> typeFree{*this, "MPI_Type_free"};
  Function<Combine, int, Handle *> opCreate{*this, "MPI_Op_create"};
  Function<Handle *> opFree{*this, "MPI_Op_free"};
  Function<const void *, int, Handle, int, int, Handle, Handle *> isend{*this, "MPI_Isend"};
  Function<void *, int, Handle, int, int, Handle, Handle *> irecv{*this, "MPI_Irecv"};
  Function<int, int, Handle, int *, Status *> iprobe{*this, "MPI_Iprobe"};
  Function<const Status *, Handle, int *> getCount{*this, "MPI_Get_count"};
  Function<Handle *, int *, Status *> test{*this, "MPI_Test"};
  Function<Handle *> cancel{*this, "MPI_Cancel"};
  Function<Handle> barrier{*this, "MPI_Barrier"};
  Function<const void *, void *, int, Handle, Handle, Handle> allreduce{*this, "MPI_Allreduce"};
  // clang-format on

private:
  explicit Library(FoundLibrary found) : found_(std::move(found)) {}

  void *symbol(const char *name) const;
  void start();
  void checkLauncher() const;
  void checkThread() const;
  [[noreturn]] void fail(const char *function, int status) const;

  Function<int *> initialized_{*this, "MPI_Initialized"};
  Function<int *> finalized_{*this, "MPI_Finalized"};
  Function<int *, char ***, int, int *> initThread_{*this, "MPI_Init_thread"};
  Function<> finalize_{*this, "MPI_Finalize"};
  Function<int *> queryThread_{*this, "MPI_Query_thread"};
  Function<int *> isThreadMain_{*this, "MPI_Is_thread_main"};
  Function<int, char *, int *> errorString_{*this, "MPI_Error_string"};
  /// In MPICH these are macros that do nothing.
  void *const commF2c_ = isMpich() ? nullptr : symbol("MPI_Comm_f2c");
  void *const commC2f_ = isMpich() ? nullptr : symbol("MPI_Comm_c2f");
  uint32_t forkGeneration_ = 0;
  bool startedByUs_ = false;
};

} // namespace rt::mpi
