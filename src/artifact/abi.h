// How generated code and the engine call each other. Stored artifacts depend on all of it, so
// structs and lists only grow, at their ends.
#pragma once

#include <cstdint>

namespace rt::abi {

struct Frame;

/// Every status is an rt_code. Whoever first returns a failure has recorded it in the frame.
using Status = int32_t;

/// A public function. `args[i]` points at a scalar (i1 as a byte), a pointer, a ranked descriptor
/// or an rt_unranked_memref, and `results[i]` at room for one. The descriptor inside an unranked
/// result is memory of the frame's. A result may alias anything: the engine takes over those whose
/// `allocated` pointer is a block of the frame's, and copies the others.
using Entry = Status (*)(Frame *frame, void *const *args, void *const *results);

/// Runs iterations [begin, end) of a parallel loop, with the frame of the thread that it is on.
using Task = Status (*)(Frame *frame, void *captures, int64_t begin, int64_t end);

inline constexpr int64_t kAlignment = 64;

/// A buffer of the host's, for a kernel. The kernel gets the device's address for `pointer`, and
/// touches only the bytes from `begin` up to `end`.
struct BufferArgument {
  void *pointer;
  void *begin;
  void *end;
};

/// In device memory, and zero when a call starts. The first kernel thread to fail a check fills it
/// in; after that no kernel of the call may touch memory that a check guards.
struct DeviceFault {
  int32_t check;
  int32_t reserved;
  int64_t values[7];
};

enum class HostUse : int64_t { Read, Write };

/// All may be called from several tasks at once.
struct Services {
  /// A block that lives until it is released or the call ends, aligned to kAlignment or to
  /// `alignment` if that is larger. Null means a recorded failure that starts with `where`.
  void *(*allocate)(Frame *frame, int64_t bytes, int64_t alignment, const char *where);
  /// The same for a row-major buffer that is returned, whole, as result `index` of the function
  /// that the host called. It may be the buffer that the caller supplied.
  void *(*allocateResult)(Frame *frame, int64_t bytes, int64_t index, const char *where);
  /// Ignores null; fails on anything but a live block or a consumed argument.
  Status (*release)(Frame *frame, void *block, const char *where);
  /// Records a failure unless one came first, and returns `code`. In `format`, each `%d` stands for
  /// the next of `values`, and `%%` for a percent sign.
  Status (*fail)(Frame *frame, Status code, const char *format, const int64_t *values);
  /// Runs `task` over [0, count) in pieces. A nested loop runs inline.
  Status (*parallelFor)(Frame *frame, int64_t count, Task task, void *captures);
  /// Calls the callback bound to an import, with `args` and `results` as for an Entry. Buffers that
  /// it returns are blocks of the frame's.
  Status (*callImport)(Frame *frame, int64_t index, void *const *args, void *const *results);

  // Host code only ever sees host addresses. Under a device variant the engine keeps a copy on the
  // device of each block, argument and constant that a kernel uses, and moves it only when the
  // other side has the newer bytes. Other memory is copied in and out around each launch.

  /// Enqueues a kernel. `shape` is the workgroup count and then the workgroup size, three each; a
  /// count of zero does nothing. `args[i]` points at a scalar or a BufferArgument.
  Status (*launch)(Frame *frame, int64_t kernel, const int64_t *shape, void *const *args,
                   const char *where);
  /// Must come before host code touches the bytes from `begin` up to `end`, if a kernel or the
  /// caller may have them on the device. It waits only if they are there, and then reports a
  /// DeviceFault.
  Status (*useOnHost)(Frame *frame, void *begin, void *end, HostUse use);

  /// A token for stopTimer: a reading of the clock, or what stands for one on a device.
  int64_t (*startTimer)(Frame *frame);
  /// Adds the time since `start`, and the work done in it, to the module's timer of that number.
  Status (*stopTimer)(Frame *frame, int64_t start, int64_t number, const char *name,
                      const char *location, int64_t flops, int64_t bytes);
};

/// The part of a thread's frame that generated code reads.
struct Frame {
  const Services *services;
  /// Code must fail rather than grow the stack below this. kStackReserve bytes remain under it.
  uintptr_t stackLimit;
  /// How many threads a parallel loop started here can use.
  int64_t threadCount;
  /// The failure recorded on this thread, for code that got no status: after a null block, or a
  /// call by the plain C convention.
  Status status;
};

inline constexpr int64_t kStackReserve = int64_t{64} << 10;

/// The variant's constants: read-only, aligned to kAlignment.
inline constexpr const char *kConstantsSymbol = "rt.constants";
/// An array with one address for each import; null where a callback is bound.
inline constexpr const char *kImportsSymbol = "rt.imports";
/// `Frame *()`: the innermost frame on this thread, or null. For functions whose address is taken.
inline constexpr const char *kCurrentFrameSymbol = "rt.current_frame";

// Any other undefined symbol must be in runtime_symbols.def.

} // namespace rt::abi
